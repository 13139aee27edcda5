"""The two frozen networks through which the projected discriminator looks."""

import math
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfgan_restart.pretrained.catalog import MOBILENET, RESNET
from tfgan_restart.pretrained.downloads import IMAGENET_MEAN, IMAGENET_STD
from tfgan_restart.pretrained.frozen_ops import conv, resized
from tfgan_restart.pretrained.mobilenet import MobileNet
from tfgan_restart.pretrained.resnet import ResNet

# MobileNet gets images of at least about this size, and ResNet, which costs four times as much, half of that.
_SIDE = 128
_NETWORKS: list[tuple[Any, Any, int]] = [(MobileNet, MOBILENET, 1), (ResNet, RESNET, 2)]
_LARGEST_STRIDE = 32


def input_size(height: int, width: int, shrink: int) -> tuple[int, int]:
    scale = max(1, _SIDE / math.sqrt(height * width)) / _LARGEST_STRIDE
    rows, columns = (_LARGEST_STRIDE // shrink * max(1, round(scale * side)) for side in (height, width))
    return rows, columns


def map_shapes(height: int, width: int) -> list[tuple[int, ...]]:
    return [
        (*(side // stride for side in input_size(height, width, shrink)), channels)
        for network, _, shrink in _NETWORKS
        for stride, channels in network.CHANNELS
    ]


class Backbone(keras.Layer):
    """From images in [-1, 1] to maps whose channels have zero mean and about unit variance on the `examples`."""

    def __init__(self, examples: np.ndarray, folder: str | None = None, dtype: str = "float32") -> None:
        super().__init__(dtype=dtype)
        path = None if folder is None else Path(folder)
        networks = [(network(pinned.read(path)), shrink) for network, pinned, shrink in _NETWORKS]
        self._maps = lambda x: [m for network, shrink in networks for m in network(prepared(x, shrink))]
        batches = [
            self._maps(tf.constant(part, tf.float32)) for part in np.array_split(examples, -(-len(examples) // 32))
        ]
        layers = [_standardiser(np.concatenate(parts)) for parts in zip(*batches, strict=True)]
        self._standardised = lambda maps: [conv(x, *layer) for x, layer in zip(maps, layers, strict=True)]

    def compute_output_shape(self, shape: tuple[Any, ...]) -> list[tuple[Any, ...]]:
        return [(shape[0], *sizes) for sizes in map_shapes(*shape[1:3])]

    def call(self, images: tf.Tensor) -> list[tf.Tensor]:
        return self._standardised(self._maps(images))


def _standardiser(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As a 1 x 1 convolution, which on a CPU is faster than broadcasting. A quiet channel is not blown up."""
    mean, spread = values.mean(axis=(0, 1, 2), dtype=float), values.std(axis=(0, 1, 2), dtype=float)
    spread += 0.1 * spread.mean() + 1e-6
    return np.diag(1 / spread)[None, None], -mean / spread


def prepared(images: tf.Tensor, shrink: int) -> tf.Tensor:
    """At a network's size, with grey as colour, on ImageNet's scale."""
    _, height, width, channels = images.shape
    colours = (np.eye(3) if channels == 3 else np.ones((1, 3))) / (2 * IMAGENET_STD)
    return resized(images, input_size(height, width, shrink), colours, (0.5 - IMAGENET_MEAN) / IMAGENET_STD)
