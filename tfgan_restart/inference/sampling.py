"""Writing a generator's samples: a grid, an array, an animation or separate files."""

import struct
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING
from zipfile import ZipFile, ZipInfo

import numpy as np

from tfgan_restart import progress
from tfgan_restart.data.batches import batches_of
from tfgan_restart.errors import UserError, option
from tfgan_restart.inference.pictures import GRID_COUNT, grid, picture, write_animation, write_grid
from tfgan_restart.models.inputs import Inputs, draw_inputs
from tfgan_restart.runs.folder import Run, is_saved_model
from tfgan_restart.startup import start_keras
from tfgan_restart.storage import (
    OWN_OUTPUT,
    atomic_folder,
    atomic_write,
    check_is_no_input,
    is_vacant,
    write_pixels_header,
)

if TYPE_CHECKING:
    from tfgan_restart.inference.generators import Sampler

# The most images for each kind of output, by its suffix.
MAX_COUNTS = {".png": 4096, ".gif": 256, ".npz": 1_000_000, "": 1_000_000}

_WALK_COUNT = 16
_WALK_STOPS = 6
_FRAMES_PER_LEG = 15


def sample(source: Path, out: Path, count: int | None = None, seed: int = 0, weights: str = "last") -> int:
    """Write `count` samples of a run or SavedModel to `out`, and return the count."""
    kind = "" if out.is_dir() else out.suffix.lower()
    if kind not in MAX_COUNTS:
        raise UserError(f"{option('out')} cannot end in {out.suffix}. Give a .png, .npz or .gif file, or a folder.")
    count = count or (_WALK_COUNT if kind == ".gif" else GRID_COUNT)
    if count > MAX_COUNTS[kind]:
        raise UserError(
            f"A {kind or 'folder'} output holds at most {MAX_COUNTS[kind]:,} images. Lower {option('count')}."
        )
    if not kind and not is_vacant(out):
        raise UserError(
            f"{out} is not an empty folder, and old files would mix with the new. Choose another {option('out')}."
        )
    check_is_no_input(out, [source] if is_saved_model(source) else [source, Run(source).read_config().settings.data])

    start_keras()  # mistakes so far were answered without it
    from tfgan_restart.inference.generators import open_sampler

    sampler = open_sampler(source, weights)
    out.parent.mkdir(parents=True, exist_ok=True)
    if kind == ".png":
        write_grid(out, sampler.draw(count, seed))
    elif kind == ".gif":
        stops = np.concatenate([batch.latents for batch in draw_inputs(sampler.latent_size, _WALK_STOPS * count, seed)])
        frames = (
            map(Inputs, batches_of(step, np.arange(count))) for step in walk(stops.reshape(_WALK_STOPS, count, -1))
        )
        write_animation(out, [grid(np.concatenate(list(sampler.render(frame)))) for frame in frames])
    elif kind == ".npz":
        _write_array(out, _each(sampler, count, seed), count)
    else:
        with atomic_folder(out) as draft:
            for index, image in enumerate(_each(sampler, count, seed)):
                picture(image).save(draft / f"{index:06}.png")
    return count


def walk(stops: np.ndarray) -> Iterator[np.ndarray]:
    """A loop through `stops`. On quarter circles every point is standard normal, unlike on straight lines."""
    for here, there in zip(stops, np.roll(stops, -1, axis=0), strict=True):
        for angle in np.linspace(0, np.pi / 2, _FRAMES_PER_LEG, endpoint=False):
            yield (np.cos(angle) * here + np.sin(angle) * there).astype(np.float32)


def _write_array(path: Path, images: Iterator[np.ndarray], count: int) -> None:
    """What `numpy.savez` writes, without holding all images in memory."""
    first, member = next(images), ZipInfo("images.npy")
    member.extra = (
        struct.pack("<2sH", b"tr", len(OWN_OUTPUT)) + OWN_OUTPUT
    )  # readers skip a field that they do not know
    with (
        atomic_write(path) as file,
        ZipFile(file, "w") as archive,
        archive.open(member, "w", force_zip64=True) as npy,
    ):
        write_pixels_header(npy, (count, *first.shape))
        npy.writelines(image.tobytes() for image in chain([first], images))


def _each(sampler: "Sampler", count: int, seed: int) -> Iterator[np.ndarray]:
    with progress.bar("Sampling", count, "image", delay=1) as bar:
        for batch in sampler.batches(count, seed):
            bar.update(len(batch))
            yield from batch
