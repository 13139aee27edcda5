"""What a network must offer to score images."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfgan_restart.errors import existing
from tfgan_restart.pretrained.catalog import NETWORKS


@dataclass(frozen=True)
class FeatureNetwork:
    name: str
    weights_digest: str
    size: int
    # From uint8 RGB of any size to "features" and perhaps "logits". It does its own preprocessing.
    function: Callable[[np.ndarray], Mapping[str, Any]]


def load_network(name: str, path: str | os.PathLike[str] | None = None) -> FeatureNetwork:
    """The named network, read from `path` or else downloaded once."""
    return NETWORKS.load(name)(None if path is None else existing(path))
