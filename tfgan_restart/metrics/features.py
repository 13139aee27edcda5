"""From images to features."""

import hashlib
import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import tensorflow as tf

from tfgan_restart import progress
from tfgan_restart.errors import check_choice, missing_path
from tfgan_restart.metrics.catalog import NETWORKS
from tfgan_restart.storage import atomic_write, cache_folder

BATCH_SIZE = 16
_PREPROCESSING = "uint8, grey as RGB, x / 127.5 - 1, v1"  # part of the cache's key: change it with `_forward`

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Features:
    values: np.ndarray  # float32 [N, size]
    logits: np.ndarray | None = None


@dataclass(frozen=True)
class FeatureNetwork:
    name: str
    weights_digest: str
    size: int
    # From float32 RGB in [-1, 1], of any size, to "features" and perhaps "logits".
    function: Callable[[tf.Tensor], dict[str, tf.Tensor]]

    def extract(self, batches: Iterable[np.ndarray], count: int, title: str | None = None) -> Features:
        """The features of `count` uint8 images. A title asks for a progress bar."""
        outputs: dict[str, np.ndarray] = {}
        done = 0
        with progress.bar(title, count, "image") as bar:
            for batch in batches:
                for start in range(0, len(batch), BATCH_SIZE):
                    images = batch[start : start + BATCH_SIZE]
                    for key, value in self._forward(images).items():
                        if key not in outputs:
                            outputs[key] = np.empty((count, value.shape[1]), np.float32)
                        outputs[key][done : done + len(images)] = value
                    done += len(images)
                    bar.update(len(images))
        return Features(outputs["features"], outputs.get("logits"))

    def extract_cached(self, images: np.ndarray, indices: np.ndarray, title: str | None = None) -> np.ndarray:
        """The features of `images[indices]`, remembered by their pixels and this network."""
        digest = hashlib.sha256(repr((self.name, self.weights_digest, _PREPROCESSING, images.shape[1:])).encode())
        for batch in batches_of(images, indices):
            digest.update(batch.tobytes())
        path = cache_folder("features") / f"{digest.hexdigest()[:32]}.npy"
        with suppress(FileNotFoundError, EOFError, ValueError):  # a missing or damaged entry is made again
            return np.load(path)
        values = self.extract(batches_of(images, indices), len(indices), title).values
        try:
            with atomic_write(path) as file:
                np.save(file, values)
        except OSError as error:  # they may have taken hours, so go on without the cache
            logger.warning("The real features could not be cached: %s", error)
        return values

    def _forward(self, images: np.ndarray) -> dict[str, tf.Tensor]:
        rgb = np.broadcast_to(images, (*images.shape[:3], 3))
        return self.function(tf.constant(rgb.astype(np.float32) / 127.5 - 1))


def load_network(name: str, path: str | os.PathLike[str] | None = None) -> FeatureNetwork:
    """The named network, read from `path` or else downloaded once."""
    loader = resolve_name(f"{__package__}.{NETWORKS[check_choice('features', name, NETWORKS)]}")
    if path is None:
        return loader(None)
    path = Path(path).expanduser()
    if not path.exists():
        raise missing_path(path)
    return loader(path)


def batches_of(images: np.ndarray, indices: np.ndarray) -> Iterator[np.ndarray]:
    return (images[indices[start : start + BATCH_SIZE]] for start in range(0, len(indices), BATCH_SIZE))


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
