"""Torchvision's Inception v3, as a Keras model on the `timm/inception_v3.tv_in1k` weights.

`keras.applications.InceptionV3` is another network: its average pools skip the padding, and its batch
norms have no scale.
"""

from pathlib import Path

import huggingface_hub
import keras
import numpy as np
import tensorflow as tf
from keras import KerasTensor, layers
from safetensors.numpy import load_file

from tfgan_restart.errors import UserError, brief
from tfgan_restart.metrics.features import FeatureNetwork, file_digest

REPOSITORY = "timm/inception_v3.tv_in1k"
REVISION = "393d84cc85c467d8fbc0dc81a65c04e87a32572c"
_FILE = "model.safetensors"
_DIGEST = "9c452c63a67fd03a38a78c401ba12d4be0e926df63c93403de3a29f6df20fefb"
_WHERE = f"{_FILE} of huggingface.co/{REPOSITORY}"
_TIMEOUT_SECONDS = 5
_FLOAT32 = {"dtype": "float32"}  # whatever Keras's global policy is


def load(path: Path | None) -> FeatureNetwork:
    parts = _Parts(read_weights(path))
    images = keras.Input((299, 299, 3))
    features = _pool(parts.from_mixed_7a(parts.up_to_mixed_6e(images)))
    model = keras.Model(images, {"features": features, "logits": parts.classify(features)})
    return _network("inception-v3", model)


def load_quick(path: Path | None) -> FeatureNetwork:
    images = keras.Input((107, 107, 3))
    features = _pool(_Parts(read_weights(path)).up_to_mixed_6e(images))
    return _network("quick", keras.Model(images, {"features": features}))


def read_weights(path: Path | None) -> dict[str, np.ndarray]:
    path = path or download()
    if path.is_dir():
        path /= _FILE
    if not path.is_file() or file_digest(path) != _DIGEST:
        raise UserError(f"{path} does not hold the Inception v3 weights. Give {_WHERE}, revision {REVISION}.")
    return load_file(path)


def download() -> Path:
    cached = huggingface_hub.try_to_load_from_cache(REPOSITORY, _FILE, revision=REVISION)
    if isinstance(cached, str):
        return Path(cached)
    try:
        # The download itself retries for minutes, so first ask once whether anyone answers.
        url = huggingface_hub.hf_hub_url(REPOSITORY, _FILE, revision=REVISION)
        huggingface_hub.get_hf_file_metadata(url, timeout=_TIMEOUT_SECONDS)
        return Path(huggingface_hub.hf_hub_download(REPOSITORY, _FILE, revision=REVISION))
    except Exception as error:  # the hub passes on the errors of whichever HTTP client it uses
        raise UserError(
            f"The Inception v3 weights could not be downloaded ({brief(error)}). Try again when online, or "
            f"give --features-path a copy of {_WHERE}."
        ) from error


def _network(name: str, model: keras.Model) -> FeatureNetwork:
    @tf.function(input_signature=[tf.TensorSpec((None, None, None, 3))], autograph=False)
    def function(images: tf.Tensor) -> dict[str, tf.Tensor]:
        return model(tf.image.resize(images, model.input_shape[1:3], "bilinear"))

    return FeatureNetwork(name, _DIGEST, model.output["features"].shape[1], function)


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
        """One kernel and bias that do the work of a convolution and its batch norm."""
        scale, shift, mean, variance = (
            self._weights[f"{name}.bn.{part}"] for part in ("weight", "bias", "running_mean", "running_var")
        )
        gain = scale / np.sqrt(variance + 1e-3)
        return self._weights[f"{name}.conv.weight"].transpose(2, 3, 1, 0) * gain, shift - mean * gain


def _apply(layer: layers.Layer, x: KerasTensor, *weights: np.ndarray) -> KerasTensor:
    output = layer(x)
    layer.set_weights(weights)
    return output
