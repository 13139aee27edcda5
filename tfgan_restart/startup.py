"""TensorFlow's import, with the choices that must come before it."""

import logging
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib import import_module

from tfgan_restart.errors import UserError
from tfgan_restart.hardware import offers_nvidia_card

_STDERR = 2

logger = logging.getLogger(__name__)


def start_tensorflow() -> None:
    """Does nothing in a program that has imported TensorFlow itself."""
    if "tensorflow" in sys.modules:
        return
    # TensorFlow leaves oneDNN off on x86 processors without AVX-512, although it is faster there too.
    if platform.machine() in ("x86_64", "AMD64"):
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # or it takes nearly all of a card's memory
    # Some of its notices come before it reads the log level.
    with library_output_hidden():
        gpus = import_module("tensorflow").config.list_physical_devices("GPU")
    if not gpus and offers_nvidia_card():
        logger.warning(
            "TensorFlow cannot use this machine's NVIDIA card, so the CPU does the work. It needs Linux or WSL, and "
            "CUDA from: pip install 'tensorflow[and-cuda]'"
        )


def start_keras() -> None:
    start_tensorflow()
    if (backend := import_module("keras").backend.backend()) != "tensorflow":
        raise UserError(f"This needs Keras on TensorFlow, not {backend}. Start Python with KERAS_BACKEND=tensorflow.")


@contextmanager
def true_float32() -> Iterator[None]:
    """Recent GPUs otherwise multiply float32 with only 10 bits."""
    config = import_module("tensorflow").config.experimental
    before = config.tensor_float_32_execution_enabled()
    config.enable_tensor_float_32_execution(False)
    try:
        yield
    finally:
        config.enable_tensor_float_32_execution(before)


def library_output_hidden() -> AbstractContextManager[None]:
    """For messages that take no notice of the log level."""
    return _no_stderr() if os.environ.get("TF_CPP_MIN_LOG_LEVEL") == "3" else nullcontext()


@contextmanager
def _no_stderr() -> Iterator[None]:
    original, null = os.dup(_STDERR), os.open(os.devnull, os.O_WRONLY)
    os.dup2(null, _STDERR)
    try:
        yield
    finally:
        os.dup2(original, _STDERR)
        os.close(original)
        os.close(null)
