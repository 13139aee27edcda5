"""Which values stand for black and for white. One rule serves files, arrays and `GAN.fit`."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from tfgan_restart.errors import UserError

Levels = tuple[float, float]  # black, white

_DEPTHS = (8, 10, 12, 14, 16)
_SLACK = 1e-3


@dataclass(frozen=True)
class Span:
    """What the rule needs to know of some pixels."""

    low: float
    high: float
    floats: bool = False
    whole: bool = True

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        floats = values.dtype.kind == "f"
        whole = not floats or all(np.array_equal(part, np.rint(part)) for part in values)
        return cls(float(values.min()), float(values.max()), floats, whole)

    @classmethod
    def over(cls, spans: Iterable[Self]) -> Self:
        lows, highs, floats, wholes = zip(*(vars(span).values() for span in spans), strict=True)
        return cls(float(np.min(lows)), float(np.max(highs)), any(floats), all(wholes))

    def levels(self, name: str) -> Levels:
        """For a whole set. Judged image by image, a dark one would be brightened."""
        low, high = self.low, self.high
        if not np.isfinite([low, high]).all():
            raise UserError(f"{name} holds NaN or infinite values. Replace them.")
        if low >= -_SLACK and high <= 1 + _SLACK:
            return 0, 1
        # A little below zero is more likely a [0, 1] image that a filter overshot.
        if self.floats and -1 - _SLACK <= low < -0.25 and high <= 1 + _SLACK:
            return -1, 1
        # Resizing leaves fractions. Only a bright value then tells 0 to 255 from standardised pixels.
        if low >= -_SLACK and (self.whole or 16 < high <= 255 + _SLACK) and high < 2 ** _DEPTHS[-1]:
            return 0, next(2**bits - 1 for bits in _DEPTHS if round(high) < 2**bits)
        raise UserError(
            f"The range of {name} is ambiguous: its values run from {low:g} to {high:g}. "
            "Give it as uint8 from 0 to 255, or as float in [0, 1] or [-1, 1]."
        )


def levels_of(images: np.ndarray, name: str) -> Levels:
    if images.dtype.kind not in "buif":
        raise UserError(f"{name} holds {images.dtype} values, and images need numbers.")
    return Span.of(images).levels(name)


def to_bytes(values: np.ndarray, levels: Levels) -> np.ndarray:
    black, white = levels
    scaled = np.nan_to_num((values.astype(np.float32) - black) * (255 / (white - black)))
    return np.rint(scaled).clip(0, 255).astype(np.uint8)


def over_background(images: np.ndarray, background: float | np.ndarray = 255) -> np.ndarray:
    """uint8 RGBA as RGB. Other images stay as they are."""
    if images.shape[-1] != 4:
        return images
    alpha = images[..., 3:] / np.float32(255)
    return np.rint(alpha * images[..., :3] + (1 - alpha) * background).astype(np.uint8)
