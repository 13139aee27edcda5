"""Time each feature through the command and through Python, on a small input and a large one.

python benchmarks/features.py [FEATURE ...]

The command's time includes importing TensorFlow, and Python's does not. Only the downloads are cached.
"""

import io
import os
import shutil
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
import tomli_w
from PIL import Image

import tfgan_restart as library
from tfgan_restart.support.files import cache_folder
from tfgan_restart.support.hardware import usable_cores
from tfgan_restart.support.startup import start_keras

FLOWERS = Path(__file__).resolve().parents[1] / "saved_models/flowers"
FACE, LARGE, PHONE = (178, 218), (1024, 1024), (4000, 3000)
NARROW: dict[str, Any] = {"model": "dcgan", "width": 16, "batch_size": 16, "monitor_every": 0}


class Case(NamedTuple):
    name: str
    command: list[Any] | None
    python: Callable[[], object] | None


def flags(settings: dict[str, Any]) -> list[str]:
    return [f"--{key.replace('_', '-')}={value}" for key, value in settings.items()]


def jpeg(seed: int, size: tuple[int, int]) -> bytes:
    """With grain, since a smooth file is far smaller and quicker than a photo."""
    rng, file = np.random.default_rng(seed), io.BytesIO()
    smooth = Image.fromarray(rng.integers(0, 240, (12, 10, 3), np.uint8)).resize(size)
    Image.fromarray(smooth + rng.integers(0, 12, (*size[::-1], 1), np.uint8)).save(file, "JPEG", quality=90)
    return file.getvalue()


@cache
def photos(count: int, size: tuple[int, int]) -> Path:
    folder, pool = (
        Path(f"photos-{count}-{size[0]}"),
        [jpeg(seed, size) for seed in range({PHONE: 2, LARGE: 20}.get(size, 200))],
    )
    folder.mkdir()
    for number in range(count):
        (folder / f"{number:06}.jpg").write_bytes(pool[number % len(pool)])
    return folder


@cache
def small_run() -> Path:
    return library.train("small-run", data=photos(1000, FACE), image_size=32, steps=10, **NARROW)


def decode_reduced(folder: Path) -> None:
    def decode(path: Path) -> None:
        image = Image.open(path)
        image.draft(None, (64, 64))
        image.load()

    with ThreadPoolExecutor(usable_cores()) as pool:
        list(pool.map(decode, folder.iterdir()))


def preparing() -> Iterator[Case]:
    for count, size in [(1000, FACE), (20_000, FACE), (200, PHONE)]:
        folder = photos(count, size)
        yield Case(f"{count:,} JPEGs of {size[0]} x {size[1]}", None, partial(library.load_images, folder, 64))
    yield Case("the same, only decoded at an eighth", None, partial(decode_reduced, folder))


def training() -> Iterator[Case]:
    runs: dict[str, dict[str, Any]] = {"the demo, 100 steps": {"steps": 100}}
    for side in (64, 256, 1024):
        runs[f"100 photos at {side:,} px, 20 steps"] = {"data": photos(100, LARGE), "image_size": side, "steps": 20}
    for name, settings in runs.items():
        yield Case(name, ["train", *flags(settings)], partial(library.train, **settings))


def generator_alone(source: Path, count: int) -> None:
    from tfgan_restart.inference.generators import open_sampler

    for _ in open_sampler(source).batches(count, seed=0):
        pass


def sampling() -> Iterator[Case]:
    yield Case("a grid of flowers", ["sample", FLOWERS], None)
    yield Case("1,000 flowers, the generator alone", None, partial(generator_alone, FLOWERS, 1000))
    command = ["sample", FLOWERS, "--count", 1000, "--out", "flowers"]
    yield Case("the same, as files or an array", command, partial(library.sample, FLOWERS, 1000))
    film = ["sample", FLOWERS, "--pick", "0,1,2", "--seconds", 1000 / 24, "--out", "film.mp4"]
    yield Case("the same, as frames of an MP4", [*film, "--class", "roses"], None)
    yield Case("that through several classes", film, None)
    large = library.train("large-run", data=photos(100, LARGE), image_size=1024, steps=1, monitor_every=0)
    command = ["sample", large, "--count", 20, "--out", "large"]
    yield Case("20 images of 1,024 px", command, partial(library.sample, large, 20))
    command = ["sample", small_run(), "--count", 50_000, "--out", "small"]
    yield Case("50,000 of 32 px", command, partial(library.sample, small_run(), 50_000))


def evaluating() -> Iterator[Case]:
    for count in (100, 1000):
        options: dict[str, Any] = {"features": "quick", "samples": count}
        command = ["evaluate", small_run(), *flags(options)]
        yield Case(f"{count:,} samples, by quick", command, partial(library.evaluate, small_run(), **options))


def exporting() -> Iterator[Case]:
    yield Case("a narrow DCGAN", ["export", small_run()], partial(library.export, small_run()))
    for name, suffix in [("LiteRT", "tflite"), ("a page", "html"), ("ONNX", "onnx")]:
        command = ["export", FLOWERS, "--out", f"first.{suffix}"]
        yield Case(f"the flowers, as {name}", command, partial(library.export, FLOWERS, f"second.{suffix}"))


def comparing() -> Iterator[Case]:
    for seeds in (1, 2):
        study = {
            "seeds": list(range(seeds)),
            "train": NARROW | {"steps": 100},
            "arms": {name: {"d_schedule": name} for name in ("constant", "restart")},
            "evaluate": {"features": "quick", "samples": 100},
        }
        (file := Path(f"study-{seeds}.toml")).write_text(tomli_w.dumps(study))
        python = partial(library.compare, study, jobs=2)
        yield Case(f"{2 * seeds} runs of 100 steps, two at a time", ["compare", file, "--jobs", 2], python)


FEATURES = {
    "prepare": preparing,
    "train": training,
    "sample": sampling,
    "evaluate": evaluating,
    "export": exporting,
    "compare": comparing,
}


def run_command(words: list[Any]) -> None:
    subprocess.run([sys.executable, "-m", "tfgan_restart", *map(str, words)], check=True, capture_output=True)


def timed(work: Callable[[], object] | None) -> str:
    for name in ("images", "features"):
        shutil.rmtree(cache_folder(name), ignore_errors=True)
    return f"{timeit.timeit(work, number=1):.1f} s" if work else ""


@click.command(help=__doc__)
@click.argument("features", nargs=-1, type=click.Choice(list(FEATURES)))
def main(features: tuple[str, ...]) -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    start_keras()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        os.environ["TFGAN_RESTART_CACHE"] = str(Path("cache").resolve())
        print("| feature | input | command | Python |\n| --- | --- | --- | --- |")
        for feature in features or FEATURES:
            for case in FEATURES[feature]():
                command = partial(run_command, case.command) if case.command else None
                print(f"| {feature} | {case.name} | {timed(command)} | {timed(case.python)} |", flush=True)


if __name__ == "__main__":
    main()
