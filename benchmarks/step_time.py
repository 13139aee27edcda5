"""Time our training loop beside PyTorch and other ways to train. Uses a GPU if there is one.

pip install torch timm
python benchmarks/step_time.py [SUITE ...]
"""

import os
import tempfile
from contextlib import nullcontext
from functools import partial
from typing import Any, NamedTuple
from unittest.mock import patch

import click
import numpy as np
from turns import Loop, Tick, ratio, take_turns

from tfgan_restart import train
from tfgan_restart.settings.resolving import DEFAULTS
from tfgan_restart.support.startup import start_tensorflow


class Case(NamedTuple):
    model: str
    size: int
    width: int
    batch: int

    @property
    def images(self) -> np.ndarray:
        return np.random.default_rng(0).integers(
            0, 256, (min(2000, 2**27 // self.size**2), self.size, self.size, 3), np.uint8
        )


DCGAN = Case("dcgan", 32, 64, 64)
TWINS = {
    "dcgan": DCGAN,
    "dcgan-64px": DCGAN._replace(size=64),
    "projected": Case("projected", 64, 32, 16),
    "sngan-resnet": Case("sngan-resnet", 32, 64, 16),
}


def ours(tick: Tick, case: Case = DCGAN, stock_layers: bool = False, **settings: Any) -> None:
    """The loop of `tfgan-restart train` itself, with its input and logging."""
    start_tensorflow()
    from tfgan_restart.models import gan
    from tfgan_restart.training.recording import Recorder

    if stock_layers:
        patch.object(gan, "fused", lambda *networks, optimizers=(): nullcontext()).start()
    record = Recorder.record

    def record_and_tick(*arguments: Any) -> None:
        record(*arguments)
        tick()

    settings |= {"model": case.model, "image_size": case.size, "width": case.width, "batch_size": case.batch}
    # The rivals do not augment, and have neither orthogonal updates nor steering.
    settings = {"augment": "none", "optimizer": "adam", "steering": 0, "steps": 100_000, **settings}
    # Waiting for a turn must not bring a checkpoint due. overhead.py measures those.
    settings |= {"monitor_every": 0, "checkpoint_minutes": 1e6}
    with tempfile.TemporaryDirectory() as out, patch.object(Recorder, "record", record_and_tick):
        train(out, data=case.images, **settings)


def default_model(tick: Tick, cores: int, side: int = 256, threads: int | None = None) -> None:
    """The whole default recipe for photos, on this many cores. Linux only."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    recipe = DEFAULTS["model"]["projected"]
    whole = {"augment": recipe["augment"], "optimizer": recipe["g_optimizer"], "steering": recipe["steering"]}
    ours(tick, Case("projected", side, 32, 16), precision="float32", threads=threads, **whole)


def keras_fit(tick: Tick) -> None:
    start_tensorflow()
    import keras

    from tfgan_restart import build_gan

    sizes: Any = {"model": DCGAN.model, "image_size": DCGAN.size, "width": DCGAN.width}
    gan = build_gan(DCGAN.images, augment="none", precision="float32", **sizes)
    ticker = keras.callbacks.LambdaCallback(on_train_batch_end=lambda batch, logs: tick())
    ticker.async_safe = False
    gan.fit(DCGAN.images, batch_size=DCGAN.batch, steps_per_epoch=100_000, verbose=0, callbacks=[ticker])


def pytorch(tick: Tick, case: Case, precision: str, channels_last: bool) -> None:
    import torch
    import torch_models
    from torch_game import make_step

    layout = torch.channels_last if channels_last else torch.contiguous_format
    game = getattr(torch_models, case.model.replace("-", "_"))(case.size, case.width, layout)
    step = make_step(game, case.images, case.batch, precision == "bfloat16", layout)
    while True:
        step()
        tick()


def tutorial(tick: Tick) -> None:
    from tutorial_dcgan import make_step

    step = make_step(DCGAN.images, DCGAN.width, DCGAN.batch)
    while True:
        step()
        tick()


def suites_in(precision: str) -> dict[str, dict[str, Loop]]:
    loop, plain = partial(ours, precision=precision), partial(ours, precision="float32")
    twins: dict[str, dict[str, Loop]] = {
        name: {
            "ours": partial(loop, case=case),
            "PyTorch": partial(pytorch, case=case, precision=precision, channels_last=False),
            "PyTorch, channels last": partial(pytorch, case=case, precision=precision, channels_last=True),
        }
        for name, case in TWINS.items()
    }
    return twins | {
        "keras": {
            "the command": plain,
            "GAN.fit": keras_fit,
            "stock layers": partial(plain, stock_layers=True),
            "a tutorial's loop": tutorial,
        },
        "cores": {
            "one core": partial(default_model, cores=1),
            "two cores": partial(default_model, cores=2),
            "that with --threads 1": partial(default_model, cores=2, threads=1),
        },
        "sizes": {f"{side} px": partial(default_model, cores=2, side=side) for side in (256, 64, 1024)},
        "methods": {
            "Adam, constant": partial(loop, d_schedule="constant"),
            "Adam, restart": partial(loop, d_schedule="restart"),
            **{f"cg-{rule}": partial(loop, optimizer=f"cg-{rule}") for rule in ("fr", "hz")},
        },
        "models": {model: partial(loop, case=DCGAN._replace(model=model)) for model in ("dcgan", "sngan", "wgan-gp")},
    }


def report(times: dict[str, np.ndarray]) -> None:
    """Against the fastest PyTorch form if there is one, or else the first loop."""
    rivals = [name for name in times if name.startswith("PyTorch")] or list(times)[:1]
    baseline = min(rivals, key=lambda name: np.median(times[name]))
    print(f"{'':26}{'ms':>7}  against {baseline}")
    for name, seconds in times.items():
        print(f"{name:26}{1000 * np.median(seconds):7.1f}  {ratio(seconds, times[baseline])}", flush=True)


@click.command(help=__doc__)
@click.argument("suites", nargs=-1, type=click.Choice(list(suites_in("float32"))))
@click.option("--rounds", default=7, show_default=True)
@click.option("--steps", default=2, show_default=True, help="Timed steps in each turn. Raise it on a GPU.")
@click.option("--bfloat16", is_flag=True, help="In place of float32. It crawls without hardware for it.")
def main(suites: tuple[str, ...], rounds: int, steps: int, bfloat16: bool) -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    loops = suites_in("bfloat16" if bfloat16 else "float32")
    for suite in suites or loops:
        print(f"\n{suite}")
        report(take_turns(loops[suite], rounds, steps))


if __name__ == "__main__":
    main()
