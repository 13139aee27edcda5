"""What a model's networks are made from: its sizes, and seeds for its first weights."""

import math
import random
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import keras
import numpy as np
from keras import KerasTensor, layers

from tfgan_restart.errors import UserError
from tfgan_restart.models.catalog import MODELS
from tfgan_restart.seeding import Purpose, random_state

Pair = tuple[keras.Model, keras.Model]  # a generator and its discriminator
EXTRA = "extra_"  # starts the name of a layer that only adds to the others, and that a trained network may lack


@dataclass
class Blueprint:
    image_shape: tuple[int, int, int]
    width: int
    latent_size: int
    seed: int = 0
    classes: int = 0  # none for an unconditional pair

    def build(self, model: str, arguments: Mapping[str, Any] | None = None) -> Pair:
        """Layers that name no seed take theirs from the global ones, which are put back afterwards."""
        python_state, numpy_state = random.getstate(), np.random.get_state()
        try:
            random.seed(self.seed)
            np.random.seed(self.seed)
            pair = MODELS.build(model, [self], {}, arguments or {})
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)
        if not (isinstance(pair, tuple | list) and len(pair) == 2 and all(isinstance(n, keras.Model) for n in pair)):
            raise UserError(f"The model {model} must return a generator and a discriminator, as Keras models.")
        return pair[0], pair[1]

    @property
    def levels(self) -> int:
        """How often the image is halved, so that its shorter side ends at 4 to 7 px."""
        return int(math.log2(min(self.image_shape[:2]) / 3.5))

    def size_at(self, level: int) -> tuple[int, int]:
        height, width, _ = self.image_shape
        return math.ceil(height / 2**level), math.ceil(width / 2**level)

    def trim(self, x: KerasTensor, level: int) -> KerasTensor:
        """Drop the row or column that doubling adds where a level's size is odd."""
        height, width = self.size_at(level)
        excess = (0, x.shape[1] - height), (0, x.shape[2] - width)
        return x if excess == ((0, 0), (0, 0)) else layers.Cropping2D(excess)(x)

    def labels(self) -> KerasTensor | None:
        return keras.Input((), dtype="int32", name="labels") if self.classes else None

    def normalised(self, x: KerasTensor, labels: KerasTensor | None) -> KerasTensor:
        """Batch norm, after which each class has its own gain and shift (de Vries et al., 2017)."""
        x = batch_norm()(x)
        if labels is None:
            return x
        gain, shift = (self._by_class(labels, x, start) for start in ("ones", "zeros"))
        return layers.Add()([layers.Multiply()([x, gain]), shift])

    def with_projection(self, logits: KerasTensor, features: KerasTensor, labels: KerasTensor | None) -> KerasTensor:
        """Adds how well the features suit the class (Miyato and Koyama, 2018)."""
        if labels is None:
            return logits
        direction = layers.Embedding(self.classes, features.shape[-1], "zeros")(labels)
        suits = layers.Dot(axes=-1)([layers.Reshape((-1, features.shape[-1]))(features), direction])
        return layers.Add()([logits, layers.Reshape(logits.shape[1:])(suits)])

    def _by_class(self, labels: KerasTensor, like: KerasTensor, start: str) -> KerasTensor:
        return layers.Reshape((1, 1, -1))(layers.Embedding(self.classes, like.shape[-1], start)(labels))

    def normal(self, spread: float = 0.02) -> keras.Initializer:
        return keras.initializers.RandomNormal(stddev=spread, seed=self.next_seed())

    def next_seed(self) -> int:
        return int(self._seeds.randint(1, 2**31 - 1))

    @cached_property
    def _seeds(self) -> np.random.RandomState:
        return random_state(self.seed, Purpose.WEIGHTS)


def network(inputs: list[KerasTensor], labels: KerasTensor | None, output: KerasTensor, name: str) -> keras.Model:
    inputs = inputs if labels is None else [*inputs, labels]
    return keras.Model(inputs if len(inputs) > 1 else inputs[0], output, name=name)


def batch_norm() -> layers.Layer:
    # Keras's momentum of 0.99 would leave the statistics far behind in a short run.
    return layers.BatchNormalization(momentum=0.9, epsilon=1e-5)
