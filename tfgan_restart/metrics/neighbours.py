"""Quality and diversity apart, from balls that reach each image's k-th nearest neighbour.

Precision and recall follow Kynkäänniemi et al. (2019), and density and coverage Naeem et al. (2020),
each with its paper's k. All distances are squared, and taken a tile at a time.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from tfgan_restart import progress

PRECISION_K = 3
DENSITY_K = 5
_TILE = 2048
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Neighbourhood:
    precision: float  # the share of fakes within some real image's ball
    recall: float  # the share of real images within some fake's ball
    density: float  # the real balls around a fake, on average, over k
    coverage: float  # the share of real balls that hold a fake


def neighbourhood(real: np.ndarray, fake: np.ndarray) -> Neighbourhood | None:
    """None where a side has too few images to have that many neighbours."""
    if min(len(real), len(fake)) <= DENSITY_K:
        return None
    rows, columns = math.ceil(len(real) / _TILE), math.ceil(len(fake) / _TILE)
    tiles = math.comb(rows + 1, 2) + math.comb(columns + 1, 2) + rows * columns
    precise, recalled, covered = (np.zeros(len(side), bool) for side in (fake, real, real))
    memberships = 0
    with progress.bar("Neighbours", tiles, "tile", delay=1) as bar:
        real_radii, fake_radii = _radii(real, bar), _radii(fake, bar)
        for r, f, distances in _tiles(real, fake, bar):
            precise[f] |= _inside(distances, real_radii[r, PRECISION_K, None]).any(axis=0)
            recalled[r] |= _inside(distances, fake_radii[None, f, PRECISION_K]).any(axis=1)
            in_real_ball = _inside(distances, real_radii[r, DENSITY_K, None])
            covered[r] |= in_real_ball.any(axis=1)
            memberships += int(in_real_ball.sum())
    density = memberships / (DENSITY_K * len(fake))
    return Neighbourhood(float(precise.mean()), float(recalled.mean()), density, float(covered.mean()))


def _inside(distances: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """A ball's rim is outside it and its centre inside, however the rounding falls."""
    return distances <= radii * (1 - 1e-9)


def _radii(points: np.ndarray, bar: tqdm) -> np.ndarray:
    """Column k is the distance to the k-th nearest neighbour. Column 0 is the point itself."""
    nearest = np.full((len(points), DENSITY_K + 1), np.inf)

    def merge(rows: slice, distances: np.ndarray) -> None:
        candidates = np.concatenate([nearest[rows], distances], axis=1)
        nearest[rows] = np.partition(candidates, DENSITY_K, axis=1)[:, : DENSITY_K + 1]

    for rows, columns, distances in _tiles(points, points, bar, upper_half=True):
        merge(rows, distances)
        if rows != columns:
            merge(columns, distances.T)
    return np.sort(nearest, axis=1)


def _tiles(
    first: np.ndarray, second: np.ndarray, bar: tqdm, upper_half: bool = False
) -> Iterator[tuple[slice, slice, np.ndarray]]:
    for row in range(0, len(first), _TILE):
        a = first[row : row + _TILE].astype(np.float64)
        for column in range(row if upper_half else 0, len(second), _TILE):
            b = second[column : column + _TILE].astype(np.float64)
            squares = np.einsum("ij,ij->i", a, a)[:, None] + np.einsum("ij,ij->i", b, b)
            distances = squares - 2 * (a @ b.T)
            distances[distances < _ROUNDING * squares] = 0
            yield slice(row, row + _TILE), slice(column, column + _TILE), distances
            bar.update()
