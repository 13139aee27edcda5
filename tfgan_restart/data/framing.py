"""The size, crop and background that every image of a set is brought to."""

import re
from dataclasses import dataclass

from tfgan_restart.errors import UserError, check_choice

Size = tuple[int, int]  # height, width
SizeLike = int | str | Size

# The share of the largest centred box that each crop keeps. The face crop is the middle
# 140 x 140 of CelebA's aligned 178 x 218 photos.
CROPS = {"center": 1.0, "face": 140 / 178}


def parse_size(size: SizeLike) -> Size:
    """Read `32`, `"32"`, `"48x64"` or `(48, 64)` as height and width."""
    text = "x".join(map(str, size)) if isinstance(size, tuple | list) else str(size)
    match = re.fullmatch(r"\s*([1-9]\d*)\s*(?:[xX]\s*([1-9]\d*)\s*)?", text)
    if match is None:
        raise UserError(f"{size!r} is not an image size. Give one number, or HEIGHTxWIDTH such as 48x64.")
    return int(match[1]), int(match[2] or match[1])


def format_size(size: Size) -> str:
    return f"{size[0]}x{size[1]}"


@dataclass(frozen=True)
class Framing:
    size: Size
    crop: str = "center"
    transparent: bool = False  # keep an alpha channel, in place of a white background

    def __post_init__(self) -> None:
        check_choice("crop", self.crop, CROPS)

    def box(self, width: int, height: int) -> tuple[float, float, float, float]:
        """The centred part of an image that has the target's proportions: left, top, right, bottom."""
        target_height, target_width = self.size
        scale = CROPS[self.crop] * min(width / target_width, height / target_height)
        left = max(0.0, (width - scale * target_width) / 2)
        top = max(0.0, (height - scale * target_height) / 2)
        return left, top, width - left, height - top
