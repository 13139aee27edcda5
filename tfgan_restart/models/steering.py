"""Steering: each of the first latents must show in one of the main ways in which the real images differ.

Left alone, a generator that is trained for minutes settles on a few kinds of image. This is the reconstruction loss of
InfoGAN (Chen et al., 2016), with an encoder that is measured once and never trained.
"""

from collections.abc import Iterable

import numpy as np
import tensorflow as tf

from tfgan_restart.models.contract import View
from tfgan_restart.models.inputs import Inputs, InputSpace
from tfgan_restart.models.shard import Shard

_MOST_TRAITS = 32
_EXAMPLES_FOR_A_TRAIT = 4
_PIXEL_GAIN = 4  # or three colours would be lost among hundreds of features
_LEAST_SPREAD = 1e-3


class Steering:
    """Traits are the principal components of the `examples` within their classes, each of unit variance."""

    def __init__(self, examples: Iterable[View], labels: np.ndarray, space: InputSpace, weight: float) -> None:
        rows = np.concatenate([_summary(view) for view in examples], dtype=float)
        classes = np.unique(labels)
        for label in classes:  # what a class decides is not the latents' to change
            rows[labels == label] -= rows[labels == label].mean(axis=0)
        freedom = len(rows) - len(classes)
        _, spreads, directions = np.linalg.svd(rows / np.sqrt(max(freedom, 1)), full_matrices=False)
        limits = _MOST_TRAITS, space.latent_size, freedom // _EXAMPLES_FOR_A_TRAIT, int(np.sum(spreads > _LEAST_SPREAD))
        self.count, self._classes, self._weight = min(limits), len(space.classes), weight
        directions = directions[: self.count]
        signs = np.sign(np.sum(directions**3, axis=1))  # the solver's are arbitrary, and a run must resume anywhere
        self._to_traits = np.float32(directions.T * signs / spreads[: self.count])

    def traits(self, view: View) -> tf.Tensor:
        return _summary(view) @ self._to_traits

    def loss(self, fake: View, real: View, inputs: Inputs, shard: Shard) -> tf.Tensor:
        """Traits count from their class's mean in the real batch, which was augmented alike."""
        latents, labels = inputs.latents, inputs.labels
        members = tf.ones_like(latents[:, :1]) if labels is None else tf.one_hot(labels, self._classes)
        sums = shard.total(tf.matmul(members, self.traits(real), transpose_a=True))
        means = tf.math.divide_no_nan(sums, shard.total(tf.reduce_sum(members, axis=0))[:, None])
        errors = self.traits(fake) - members @ means - latents[:, : self.count]
        return self._weight * shard.mean(tf.square(errors)) / max(self.count, 1)


def _summary(view: View) -> tf.Tensor:
    """Each channel's mean in each quarter of the image."""
    *maps, pixels = map(_quarters, view)
    return tf.concat([*maps, _PIXEL_GAIN * pixels], axis=1)


def _quarters(x: tf.Tensor) -> tf.Tensor:
    _, height, width, channels = x.shape
    weights = tf.cast(np.kron(_halves(height), _halves(width)), x.dtype)
    return tf.cast(tf.reshape(weights @ tf.reshape(x, (-1, height * width, channels)), (-1, 4 * channels)), tf.float32)


def _halves(side: int) -> np.ndarray:
    first = np.clip(side / 2 - np.arange(side), 0, 1) / (side / 2)
    return np.stack([first, first[::-1]])
