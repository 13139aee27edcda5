"""Two frozen ImageNet classifiers, whose feature maps a discriminator can judge in place of pixels."""

import math
from collections.abc import MutableMapping
from itertools import chain, groupby
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from safetensors.numpy import load_file

from tfgan_restart.kernels.frozen_ops import conv, resized
from tfgan_restart.kernels.strips import views_in
from tfgan_restart.pretrained.catalog import BACKBONE
from tfgan_restart.pretrained.downloads import IMAGENET_MEAN, IMAGENET_STD, Weights, fetch
from tfgan_restart.pretrained.mobilenet import MobileNet
from tfgan_restart.pretrained.resnet import ResNet

# MobileNet gets images of at least about this size, and ResNet, which costs four times as much, half of that.
_SIDE = 128
_NETWORKS: list[tuple[Any, int]] = [(MobileNet, 1), (ResNet, 2)]
_UNUSED = ("blocks.5", "conv_head", "classifier", "layer4", "fc")  # these come after the last maps
_LARGEST_STRIDE = 32


def input_size(height: int, width: int, shrink: int) -> tuple[int, int]:
    scale = max(1, _SIDE / math.sqrt(height * width)) / _LARGEST_STRIDE
    rows, columns = (_LARGEST_STRIDE // shrink * max(1, round(scale * side)) for side in (height, width))
    return rows, columns


def map_shapes(height: int, width: int) -> list[tuple[int, ...]]:
    return [
        (*(side // stride for side in input_size(height, width, shrink)), channels)
        for network, shrink in _NETWORKS
        for stride, channels in network.CHANNELS
    ]


@keras.saving.register_keras_serializable("tfgan_restart")
class Backbone(keras.Layer):
    """Turns images in [-1, 1] into feature maps. Call `adapt` first.

    With `crops`, the images are strips of `Views`, and the maps of each view follow those of the one before.

    Its weights are constants, which no optimizer or checkpoint sees. A `.keras` file holds them.
    """

    _arrays: Weights

    def __init__(self, crops: int = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.crops = crops
        self._hold({})
        self.built = True

    def adapt(self, examples: np.ndarray, folder: str | None = None) -> None:
        """Read the weights, and give each channel zero mean and about unit variance on these images."""
        for number, file in enumerate(fetch(BACKBONE, folder, "backbone_path")):
            used = {name: array for name, array in load_file(file).items() if not name.startswith(_UNUSED)}
            self._arrays.update({f"{number}:{name}": array for name, array in used.items()})
        batches = [self._maps(tf.constant(x, tf.float32)) for x in np.array_split(examples, -(-len(examples) // 32))]
        for number, values in enumerate(map(np.concatenate, zip(*batches, strict=True))):
            mean, spread = values.mean(axis=(0, 1, 2), dtype=float), values.std(axis=(0, 1, 2), dtype=float)
            spread += 0.1 * spread.mean() + 1e-6  # so that a quiet channel is not blown up
            self._arrays[f"scale:{number}"], self._arrays[f"shift:{number}"] = 1 / spread, -mean / spread

    def call(self, images: tf.Tensor) -> list[tf.Tensor]:
        # On a CPU, a 1 x 1 convolution is faster than broadcasting.
        return [
            conv(x, np.diag(self._arrays[f"scale:{number}"])[None, None], self._arrays[f"shift:{number}"])
            for number, x in enumerate(self._maps(images))
        ]

    def compute_output_shape(self, shape: tuple[Any, ...]) -> list[tuple[Any, ...]]:
        views = views_in(tf.zeros((1, *shape[1:])), self.crops)
        return [(None, *sizes) for view in views for sizes in map_shapes(*view.shape[1:3])]

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"crops": self.crops}

    def save_own_variables(self, store: MutableMapping[str, Any]) -> None:
        for name, array in self._arrays.items():
            store[name] = array

    def load_own_variables(self, store: MutableMapping[str, Any]) -> None:
        self._hold({name: np.array(store[name]) for name in store.keys()})  # noqa: SIM118, as a store is no iterable

    def _hold(self, arrays: Weights) -> None:
        object.__setattr__(self, "_arrays", arrays)  # past Keras, which would track a dict as part of the model

    def _maps(self, images: tf.Tensor) -> list[tf.Tensor]:
        maps: list[tf.Tensor] = []
        # Views that the networks see at one size share a pass, so its layers are traced only once.
        for _, group in groupby(views_in(images, self.crops), lambda view: input_size(view.shape[1], view.shape[2], 1)):
            views, parts = list(group), []
            counts = [view.shape[0] or tf.shape(view)[0] for view in views]
            for number, (network, shrink) in enumerate(_NETWORKS):
                weights = {name[2:]: array for name, array in self._arrays.items() if name.startswith(f"{number}:")}
                joint = network(weights)(tf.concat([prepared(view, shrink) for view in views], 0))
                parts += [tf.split(x, counts) if len(views) > 1 else [x] for x in joint]
            maps += chain(*zip(*parts, strict=True))
        return maps


def prepared(images: tf.Tensor, shrink: int) -> tf.Tensor:
    """The images at a network's size, with grey as colour, on ImageNet's scale."""
    _, height, width, channels = images.shape
    colours = (np.eye(3) if channels == 3 else np.ones((1, 3))) / (2 * IMAGENET_STD)
    return resized(images, input_size(height, width, shrink), colours, (0.5 - IMAGENET_MEAN) / IMAGENET_STD)
