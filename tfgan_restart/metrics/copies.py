"""Which samples are near-copies of a real image, by their pixels.

Images are compared as small, smooth thumbnails of unit contrast, which blur and compression hardly change, and each
sample also mirrored and shifted. A sample is a copy if it is far nearer to a real image than any other real image is.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from tfgan_restart import progress
from tfgan_restart.data.batches import batches_of
from tfgan_restart.data.levels import over_background

_SHIFT = 2  # px
_SIDE, _COLOUR_SIDE = 10, 4
_SMOOTHING = 0.5  # in a thumbnail's pixels
_BLUR = 0.32  # the variance, in px, that samples are taken to be blurred by: half way to a visible blur
_FAINT = 2.0  # contrast, in shades, below which noise is not magnified
# Both are of squared distances, which run from 0 to 4.
COPY_RATIO = 0.2
_DUPLICATE = 0.02  # real images this close count as one
_TILE = 2048  # real images
_QUERIES = 32


@dataclass(frozen=True)
class Matches:
    """For each sample, its nearest real image, and their distance over that image's to its own nearest."""

    real: np.ndarray
    ratios: np.ndarray


def share_of_copies(matches: Matches) -> float:
    return float(np.mean(matches.ratios < COPY_RATIO))


def match(samples: Iterable[np.ndarray], count: int, real: np.ndarray) -> Matches:
    """`samples` gives batches of uint8. Beyond a tile, the memory needed is one thumbnail for each real image."""
    thumbnails = np.empty((len(real), _SIDE**2 + 2 * _COLOUR_SIDE**2), np.float32)
    for start in range(0, len(real), _QUERIES):
        thumbnails[start : start + _QUERIES] = _thumbnails(real[start : start + _QUERIES], shifts=[0], blur=0)[0]
    with progress.bar("Copies", count, "image", delay=1) as bar:
        found = []
        for batch in samples:
            found += [_nearest(part, thumbnails) for part in batches_of(batch, np.arange(len(batch)), _QUERIES)]
            bar.update(len(batch))
    indices, distances = map(np.concatenate, zip(*found, strict=True))
    matched, places = np.unique(indices, return_inverse=True)
    radii = [_nearest(part, thumbnails, beyond=_DUPLICATE)[1] for part in batches_of(real, matched, _QUERIES)]
    return Matches(indices, distances / np.concatenate(radii)[places])


def _nearest(images: np.ndarray, thumbnails: np.ndarray, beyond: float = -1) -> tuple[np.ndarray, np.ndarray]:
    """The index and squared distance of each image's nearest thumbnail, among those `beyond` a distance."""
    shifts = range(-_SHIFT, _SHIFT + 1)
    forms = np.concatenate([_thumbnails(images, shifts), _thumbnails(images[:, :, ::-1], shifts)])
    # An image with no neighbour at all is as far from one as unrelated images are.
    indices, best = np.zeros(len(images), int), np.full(len(images), 2.0 if beyond > 0 else np.inf)
    for start in range(0, len(thumbnails), _TILE):
        tile = thumbnails[start : start + _TILE]
        likeness = (forms.reshape(-1, tile.shape[1]) @ tile.T).reshape(len(forms), len(images), -1).max(axis=0)
        distances = np.where(2 - 2 * likeness > beyond, np.maximum(2 - 2 * likeness, 0), np.inf)
        indices = np.where(distances.min(axis=1) < best, start + distances.argmin(axis=1), indices)
        best = np.minimum(best, distances.min(axis=1))
    return indices, best


def _thumbnails(images: np.ndarray, shifts: Iterable[int], blur: float = _BLUR) -> np.ndarray:
    """Unit vectors as `[shift down and across, image, value]`."""
    count, height, width, _ = images.shape
    red, green, blue = np.moveaxis(np.broadcast_to(over_background(images), (count, height, width, 3)), 3, 0).astype(
        np.float32
    )
    grey = 0.3 * red + 0.59 * green + 0.11 * blue
    parts = []
    for plane, side in [(grey, _SIDE), ((red - grey) / 2, _COLOUR_SIDE), ((blue - grey) / 2, _COLOUR_SIDE)]:
        rows, columns = (np.concatenate([_shrink(n, side, shift, blur) for shift in shifts]) for n in (height, width))
        small = (rows @ plane @ columns.T).reshape(count, -1, side, len(columns) // side, side)
        parts.append(small.transpose(1, 3, 0, 2, 4).reshape(-1, count, side**2) * (_SIDE / side))
    parts[0] -= parts[0].mean(axis=2, keepdims=True)
    parts[0] += _FAINT  # gives a flat image a direction too
    values = np.concatenate(parts, axis=2)
    return values / np.linalg.norm(values, axis=2, keepdims=True)


def _shrink(length: int, side: int, shift: int, blur: float) -> np.ndarray:
    """Gaussian windows over one axis, less the margin that a shift would lose."""
    margin = min(_SHIFT, (length - 1) // 2)
    inner = length - 2 * margin
    places = np.arange(length) - margin - np.clip(shift, -margin, margin)
    offsets = (places + 0.5) * side / inner - (np.arange(side)[:, None] + 0.5)
    variance = max(_SMOOTHING, side / inner) ** 2 - blur * (side / inner) ** 2
    windows = np.exp(-0.5 * offsets**2 / variance) * ((places >= 0) & (places < inner))
    return (windows / windows.sum(axis=1, keepdims=True)).astype(np.float32)
