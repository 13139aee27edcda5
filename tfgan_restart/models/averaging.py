"""The generator that gets sampled: a moving average of the weights, with statistics to match."""

from collections.abc import Iterator
from dataclasses import replace

import keras
import tensorflow as tf

from tfgan_restart.models.inputs import InputSpace
from tfgan_restart.support.private_api import all_layers
from tfgan_restart.support.seeding import Purpose

_CALIBRATION_COUNT = 512


def average_decay(decay: float, step: tf.Tensor) -> tf.Tensor:
    """How much of the average survives the update of `step`, counted from zero.

    Until it reaches `decay`, the average looks back over about a twentieth of the steps so far. It
    starts at zero, so the random first weights never count and a short run does not lag.
    """
    step = tf.cast(step, tf.float32)
    return tf.minimum(decay, step / (step + 20))


def batch_norms(layer: keras.Layer) -> Iterator[keras.layers.BatchNormalization]:
    """Every batch norm within `layer`, at any depth."""
    return (inner for inner in all_layers(layer) if isinstance(inner, keras.layers.BatchNormalization))


def calibrate(generator: keras.Model, space: InputSpace, seed: int) -> None:
    """Measure the batch-norm statistics afresh: those of the trained weights do not fit their average."""
    norms = list(batch_norms(generator))
    if not norms:
        return
    # Training shows each class in proportion to the root of its size.
    as_trained = replace(space, classes={name: round(100 * count**0.5) for name, count in space.classes.items()})
    momenta = [norm.momentum for norm in norms]
    for seen, inputs in enumerate(as_trained.draw(_CALIBRATION_COUNT, seed, Purpose.CALIBRATION)):
        for norm in norms:
            norm.momentum = seen / (seen + 1)  # makes the moving mean a plain mean over the batches
        inputs.through(generator, training=True)
    for norm, momentum in zip(norms, momenta, strict=True):
        norm.momentum = momentum
