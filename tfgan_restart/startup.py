"""TensorFlow's import, with the choices that must come before it."""

import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module

_STDERR = 2


def start_tensorflow() -> None:
    """Does nothing in a program that has imported TensorFlow itself."""
    if "tensorflow" in sys.modules:
        return
    # TensorFlow leaves oneDNN off on x86 processors without AVX-512, although it is faster there too.
    if platform.machine() in ("x86_64", "AMD64"):
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    # Some of its notices come before it reads the log level.
    with _no_stderr() if os.environ.get("TF_CPP_MIN_LOG_LEVEL") == "3" else nullcontext():
        import_module("tensorflow")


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
