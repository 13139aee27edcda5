"""Images as picture files."""

import math
from collections.abc import Sequence
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
from PIL import Image, ImageFont
from PIL.PngImagePlugin import PngInfo

from tfgan_restart.storage import OWN_OUTPUT, atomic_write

GRID_COUNT = 64

_FONT = "matplotlib/mpl-data/fonts/ttf/DejaVuSans.ttf"
_GAP = 2
_SMALLEST_SIDE = 500  # smaller grids are enlarged by a whole factor, since viewers would blur them
_FRAME_MILLISECONDS = 60


def picture(image: np.ndarray) -> Image.Image:
    return Image.fromarray(image[..., 0] if image.shape[2] == 1 else image)


def label_font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's, since Pillow's own has little beyond ASCII."""
    return ImageFont.truetype(str(distribution("matplotlib").locate_file(_FONT)), size)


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
    write_picture(path, grid(images))


def write_picture(path: Path, image: Image.Image) -> None:
    notes = PngInfo()
    notes.add_text("Comment", OWN_OUTPUT)
    with atomic_write(path) as file:
        image.save(file, "PNG", pnginfo=notes)


def write_animation(path: Path, frames: Sequence[Image.Image]) -> None:
    with atomic_write(path) as file:
        frames[0].save(
            file,
            "GIF",
            save_all=True,
            append_images=frames[1:],
            duration=_FRAME_MILLISECONDS,
            loop=0,
            comment=OWN_OUTPUT,
        )
