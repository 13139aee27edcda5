"""Random choices made outside the graph, each a pure function of a seed."""

from enum import IntEnum
from functools import lru_cache

import numpy as np

MAX_SEED = 2**32 - 1


class Purpose(IntEnum):
    """Keeps the draws of one seed apart. Stored runs depend on these values."""

    WEIGHTS = 0
    DATA_ORDER = 1
    SAMPLES = 2
    CALIBRATION = 3
    REAL_SUBSET = 4
    FAKE_SUBSET = 5
    SCORE_BLOCKS = 6


def random_state(seed: int, purpose: Purpose, index: int = 0) -> np.random.RandomState:
    # NumPy promises the same stream in every release for RandomState, but not for Generator.
    return np.random.RandomState([seed, purpose, index])


def draw_latents(seed: int, count: int, latent_size: int, purpose: Purpose = Purpose.SAMPLES) -> np.ndarray:
    """Standard normal rows. A larger count only adds rows."""
    return random_state(seed, purpose).standard_normal((count, latent_size)).astype(np.float32)


def draw_subset(seed: int, count: int, total: int, purpose: Purpose = Purpose.REAL_SUBSET) -> np.ndarray:
    """Up to `count` distinct indices below `total`, in rising order."""
    return np.sort(random_state(seed, purpose).permutation(total)[:count])


def step_indices(seed: int, step: int, total: int, batch_size: int, d_updates: int) -> np.ndarray:
    """Which of `total` images a step sees, as `[batch_size, d_updates]`.

    Shuffled epochs follow each other without a gap, so every batch is full and no image is left out.
    """
    count = batch_size * d_updates
    epochs, places = np.divmod(np.arange(step * count, (step + 1) * count), total)
    parts = [_epoch_order(seed, int(epoch), total)[places[epochs == epoch]] for epoch in np.unique(epochs)]
    return np.concatenate(parts).reshape(d_updates, batch_size).T


@lru_cache(maxsize=2)
def _epoch_order(seed: int, epoch: int, total: int) -> np.ndarray:
    return random_state(seed, Purpose.DATA_ORDER, epoch).permutation(total)
