"""Images as picture files."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from tfgan_restart.storage import atomic_write

GRID_COUNT = 64

_GAP = 2
_SMALLEST_SIDE = 500  # smaller grids are enlarged by a whole factor, since viewers would blur them
_FRAME_MILLISECONDS = 60


def picture(image: np.ndarray) -> Image.Image:
    return Image.fromarray(image[..., 0] if image.shape[2] == 1 else image)


def grid(images: np.ndarray) -> Image.Image:
    count, height, width, channels = images.shape
    columns = math.ceil(math.sqrt(count))
    rows = math.ceil(count / columns)
    sheet = np.full((rows * (height + _GAP) + _GAP, columns * (width + _GAP) + _GAP, channels), 255, np.uint8)
    for index, image in enumerate(images):
        row, column = divmod(index, columns)
        top, left = _GAP + row * (height + _GAP), _GAP + column * (width + _GAP)
        sheet[top : top + height, left : left + width] = image
    zoom = max(1, round(_SMALLEST_SIDE / max(sheet.shape[:2])))
    return picture(sheet.repeat(zoom, axis=0).repeat(zoom, axis=1))


def write_grid(path: Path, images: np.ndarray) -> None:
    with atomic_write(path) as file:
        grid(images).save(file, "PNG")


def write_animation(path: Path, frames: Sequence[Image.Image]) -> None:
    with atomic_write(path) as file:
        frames[0].save(file, "GIF", save_all=True, append_images=frames[1:], duration=_FRAME_MILLISECONDS, loop=0)
