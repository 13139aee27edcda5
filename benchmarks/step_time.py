"""Time our training loop beside PyTorch and a tutorial-style Keras loop. Uses a GPU if there is one.

pip install torch
python benchmarks/step_time.py [SUITE ...]
"""

import os
import tempfile
from contextlib import nullcontext
from functools import partial
from itertools import pairwise
from typing import Any
from unittest.mock import patch

import click
import numpy as np
from turns import Loop, Tick, ratio, take_turns

from tfgan_restart import train
from tfgan_restart.models.catalog import MODELS
from tfgan_restart.optim.catalog import RULES
from tfgan_restart.startup import start_tensorflow

WIDTH = BATCH = 64
MATRIX_SIDE = 2048
MATRIX = "matrix product"


def random_images(size: int) -> np.ndarray:
    return np.random.default_rng(0).integers(0, 256, (2000, size, size, 3), np.uint8)


def ours(tick: Tick, size: int = 32, stock_layers: bool = False, **settings: Any) -> None:
    """The loop of `tfgan-restart train` itself, with its input and logging."""
    start_tensorflow()
    from tfgan_restart.models import gan
    from tfgan_restart.training.recording import Recorder

    if stock_layers:
        patch.object(gan, "standing_in", lambda *networks: nullcontext()).start()
    record = Recorder.record

    def record_and_tick(*arguments: Any) -> None:
        record(*arguments)
        tick()

    # Waiting for a turn must not bring a checkpoint due. overhead.py measures those.
    fixed: dict[str, Any] = {"model": "dcgan", "augment": "none", "width": WIDTH, "batch_size": BATCH}
    settings = fixed | settings  # the rivals do not augment
    settings |= {"monitor_every": 0, "checkpoint_minutes": 1e6}
    with tempfile.TemporaryDirectory() as out, patch.object(Recorder, "record", record_and_tick):
        train(out, data=random_images(size), image_size=size, **settings)


def pytorch(tick: Tick, size: int = 32, bfloat16: bool = False, channels_last: bool = False) -> None:
    from torch_dcgan import make_step

    step = make_step(random_images(size), WIDTH, BATCH, bfloat16, channels_last)
    while True:
        step()
        tick()


def tutorial(tick: Tick) -> None:
    from tutorial_dcgan import make_step

    step = make_step(random_images(32), WIDTH, BATCH)
    while True:
        step()
        tick()


def matrix_product(tick: Tick) -> None:
    start_tensorflow()
    import tensorflow as tf

    matrix = tf.random.normal((MATRIX_SIDE, MATRIX_SIDE))
    while True:
        (matrix @ matrix)[0, 0].numpy()
        tick()


def dcgan_flop(size: int) -> float:
    """Of direct convolutions, with one generator pass and no gradient that is not used."""
    channels = [3, *(WIDTH * 2**level for level in range(int(np.log2(size)) - 2))]
    layers = [2 * BATCH * 16 * a * b * (size >> i) ** 2 for i, (a, b) in enumerate(pairwise(channels), start=1)]
    return 11 * sum(layers) - 2 * layers[0]


def against_pytorch(size: int, bfloat16: bool) -> dict[str, Loop]:
    loops: dict[str, Loop] = {
        "ours": partial(ours, size=size),
        "PyTorch float32": partial(pytorch, size=size),
        "PyTorch float32, channels last": partial(pytorch, size=size, channels_last=True),
        MATRIX: matrix_product,
    }
    if bfloat16:
        loops["ours, float32"] = partial(ours, size=size, precision="float32")
        loops["ours, bfloat16"] = partial(ours, size=size, precision="bfloat16")
        loops["PyTorch bfloat16, channels last"] = partial(pytorch, size=size, bfloat16=True, channels_last=True)
    if size == 32:
        loops |= {"ours, stock layers": partial(ours, stock_layers=True), "Keras tutorial": tutorial}
    return loops


def report(times: dict[str, np.ndarray], size: int) -> None:
    """Against the fastest PyTorch form if there is one, or else the first loop."""
    matrix = times.pop(MATRIX, None)
    rivals = [name for name in times if name.startswith("PyTorch")] or list(times)[:1]
    baseline = min(rivals, key=lambda name: np.median(times[name]))
    print(f"{'':34}{'ms':>7}  against {baseline}")
    for name, seconds in times.items():
        line = f"{name:34}{1000 * np.median(seconds):7.1f}  {ratio(seconds, times[baseline])}"
        if matrix is not None:
            line += f"  {np.median(dcgan_flop(size) / seconds * matrix / (2 * MATRIX_SIDE**3)):.0%} of the matrix rate"
        print(line)
    if matrix is not None:
        print(f"float32 matrix product: {2 * MATRIX_SIDE**3 / np.median(matrix) / 1e9:.0f} GFLOP/s")


@click.command(help=__doc__)
@click.argument("suites", nargs=-1, type=click.Choice(["32px", "64px", "methods", "models"]))
@click.option("--rounds", default=15, show_default=True)
@click.option("--steps", default=3, show_default=True, help="Timed steps in each turn. Raise it on a GPU.")
@click.option("--bfloat16", is_flag=True, help="Add the bfloat16 forms, which crawl without hardware for them.")
def main(suites: tuple[str, ...], rounds: int, steps: int, bfloat16: bool) -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    loops: dict[str, dict[str, Loop]] = {
        "32px": against_pytorch(32, bfloat16),
        "64px": against_pytorch(64, bfloat16),
        "methods": {
            "Adam, constant": ours,
            "Adam, restart": partial(ours, d_schedule="restart"),
            **{f"cg-{rule}": partial(ours, optimizer=f"cg-{rule}") for rule in RULES},
        },
        "models": {model: partial(ours, model=model) for model in sorted(MODELS, key=lambda name: name != "dcgan")},
    }
    for suite in suites or loops:
        print(f"\n{suite}")
        report(take_turns(loops[suite], rounds, steps), 64 if suite == "64px" else 32)


if __name__ == "__main__":
    main()
