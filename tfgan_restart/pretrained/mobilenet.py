"""MobileNetV3-small (Howard et al., 2019), frozen, as the eyes of the projected discriminator.

Its weights are constants: no optimizer or checkpoint sees them, and oneDNN rearranges them only once. Only the
gradient to the images is ever needed, and here it is made of forward convolutions, which are far faster on a CPU than
TensorFlow's own backward ones for depthwise and strided layers.
"""

import itertools
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfgan_restart.pretrained.catalog import MOBILENET as WEIGHTS
from tfgan_restart.pretrained.downloads import IMAGENET_MEAN, IMAGENET_STD, folded

CHANNELS = {4: 16, 8: 24, 16: 48, 32: 96}  # of the maps, by stride

_SIDE = 128  # smaller images are enlarged to about this, since the network knows little of smaller things
_STRIDED_STAGES, _LAST_STAGES = (0, 1, 2, 4), (0, 1, 3, 4)  # the latter each end in a map
_FIRST_HARD_SWISH_STAGE = 2
_EPSILON = 1e-5


def input_size(height: int, width: int) -> tuple[int, int]:
    scale, most = max(1, _SIDE / math.sqrt(height * width)), max(CHANNELS)
    return most * max(1, round(scale * height / most)), most * max(1, round(scale * width / most))


