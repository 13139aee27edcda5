"""Which samples are near-copies of a real image, by their pixels.

Images are compared as small, smooth thumbnails of unit contrast, which blur and compression hardly change, and each
sample also mirrored and shifted. A sample is a copy if it is far nearer to a real image than any other real image is,
leaving out that image's own versions: duplicates, turned or cropped ones, and the rest of a burst.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from tfgan_restart import progress
from tfgan_restart.data.batches import batches_of
from tfgan_restart.data.levels import over_background
from tfgan_restart.data.views import shrunk

_SHIFT = 2  # px, at 64 px or less, and in proportion above that
_SIDE, _COLOUR_SIDE = 10, 4
_SMOOTHING = 0.5  # in a thumbnail's pixels
_BLUR = 0.32  # the variance, in px, that samples are taken to be blurred by: half way to a visible blur
_FAINT = 2.0  # contrast, in shades, below which noise is not magnified
# Both are of squared distances, which run from 0 to 4.
COPY_RATIO = 0.2
_DUPLICATE = 0.02  # real images this close count as one
_GAP = 0.2  # versions of an image lie this much nearer to it than four times as many images do
_MOST_VERSIONS, _BURST = 256, 0.1  # a larger group must lie this close together, as a film's frames do
_TILE = 2048  # real images
_QUERIES = 32


@dataclass(frozen=True)
class Matches:
    """For each sample, its nearest real image, and their distance over that image's to its nearest stranger."""

    real: np.ndarray
    ratios: np.ndarray


def share_of_copies(matches: Matches) -> float:
    return float(np.mean(matches.ratios < COPY_RATIO))


def match(samples: Iterable[np.ndarray], count: int, real: np.ndarray) -> Matches:
    """Match batches of uint8 samples with the real images. The memory needed is one thumbnail for each of those."""
    batches = iter(samples)
    first = next(batches)
    grounds = (255, 0) if first.shape[3] == real.shape[3] == 4 else (255,)  # white shapes vanish on white
    thumbnails = np.empty((len(real), len(grounds) * (_SIDE**2 + 2 * _COLOUR_SIDE**2)), np.float32)
    for start in range(0, len(real), _QUERIES):
        thumbnails[start : start + _QUERIES] = _thumbnails(
            shrunk(real[start : start + _QUERIES]), grounds, [0], blur=0
        )[0]
    found = []
    with progress.bar("Copies", count, "image", delay=1) as bar:
        for batch in chain([first], batches):
            for part in batches_of(batch, np.arange(len(batch)), _QUERIES):
                found.append(((rows := _distances(part, grounds, thumbnails)).argmin(axis=1), rows.min(axis=1)))
            bar.update(len(batch))
    indices, distances = map(np.concatenate, zip(*found, strict=True))
    matched, places = np.unique(indices, return_inverse=True)
    radii = [
        _radius(row) for part in batches_of(real, matched, _QUERIES) for row in _distances(part, grounds, thumbnails)
    ]
    return Matches(indices, distances / np.array(radii)[places])


def _radius(distances: np.ndarray) -> float:
    """How far a real image lies from its nearest stranger, given its distances to all real images.

    Among strangers, the distance grows slowly with the rank. An image's versions show as a leap in it.
    """
    distances = np.sort(distances)
    nearest = distances[distances > _DUPLICATE].min(initial=2)  # with no neighbour, as far as unrelated images lie
    ranks = np.arange(2, len(distances) // 2 + 1)
    near, far = np.maximum(distances[np.maximum(ranks // 4, 1)], _DUPLICATE), distances[ranks]
    # A leap counts for less where even its far side is close, as among simple shapes such as the digit 1.
    leaps = near < _GAP * far * np.sqrt(np.minimum(far, 1))
    # A large, loose group is a kind of image, such as light shirts on a dark floor.
    return float(far[leaps & ((ranks <= _MOST_VERSIONS) | (near < _BURST))].max(initial=nearest))


def _distances(images: np.ndarray, grounds: tuple[int, ...], thumbnails: np.ndarray) -> np.ndarray:
    """The squared distance from each image, at its best shift and either way round, to each thumbnail."""
    shifts, images = range(-_SHIFT, _SHIFT + 1), shrunk(images)
    forms = np.concatenate([_thumbnails(x, grounds, shifts) for x in (images, images[:, :, ::-1])])
    distances = np.empty((len(images), len(thumbnails)), np.float32)
    for start in range(0, len(thumbnails), _TILE):
        tile = thumbnails[start : start + _TILE]
        likeness = (forms.reshape(-1, tile.shape[1]) @ tile.T).reshape(len(forms), len(images), -1).max(axis=0)
        distances[:, start : start + _TILE] = np.maximum(2 - 2 * likeness, 0)
    return distances


def _thumbnails(images: np.ndarray, grounds: tuple[int, ...], shifts: Sequence[int], blur: float = _BLUR) -> np.ndarray:
    """Unit vectors as `[shift down and across, image, value]`, of the images over each shade of ground."""
    values = np.concatenate([_planes(over_background(images, shade), shifts, blur) for shade in grounds], axis=2)
    return values / np.linalg.norm(values, axis=2, keepdims=True)


def _planes(images: np.ndarray, shifts: Sequence[int], blur: float) -> np.ndarray:
    count, height, width, _ = images.shape
    red, green, blue = np.moveaxis(np.broadcast_to(images, (count, height, width, 3)), 3, 0).astype(np.float32)
    grey = 0.3 * red + 0.59 * green + 0.11 * blue
    parts = []
    for plane, side in [(grey, _SIDE), ((red - grey) / 2, _COLOUR_SIDE), ((blue - grey) / 2, _COLOUR_SIDE)]:
        rows, columns = (np.concatenate([_shrink(n, side, shift, blur) for shift in shifts]) for n in (height, width))
        small = (rows @ plane @ columns.T).reshape(count, -1, side, len(columns) // side, side)
        parts.append(small.transpose(1, 3, 0, 2, 4).reshape(-1, count, side**2) * (_SIDE / side))
    parts[0] -= parts[0].mean(axis=2, keepdims=True)
    parts[0] += _FAINT  # gives a flat image a direction too
    return np.concatenate(parts, axis=2)


def _shrink(length: int, side: int, shift: int, blur: float) -> np.ndarray:
    """Gaussian windows over one axis, less the margin that a shift would lose."""
    pixel = max(1, length // 64)
    margin, shift = min(_SHIFT * pixel, (length - 1) // 2), shift * pixel
    inner = length - 2 * margin
    places = np.arange(length) - margin - np.clip(shift, -margin, margin)
    offsets = (places + 0.5) * side / inner - (np.arange(side)[:, None] + 0.5)
    variance = max(_SMOOTHING, side / inner) ** 2 - blur * (side / inner) ** 2
    windows = np.exp(-0.5 * offsets**2 / variance) * ((places >= 0) & (places < inner))
    return (windows / windows.sum(axis=1, keepdims=True)).astype(np.float32)
