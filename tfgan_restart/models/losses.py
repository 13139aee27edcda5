"""What each player minimises."""

from collections.abc import Callable
from dataclasses import dataclass

import tensorflow as tf

OfTensor = Callable[[tf.Tensor], tf.Tensor]


@dataclass(frozen=True)
class Loss:
    """Three functions of the discriminator's logits, and the gradient penalty's usual weight."""

    real: OfTensor
    fake: OfTensor
    generator: OfTensor
    penalty: float = 0.0


# With D = sigmoid(logit), softplus(-logit) is -log(D) and softplus(logit) is -log(1 - D).
NON_SATURATING = Loss(
    real=lambda logit: tf.nn.softplus(-logit),
    fake=lambda logit: tf.nn.softplus(logit),
    generator=lambda logit: tf.nn.softplus(-logit),
)
MINIMAX = Loss(NON_SATURATING.real, NON_SATURATING.fake, generator=lambda logit: -tf.nn.softplus(logit))
HINGE = Loss(
    real=lambda logit: tf.nn.relu(1 - logit),
    fake=lambda logit: tf.nn.relu(1 + logit),
    generator=tf.negative,
)
WASSERSTEIN = Loss(real=tf.negative, fake=tf.identity, generator=tf.negative, penalty=10.0)


def per_image(values: tf.Tensor) -> tf.Tensor:
    """One value for each image, from one for each of its logits."""
    return tf.reduce_mean(values, axis=list(range(1, values.shape.rank)))


def gradient_penalty(critic: OfTensor, real: tf.Tensor, fake: tf.Tensor, mix: tf.Tensor) -> tf.Tensor:
    """`(|grad critic| - 1)**2` at the point `mix` of the way along each pair (Gulrajani et al., 2017)."""
    between = real + mix[:, None, None, None] * (fake - real)
    # The square root has no finite slope at zero.
    return tf.square(tf.sqrt(_squared_slope(critic, between) + 1e-12) - 1)


def r1_penalty(critic: OfTensor, real: tf.Tensor) -> tf.Tensor:
    """`|grad critic|**2 / 2` at real images (Mescheder et al., 2018)."""
    return _squared_slope(critic, real) / 2


def _squared_slope(critic: OfTensor, images: tf.Tensor) -> tf.Tensor:
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(images)
        scores = per_image(critic(images))
    return tf.reduce_sum(tf.square(tape.gradient(scores, images)), axis=(1, 2, 3))
