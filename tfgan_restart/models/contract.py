"""What a generator and a discriminator must be like."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfgan_restart.errors import UserError

_NEVER_NEGATIVE = ("sigmoid", "softmax", "relu", "relu6", "softplus")
_FAR_ABOVE_ONE = 50


View = list[tf.Tensor]  # what a discriminator gets: any maps of a backbone, and then the images
Viewer = Callable[[tf.Tensor], View]


def keras_inputs(tensors: list[tf.Tensor]) -> Any:
    return tensors if len(tensors) > 1 else tensors[0]


def latent_size_of(generator: keras.Model) -> int | None:
    """The width of a generator's input, where the network records it."""
    if hasattr(generator, "input_shape"):
        shape = generator.input_shape
    else:
        shape = (generator.get_build_config() or {}).get("input_shape")
    if shape is not None and not (len(shape) == 2 and isinstance(shape[1], int)):
        raise UserError(f"The generator must take [N, latent], but it takes {shape}.")
    return None if shape is None else shape[1]


def check_pair(
    generator: keras.Model, discriminator: keras.Model, latent_size: int, view: Viewer
) -> tuple[int, int, int]:
    """Build both networks if need be, see that they fit together, and return the image shape."""
    images = generator(keras.KerasTensor((None, latent_size)))
    if len(images.shape) != 4:
        raise UserError(f"The generator must give [N, height, width, channels], but it gives {images.shape}.")
    inputs = view(images)
    declared = getattr(discriminator, "input_shape", None)
    declared = (
        declared
        if isinstance(declared, list)
        else [declared or images.shape] * (len(inputs) if declared is None else 1)
    )
    if len(declared) != len(inputs):
        raise UserError(f"The discriminator takes {len(declared)} inputs, and would get {len(inputs)}.")
    expected = declared[-1][1:]
    if len(expected) != 3 or any(a not in (None, b) for a, b in zip(expected, images.shape[1:], strict=True)):
        raise UserError(f"The generator gives images of {images.shape[1:]}, but the discriminator takes {expected}.")
    logits = discriminator(keras_inputs(inputs))
    if len(logits.shape) > 1 and logits.shape[-1] != 1:
        raise UserError(f"The discriminator must give one logit for each image, but it gives {logits.shape[1:]}.")
    return tuple(images.shape[1:])


def check_can_learn(generator: keras.Model, discriminator: keras.Model, latent_size: int, view: Viewer) -> None:
    """Refuses the usual habits from other GAN code, with which training would run and learn the wrong thing."""
    for role, network in [("generator", generator), ("discriminator", discriminator)]:
        if not network.trainable_weights:
            raise UserError(
                f"The {role} has no trainable weights. Set `trainable = True`: each player updates only its own."
            )
    latents = tf.random.stateless_normal((2, latent_size), (0, 0))
    images = tf.cast(generator(latents), tf.float32)
    if (last := _last_function(generator, latents)) in _NEVER_NEGATIVE:
        raise UserError(f"The generator ends in a {last}, but must give images in [-1, 1]. End it in tanh.")
    if tf.reduce_mean(images) > _FAR_ABOVE_ONE:
        raise UserError("The generator gives values far above 1, but must give images in [-1, 1]. End it in tanh.")
    if (last := _last_function(discriminator, keras_inputs(view(images)))) in (*_NEVER_NEGATIVE, "tanh"):
        raise UserError(f"The discriminator ends in a {last}, but must give logits. Remove its last activation.")
    for layer in discriminator._flatten_layers():
        if isinstance(layer, keras.layers.Rescaling) and np.max(layer.scale) < 1 / _FAR_ABOVE_ONE:
            raise UserError("The discriminator rescales from 0 to 255, but gets images in [-1, 1]. Remove that layer.")


def _last_function(network: keras.Model, inputs: tf.Tensor) -> str:
    """From the traced graph, which is the same whether the network is sequential, functional or a subclass."""
    traced = tf.function(lambda x: network(x), autograph=False).get_concrete_function(inputs)
    operation = traced.graph.outputs[0].op
    while operation.type in ("Identity", "Reshape", "Squeeze", "ExpandDims", "Cast", "StridedSlice"):
        operation = operation.inputs[0].op
    return operation.type.lower()