def map_shapes(height: int, width: int) -> list[tuple[int, int, int]]:
    rows, columns = input_size(height, width)
    return [(rows // stride, columns // stride, channels) for stride, channels in CHANNELS.items()]


class MobileNet(keras.Layer):
    """From images in [-1, 1] to maps at four scales, each of about zero mean and unit variance."""

    def __init__(self, path: str | None = None, dtype: str = "float32") -> None:
        super().__init__(dtype=dtype)
        weights = WEIGHTS.read(None if path is None else Path(path))
        self._stored, self._has = weights.__getitem__, weights.__contains__
        self._folded = lambda conv, norm: folded(weights, conv, norm, _EPSILON)

    def compute_output_shape(self, shape: tuple[Any, ...]) -> list[tuple[Any, ...]]:
        return [(shape[0], *sizes) for sizes in map_shapes(*shape[1:3])]

    def call(self, images: tf.Tensor) -> list[tf.Tensor]:
        maps = self.maps(_prepared(images))
        return [self._standardised(x, stage) for x, stage in zip(maps, _LAST_STAGES, strict=True)]

    def maps(self, x: tf.Tensor) -> list[tf.Tensor]:
        """The network itself, from ImageNet's standardised colours."""
        x, maps = _hard_swish(_conv(x, *self._folded("conv_stem", "bn1"), stride=2)), []
        for stage in range(_LAST_STAGES[-1] + 1):
            for number, block in enumerate(self._blocks(stage)):
                y = self._block(x, block, stage, stride=2 if number == 0 and stage in _STRIDED_STAGES else 1)
                x = x + y if x.shape[1:] == y.shape[1:] else y
            maps += [x] if stage in _LAST_STAGES else []
        return maps

    def _blocks(self, stage: int) -> list[str]:
        names = (f"blocks.{stage}.{number}" for number in itertools.count())
        return list(itertools.takewhile(lambda block: self._has(f"{block}.conv_dw.weight"), names))

    def _block(self, x: tf.Tensor, block: str, stage: int, stride: int) -> tf.Tensor:
        def layer(name: str, norm: int, gain: float = 1) -> tuple[np.ndarray, np.ndarray]:
            kernel, bias = self._folded(f"{block}.{name}", f"{block}.bn{norm}")
            return gain * kernel, bias

        if stage == 0:  # it has no widening layer, and follows the first hard swish
            x = tf.nn.relu(_depthwise(x, *layer("conv_dw", 1, 1 / 6), stride))
            return _conv(self._gated(x, block, 1), *layer("conv_pw", 2))
        activate, gain = (_hard_swish, 1 / 6) if stage >= _FIRST_HARD_SWISH_STAGE else (tf.nn.relu, 1)
        x = activate(_depthwise(activate(_conv(x, *layer("conv_pw", 1))), *layer("conv_dw", 2, gain), stride))
        return _conv(self._gated(x, block, gain), *layer("conv_pwl", 3, gain))

    def _gated(self, x: tf.Tensor, block: str, gain: float) -> tf.Tensor:
        """Squeeze and excitation."""
        if not self._has(f"{block}.se.conv_reduce.weight"):
            return x

        def dense(rows: tf.Tensor, name: str, gain: float = 1) -> tf.Tensor:
            kernel, bias = (self._stored(f"{block}.se.{name}.{part}") for part in ("weight", "bias"))
            return tf.nn.bias_add(rows @ _like(x, gain * kernel[..., 0, 0].T), _like(x, bias))

        _, height, width, channels = x.shape
        pixels = tf.reshape(x, (-1, height * width, channels))
        # As a product, which sums in float32 whatever the type.
        means = tf.reshape(_like(x, np.full((1, height * width), 1 / (height * width))) @ pixels, (-1, channels))
        gates = tf.nn.relu6(dense(tf.nn.relu(dense(means, "conv_reduce", gain)), "conv_expand") + 3) * (1 / 6)
        return tf.reshape(pixels * gates[:, None], (-1, height, width, channels))

    def _standardised(self, x: tf.Tensor, stage: int) -> tf.Tensor:
        """A map is a sum of batch norms' outputs, whose means and spreads on ImageNet are their weights."""
        norms = [f"{block}.bn{3 if stage else 2}" for block in self._blocks(stage)]
        mean = np.sum([self._stored(f"{norm}.bias") for norm in norms], axis=0)
        spread = np.linalg.norm([self._stored(f"{norm}.weight") for norm in norms], axis=0)
        return _conv(x, np.diag(1 / spread)[None, None], -mean / spread)


def _prepared(images: tf.Tensor) -> tf.Tensor:
    """Bilinear resizing, grey as colour and ImageNet's scale, in two matrix products."""
    _, height, width, channels = images.shape
    rows, columns = input_size(height, width)
    colours = (np.eye(3) if channels == 3 else np.ones((1, 3))) / (2 * IMAGENET_STD)
    x = tf.reshape(images, (-1, width * channels)) @ _like(images, np.kron(_bilinear(width, columns).T, colours))
    x = tf.nn.bias_add(x, _like(x, np.tile((0.5 - IMAGENET_MEAN) / IMAGENET_STD, columns)))
    x = tf.reshape(x, (-1, height, 3 * columns))
    return tf.reshape(x if rows == height else _like(x, _bilinear(height, rows)) @ x, (-1, rows, columns, 3))


def _bilinear(old: int, new: int) -> np.ndarray:
    places = np.clip((np.arange(new) + 0.5) * old / new - 0.5, 0, old - 1)
    return np.maximum(0, 1 - np.abs(places[:, None] - np.arange(old)))


def _conv(x: tf.Tensor, kernel: np.ndarray, bias: np.ndarray, stride: int = 1) -> tf.Tensor:
    """1 x 1, or the first layer's 3 x 3 at stride 2."""

    def backward(slope: tf.Tensor) -> tf.Tensor:
        if stride == 1:
            return tf.nn.conv2d(slope, _like(x, kernel.transpose(0, 1, 3, 2)), 1, "SAME")
        # Each output pixel of a 2 x 2 convolution holds the slopes of a 2 x 2 block of the image.
        taps = np.pad(kernel, [(1, 0), (1, 0), (0, 0), (0, 0)]).reshape(2, 2, 2, 2, 3, -1)[::-1, :, ::-1]
        taps = taps.transpose(0, 2, 5, 1, 3, 4).reshape(2, 2, -1, 12)
        blocks = tf.nn.conv2d(slope, _like(x, taps), 1, "SAME")
        rows = tf.transpose(tf.reshape(blocks, (-1, slope.shape[2], 2, 6)), (0, 2, 1, 3))
        return tf.reshape(rows, (-1, *x.shape[1:]))

    padding = "SAME" if stride == 1 else _margins(len(kernel))
    return _linear(x, lambda x: tf.nn.conv2d(x, _like(x, kernel), stride, padding), bias, backward)


def _depthwise(x: tf.Tensor, kernel: np.ndarray, bias: np.ndarray, stride: int) -> tf.Tensor:
    kernel = kernel.transpose(0, 1, 3, 2)

    def forward(x: tf.Tensor) -> tf.Tensor:
        padded = x if stride == 1 else tf.pad(x, _margins(len(kernel)))
        return tf.nn.depthwise_conv2d(
            padded, _like(x, kernel), (1, stride, stride, 1), "SAME" if stride == 1 else "VALID"
        )

    def backward(slope: tf.Tensor) -> tf.Tensor:
        _, height, width, channels = x.shape
        if stride == 2:  # a zero after each pixel, and a row of them after each row
            slope = tf.reshape(
                tf.pad(tf.reshape(slope, (-1, channels)), [(0, 0), (0, channels)]), (-1, width * channels)
            )
            slope = tf.reshape(tf.pad(slope, [(0, 0), (0, width * channels)]), (-1, height, width, channels))
        return tf.nn.depthwise_conv2d(slope, _like(x, kernel[::-1, ::-1]), (1, 1, 1, 1), "SAME")

    return _linear(x, forward, bias, backward)


def _linear(
    x: tf.Tensor, forward: Callable[..., tf.Tensor], bias: np.ndarray, backward: Callable[..., tf.Tensor]
) -> tf.Tensor:
    return tf.custom_gradient(lambda x: (tf.nn.bias_add(forward(x), _like(x, bias)), backward))(x)


def _margins(side: int) -> list[tuple[int, int]]:
    """PyTorch pads both sides alike at stride 2, unlike `"SAME"`."""
    return [(0, 0), (side // 2, side // 2), (side // 2, side // 2), (0, 0)]


@tf.custom_gradient
def _hard_swish(x: tf.Tensor) -> tuple[tf.Tensor, Any]:
    """Six times hard swish. The next layer's kernel takes the sixth, which spares a pass over the map."""
    ramp = x + 3
    gate = tf.nn.relu6(ramp)
    return x * gate, lambda slope: slope * (gate + tf.raw_ops.Relu6Grad(gradients=x, features=ramp))


def _like(x: tf.Tensor, values: np.ndarray) -> tf.Tensor:
    return tf.constant(values.astype(x.dtype.as_numpy_dtype))
