"""DINOv2's small vision transformer (Oquab et al., 2023). Nothing of ours trains against it."""

from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import ops
from PIL import Image

from tfgan_restart.pretrained.downloads import IMAGENET_MEAN, IMAGENET_STD, Pinned, Weights
from tfgan_restart.pretrained.feature_network import FeatureNetwork

WEIGHTS = Pinned(
    "DINOv2",
    "facebook/dinov2-small",
    revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
    digest="ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    size=88_249_960,
)
_SIDE, _PATCH, _WIDTH, _HEADS, _BLOCKS = 224, 14, 384, 6, 12
_GRID, _TRAINED_GRID = _SIDE // _PATCH, 37
_TOKENS = 1 + _GRID**2
_CPU_BATCH = 4  # its activations then stay in the processor's cache


def load(path: Path | None) -> FeatureNetwork:
    model = Dinov2(WEIGHTS.read(path))
    signature = [tf.TensorSpec((None, _SIDE, _SIDE, 3), tf.uint8)]
    forward = tf.function(model.call, input_signature=signature, autograph=False)

    def function(images: np.ndarray) -> dict[str, np.ndarray]:
        # In uint8 with Pillow, as dgm-eval does. Resizing in floats moves the features by 6%.
        resized = np.array(
            [Image.fromarray(image).resize((_SIDE, _SIDE), Image.Resampling.BICUBIC) for image in images]
        )
        size = len(images) if tf.config.get_visible_devices("GPU") else _CPU_BATCH
        return {"features": np.concatenate([forward(resized[i : i + size]) for i in range(0, len(images), size)])}

    return FeatureNetwork("dinov2", WEIGHTS.digest, _WIDTH, function)


class Dinov2(keras.Model):
    """From uint8 images to the class token. Its weights are constants, which oneDNN rearranges only once."""

    def __init__(self, weights: Weights) -> None:
        super().__init__(dtype="float32")
        self._stored = weights.__getitem__

    def call(self, images: tf.Tensor) -> tf.Tensor:
        x = self._embed(images)  # a row for each token of each image
        for number in range(_BLOCKS):
            block = f"encoder.layer.{number}"
            keys = _standardised(x)
            # Nothing reads the last block's other tokens.
            x, queries, count = (x[::_TOKENS], keys[::_TOKENS], 1) if number == _BLOCKS - 1 else (x, keys, _TOKENS)
            attended = self._attend(queries, count, keys, block)
            x += self._dense(
                attended, f"{block}.attention.output.dense", gain=self._stored(f"{block}.layer_scale1.lambda1")
            )
            hidden = ops.gelu(self._dense(_standardised(x), f"{block}.mlp.fc1", f"{block}.norm2"), approximate=False)
            x += self._dense(hidden, f"{block}.mlp.fc2", gain=self._stored(f"{block}.layer_scale2.lambda1"))
        return _standardised(x) * self._stored("layernorm.weight") + self._stored("layernorm.bias")

    def _embed(self, images: tf.Tensor) -> tf.Tensor:
        pixels = (ops.cast(images, "float32") / 255 - IMAGENET_MEAN) / IMAGENET_STD
        kernel, bias = (self._stored(f"embeddings.patch_embeddings.projection.{part}") for part in ("weight", "bias"))
        patches = ops.reshape(ops.conv(pixels, kernel.transpose(2, 3, 1, 0), _PATCH), (-1, _GRID**2, _WIDTH))
        positions = self._stored("embeddings.position_embeddings")[0]
        grid, resize = positions[1:].reshape(_TRAINED_GRID, _TRAINED_GRID, _WIDTH), _bicubic(_TRAINED_GRID, _GRID)
        grid = np.einsum("ai,bj,ijc->abc", resize, resize, grid, optimize=True).reshape(-1, _WIDTH)
        offsets = np.vstack([positions[0] + self._stored("embeddings.cls_token")[0], grid + bias]).astype(np.float32)
        return ops.reshape(ops.pad(patches, [(0, 0), (1, 0), (0, 0)]) + offsets, (-1, _WIDTH))

    def _attend(self, queries: tf.Tensor, count: int, keys: tf.Tensor, block: str) -> tf.Tensor:
        depth = _WIDTH // _HEADS

        def heads(x: tf.Tensor, tokens: int, part: str, gain: float = 1) -> tf.Tensor:
            x = self._dense(x, f"{block}.attention.attention.{part}", f"{block}.norm1", gain)
            return ops.transpose(ops.reshape(x, (-1, tokens, _HEADS, depth)), (0, 2, 1, 3))

        scores = tf.matmul(heads(queries, count, "query", depth**-0.5), heads(keys, _TOKENS, "key"), transpose_b=True)
        mixed = tf.matmul(ops.softmax(scores), heads(keys, _TOKENS, "value"))
        return ops.reshape(ops.transpose(mixed, (0, 2, 1, 3)), (-1, _WIDTH))

    def _dense(self, x: tf.Tensor, name: str, norm: str | None = None, gain: float | np.ndarray = 1) -> tf.Tensor:
        """With the scale and shift of the `norm` before it, and a `gain` after it, folded into its weights."""
        kernel, bias = self._stored(f"{name}.weight").T, self._stored(f"{name}.bias")
        if norm is not None:
            kernel, bias = (
                kernel * self._stored(f"{norm}.weight")[:, None],
                bias + self._stored(f"{norm}.bias") @ kernel,
            )
        return tf.nn.bias_add(tf.matmul(x, kernel * gain), bias * gain)


def _standardised(x: tf.Tensor) -> tf.Tensor:
    x -= ops.mean(x, axis=1, keepdims=True)
    return x * ops.rsqrt(ops.mean(ops.square(x), axis=1, keepdims=True) + 1e-6)


def _bicubic(old: int, new: int, a: float = -0.75) -> np.ndarray:
    """PyTorch's filter as a matrix. TensorFlow's has another `a`, which moves the features by 0.7%."""
    taps = np.arange(-2, old + 2)
    d = np.abs((np.arange(new)[:, None] + 0.5) * old / new - 0.5 - taps)
    weights = np.select([d <= 1, d < 2], [((a + 2) * d - a - 3) * d**2 + 1, a * (((d - 5) * d + 8) * d - 4)])
    return weights @ np.eye(old)[taps.clip(0, old - 1)]
