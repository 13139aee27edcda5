"""A model as one value, and the factory that gives it to `train`, studies and `build_gan`."""

import random
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from tfgan_restart.data.batches import batches_of
from tfgan_restart.data.levels import over_background
from tfgan_restart.errors import UserError
from tfgan_restart.kernels.strips import views_in
from tfgan_restart.models import augmenting
from tfgan_restart.models.catalog import MODELS
from tfgan_restart.models.cloning import training_form
from tfgan_restart.models.inputs import InputSpace
from tfgan_restart.models.networks.blueprint import Blueprint
from tfgan_restart.models.steering import Steering
from tfgan_restart.pretrained.backbone import map_shapes


@dataclass(frozen=True)
class Model:
    """Both networks, and where it has them, the frozen backbone and the generator's extra loss."""

    generator: keras.Model
    discriminator: keras.Model
    backbone: keras.Layer | None = None
    steering: Steering | None = None

    def discriminator_inputs(self, images: tf.Tensor, transparent: bool = False) -> list[tf.Tensor]:
        """Any feature maps of the images, and then the images. Transparent ones come premultiplied."""
        if self.backbone is None:
            return [images]
        return [*self.backbone(augmenting.over_white(images) if transparent else images), images]

    def of_whole_images(self, inputs: list[tf.Tensor]) -> list[tf.Tensor]:
        """A discriminator's inputs without those of any crops."""
        *maps, strips = inputs
        if not (crops := getattr(self.backbone, "crops", 0)):
            return inputs
        whole, *_ = views_in(strips, crops)
        return [*maps[: len(map_shapes(*whole.shape[1:3]))], whole]

    def in_precision(self, precision: str) -> Self:
        """A copy to train, within the strategy's scope. The original stays plain float32, for sampling and export."""
        policy = "mixed_bfloat16" if precision == "bfloat16" else None
        backbone = self.backbone and type(self.backbone).from_config(
            self.backbone.get_config() | {"dtype": policy or "float32"}
        )
        generator, discriminator = (training_form(network, policy) for network in (self.generator, self.discriminator))
        return replace(self, generator=generator, discriminator=discriminator, backbone=backbone)

    def adapted(
        self, examples: np.ndarray, labels: np.ndarray, space: InputSpace, steering: float, backbone_path: str | None
    ) -> Self:
        """With what it measures on uint8 real images before step 1: the backbone's scale, and the PCA codes."""
        if self.backbone is not None:
            self.backbone.adapt(over_background(examples) / 127.5 - 1, backbone_path)
        if not steering:
            return self
        transparent = examples.shape[3] == 4
        batches = map(tf.constant, batches_of((examples / 127.5 - 1).astype(np.float32), np.arange(len(examples)), 32))
        seen = (
            self.discriminator_inputs(augmenting.premultiplied(x) if transparent else x, transparent) for x in batches
        )
        return replace(self, steering=Steering.of(map(self.of_whole_images, seen), labels, space, steering))


def build_model(name: str, blueprint: Blueprint, arguments: Mapping[str, Any] | None = None) -> Model:
    """A built-in model or a user's own, with the first weights that the blueprint's seed gives."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:  # layers that name no seed take theirs from the global ones
        random.seed(blueprint.seed)
        np.random.seed(blueprint.seed)
        made = MODELS.build(name, [blueprint], {}, arguments or {})
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
    match made:
        case Model():
            return made
        case keras.Model() as generator, keras.Model() as discriminator:
            return Model(generator, discriminator)
    raise UserError(f"The model {name} must return a generator and a discriminator, as Keras models.")
