"""The DCGAN body (Radford et al., 2016), on which the restart paper builds its three models."""

import keras
from keras import layers

from tfgan_restart.models.networks.blueprint import Blueprint, Pair, batch_norm, network
from tfgan_restart.models.networks.spectral_norm import SpectralConv2D, SpectralDense


def dcgan(plan: Blueprint) -> Pair:
    return _generator(plan), _discriminator(plan, layers.Conv2D, layers.Dense, normalise=True)


def sngan(plan: Blueprint) -> Pair:
    return _generator(plan), _discriminator(plan, SpectralConv2D, SpectralDense, normalise=False)


def wgan_gp(plan: Blueprint) -> Pair:
    """No batch norm in the discriminator: the penalty needs each image's score to depend on that image alone."""
    return _generator(plan), _discriminator(plan, layers.Conv2D, layers.Dense, normalise=False)


def _generator(plan: Blueprint) -> keras.Model:
    latents, labels = keras.Input((plan.latent_size,), name="latents"), plan.labels()
    height, width = plan.size_at(plan.levels)
    channels = _channels(plan, plan.levels)
    x = layers.Dense(height * width * channels, use_bias=False, kernel_initializer=plan.normal())(latents)
    x = layers.Reshape((height, width, channels))(x)
    for level in reversed(range(plan.levels)):
        x = layers.Activation("relu")(plan.normalised(x, labels))
        x = layers.Conv2DTranspose(
            _channels(plan, level),
            4,
            2,
            padding="same",
            use_bias=level == 0,
            kernel_initializer=plan.normal(),
        )(x)
        x = plan.trim(x, level)
    return network([latents], labels, layers.Activation("tanh")(x), name="generator")


def _discriminator(plan: Blueprint, conv: type, dense: type, normalise: bool) -> keras.Model:
    x = images = keras.Input(plan.image_shape, name="images")
    for level in range(1, plan.levels + 1):
        normalised = normalise and level > 1
        x = conv(
            _channels(plan, level),
            4,
            2,
            padding="same",
            use_bias=not normalised,
            kernel_initializer=plan.normal(),
        )(x)
        x = layers.LeakyReLU(0.2)(batch_norm()(x) if normalised else x)
    features, labels = layers.Flatten()(x), plan.labels()
    logits = plan.with_projection(dense(1, kernel_initializer=plan.normal())(features), features, labels)
    return network([images], labels, logits, name="discriminator")


def _channels(plan: Blueprint, level: int) -> int:
    """The image's own at level 0, then `width`, doubling up to eight times that."""
    return plan.image_shape[2] if level == 0 else plan.width * min(2 ** (level - 1), 8)
