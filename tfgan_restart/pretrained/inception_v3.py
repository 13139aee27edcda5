"""Torchvision's Inception v3, as a Keras model on the `timm/inception_v3.tv_in1k` weights.

`keras.applications.InceptionV3` is another network: its average pools skip the padding, and its batch
norms have no scale.
"""

from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import KerasTensor, layers

from tfgan_restart.pretrained.downloads import Pinned, folded
from tfgan_restart.pretrained.feature_network import FeatureNetwork

WEIGHTS = Pinned(
    "Inception v3",
    "timm/inception_v3.tv_in1k",
    revision="393d84cc85c467d8fbc0dc81a65c04e87a32572c",
    digest="9c452c63a67fd03a38a78c401ba12d4be0e926df63c93403de3a29f6df20fefb",
    size=95_533_832,
)
_FLOAT32 = {"dtype": "float32"}  # whatever Keras's global policy is


def load(path: Path | None) -> FeatureNetwork:
    parts = _Parts(WEIGHTS.read(path))
    images = keras.Input((299, 299, 3))
    features = _pool(parts.from_mixed_7a(parts.up_to_mixed_6e(images)))
    model = keras.Model(images, {"features": features, "logits": parts.classify(features)})
    return _network("inception-v3", model)


def load_quick(path: Path | None) -> FeatureNetwork:
    images = keras.Input((107, 107, 3))
    features = _pool(_Parts(WEIGHTS.read(path)).up_to_mixed_6e(images))
    return _network("quick", keras.Model(images, {"features": features}))


def _network(name: str, model: keras.Model) -> FeatureNetwork:
    @tf.function(input_signature=[tf.TensorSpec((None, None, None, 3))], autograph=False)
    def function(images: tf.Tensor) -> dict[str, tf.Tensor]:
        return model(tf.image.resize(images, model.input_shape[1:3], "bilinear"))

    size = model.output["features"].shape[1]
    return FeatureNetwork(name, WEIGHTS.digest, size, lambda images: function(np.float32(images) / 127.5 - 1))


def _pool(x: KerasTensor) -> KerasTensor:
    return layers.GlobalAveragePooling2D(**_FLOAT32)(x)


def _shrink(x: KerasTensor) -> KerasTensor:
    return layers.MaxPooling2D(3, 2, **_FLOAT32)(x)


def _join(*branches: KerasTensor) -> KerasTensor:
    return layers.Concatenate(**_FLOAT32)(list(branches))


class _Parts:
    """Builds layers from the weights, which give each one's shape."""

    def __init__(self, weights: dict[str, np.ndarray]) -> None:
        self._weights = weights

    def up_to_mixed_6e(self, x: KerasTensor) -> KerasTensor:
        x = self._conv(x, "Conv2d_1a_3x3", strides=2, padding="valid")
        x = self._conv(x, "Conv2d_2a_3x3", padding="valid")
        x = _shrink(self._conv(x, "Conv2d_2b_3x3"))
        x = self._conv(x, "Conv2d_3b_1x1")
        x = _shrink(self._conv(x, "Conv2d_4a_3x3", padding="valid"))
        for block in ("Mixed_5b", "Mixed_5c", "Mixed_5d"):
            x = self._mixed(
                x, block, self._chain(x, f"{block}.branch5x5", 2), self._chain(x, f"{block}.branch3x3dbl", 3)
            )
        x = _join(
            self._conv(x, "Mixed_6a.branch3x3", strides=2, padding="valid"),
            self._reducing_chain(x, "Mixed_6a.branch3x3dbl", 3),
            _shrink(x),
        )
        for block in ("Mixed_6b", "Mixed_6c", "Mixed_6d", "Mixed_6e"):
            x = self._mixed(
                x, block, self._chain(x, f"{block}.branch7x7", 3), self._chain(x, f"{block}.branch7x7dbl", 5)
            )
        return x

    def from_mixed_7a(self, x: KerasTensor) -> KerasTensor:
        x = _join(
            self._reducing_chain(x, "Mixed_7a.branch3x3", 2),
            self._reducing_chain(x, "Mixed_7a.branch7x7x3", 4),
            _shrink(x),
        )
        for block in ("Mixed_7b", "Mixed_7c"):
            x = self._mixed(
                x, block, *self._fork(x, f"{block}.branch3x3", 2), *self._fork(x, f"{block}.branch3x3dbl", 3)
            )
        return x

    def classify(self, features: KerasTensor) -> KerasTensor:
        kernel, bias = self._weights["fc.weight"].T, self._weights["fc.bias"]
        return _apply(layers.Dense(len(bias), kernel_initializer="zeros", **_FLOAT32), features, kernel, bias)

    def _mixed(self, x: KerasTensor, block: str, *middle: KerasTensor) -> KerasTensor:
        return _join(self._conv(x, f"{block}.branch1x1"), *middle, self._pooled(x, f"{block}.branch_pool"))

    def _chain(self, x: KerasTensor, branch: str, length: int) -> KerasTensor:
        for number in range(1, length + 1):
            x = self._conv(x, f"{branch}_{number}")
        return x

    def _reducing_chain(self, x: KerasTensor, branch: str, length: int) -> KerasTensor:
        return self._conv(self._chain(x, branch, length - 1), f"{branch}_{length}", strides=2, padding="valid")

    def _fork(self, x: KerasTensor, branch: str, length: int) -> list[KerasTensor]:
        stem = self._chain(x, branch, length - 1)
        return [self._conv(stem, f"{branch}_{length}{side}") for side in "ab"]

    def _conv(self, x: KerasTensor, name: str, strides: int = 1, padding: str = "same") -> KerasTensor:
        kernel, bias = self._folded(name)
        options = {"padding": padding, "activation": "relu", "kernel_initializer": "zeros"} | _FLOAT32
        return _apply(layers.Conv2D(len(bias), kernel.shape[:2], strides, **options), x, kernel, bias)

    def _pooled(self, x: KerasTensor, name: str) -> KerasTensor:
        """A 3 x 3 mean that counts the padding, and a 1 x 1 convolution, which goes first to cut the channels."""
        kernel, bias = self._folded(name)
        x = _apply(layers.Conv2D(len(bias), 1, use_bias=False, kernel_initializer="zeros", **_FLOAT32), x, kernel)
        mean = layers.DepthwiseConv2D(3, padding="same", activation="relu", **_FLOAT32)
        return _apply(mean, x, np.full((3, 3, len(bias), 1), 1 / 9), bias)

    def _folded(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return folded(self._weights, f"{name}.conv", f"{name}.bn", epsilon=1e-3)


def _apply(layer: layers.Layer, x: KerasTensor, *weights: np.ndarray) -> KerasTensor:
    output = layer(x)
    layer.set_weights(weights)
    return output
