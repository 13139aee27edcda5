"""The residual pair of Miyato et al. (2018), which the conjugate-gradient paper trains."""

import keras
from keras import KerasTensor, layers, ops

from tfgan_restart.models.networks.blueprint import Blueprint, Pair, network
from tfgan_restart.models.networks.spectral_norm import SpectralConv2D, SpectralDense

# The gain of a convolution on a residual branch, against 1 elsewhere, as a variance.
_BRANCH = 2.0


def sngan_resnet(plan: Blueprint) -> Pair:
    return _generator(plan), _discriminator(plan)


def _generator(plan: Blueprint) -> keras.Model:
    def conv(x: KerasTensor, filters: int, size: int, scale: float = 1.0) -> KerasTensor:
        return layers.Conv2D(filters, size, padding="same", kernel_initializer=_glorot(plan, scale))(x)

    def double(x: KerasTensor, level: int) -> KerasTensor:
        return plan.trim(layers.UpSampling2D()(x), level)

    channels = 4 * plan.width
    height, width = plan.size_at(plan.levels)
    latents, labels = keras.Input((plan.latent_size,), name="latents"), plan.labels()
    x = layers.Dense(height * width * channels, kernel_initializer=_glorot(plan))(latents)
    x = layers.Reshape((height, width, channels))(x)
    for level in reversed(range(plan.levels)):
        branch = conv(double(_relu(plan.normalised(x, labels)), level), channels, 3, _BRANCH)
        branch = conv(_relu(plan.normalised(branch, labels)), channels, 3, _BRANCH)
        # A 1 x 1 convolution commutes with doubling, and costs a quarter when it comes first.
        x = layers.Add()([branch, double(conv(x, channels, 1), level)])
    x = conv(_relu(plan.normalised(x, labels)), plan.image_shape[2], 3)
    return network([latents], labels, layers.Activation("tanh")(x), name="generator")


def _discriminator(plan: Blueprint) -> keras.Model:
    def conv(x: KerasTensor, size: int, scale: float = 1.0) -> KerasTensor:
        return SpectralConv2D(2 * plan.width, size, padding="same", kernel_initializer=_glorot(plan, scale))(x)

    def halve(x: KerasTensor) -> KerasTensor:
        return layers.AveragePooling2D(2, padding="same")(x)

    x = images = keras.Input(plan.image_shape, name="images")
    for block in range(plan.levels + 1):
        branch = conv(x if block == 0 else _relu(x), 3, _BRANCH)
        branch = conv(_relu(branch), 3, _BRANCH)
        if block < plan.levels - 1:
            branch, x = halve(branch), conv(halve(x), 1)
        x = layers.Add()([branch, x])
    features, labels = ops.sum(_relu(x), axis=(1, 2)), plan.labels()
    logits = plan.with_projection(SpectralDense(1, kernel_initializer=_glorot(plan))(features), features, labels)
    return network([images], labels, logits, name="discriminator")


def _relu(x: KerasTensor) -> KerasTensor:
    return layers.Activation("relu")(x)


def _glorot(plan: Blueprint, scale: float = 1.0) -> keras.Initializer:
    return keras.initializers.VarianceScaling(scale, "fan_avg", "uniform", seed=plan.next_seed())
