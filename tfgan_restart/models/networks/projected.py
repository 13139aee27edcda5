"""A discriminator that judges frozen networks' features, after Sauer et al. (2021), and the pixels beside them."""

import keras
from keras import KerasTensor, layers

from tfgan_restart.models.networks.blueprint import EXTRA, Blueprint, Pair, network
from tfgan_restart.models.networks.spectral_norm import SpectralConv2D
from tfgan_restart.pretrained.backbone import map_shapes

_FEWEST_TO_HALVE = 7 * 7  # so that each head ends at about 4 x 4
_TINTED_LEVELS = 2  # the finest, which get grain too
_HEAD_CHANNELS = 64
_DEEPER_LEVELS = 2  # the coarsest get a second convolution, which costs little there


def projected(plan: Blueprint) -> Pair:
    return _generator(plan), _heads(plan)


def _generator(plan: Blueprint) -> keras.Model:
    """It doubles and then convolves, since transposed convolutions leave grids that the features do not see."""
    latents, labels = keras.Input((plan.latent_size,), name="latents"), plan.labels()
    height, width = plan.size_at(plan.levels)
    x = layers.Dense(height * width * 8 * plan.width, use_bias=False, kernel_initializer=plan.normal())(latents)
    x = layers.Reshape((height, width, 8 * plan.width))(x)
    for doublings, level in enumerate(reversed(range(plan.levels)), start=1):
        channels = max(8 * plan.width >> doublings, min(plan.width, 16)) if level else plan.image_shape[2]
        x = plan.normalised(x, labels)
        if level < _TINTED_LEVELS:
            x = _with_grain(plan, _tinted(plan, x, latents, level), latents, level)
        x = layers.LeakyReLU(0.2)(x)
        if level == 1:
            wash = _wash(plan, x)
        x = layers.UpSampling2D()(x)
        x = layers.Conv2D(channels, 3, padding="same", use_bias=level == 0, kernel_initializer=plan.normal())(x)
        x = plan.trim(x, level)
        if level and doublings <= _DEEPER_LEVELS:
            x = layers.LeakyReLU(0.2)(plan.normalised(x, labels))
            x = layers.Conv2D(channels, 3, padding="same", use_bias=False, kernel_initializer=plan.normal())(x)
    return network([latents], labels, layers.Activation("tanh")(layers.Add()([x, wash])), name="generator")


def _tinted(plan: Blueprint, x: KerasTensor, latents: KerasTensor, level: int) -> KerasTensor:
    """The latents set each channel's gain. Otherwise a texture keeps the one colour that it was first drawn in."""
    changes = layers.Dense(x.shape[-1], use_bias=False, kernel_initializer=plan.normal(), name=f"{EXTRA}tint_{level}")
    gains = layers.Rescaling(scale=1, offset=1)(changes(latents))
    return layers.Multiply()([x, layers.Reshape((1, 1, -1))(gains)])


def _with_grain(plan: Blueprint, x: KerasTensor, latents: KerasTensor, level: int) -> KerasTensor:
    """Noise for each place, as in StyleGAN, but a fixed mix of the latents, so that they alone decide the image."""
    spread = plan.normal(plan.latent_size**-0.5)
    noise = layers.Dense(
        _area(x), use_bias=False, kernel_initializer=spread, trainable=False, name=f"{EXTRA}noise_{level}"
    )
    gains = layers.Dense(x.shape[-1], use_bias=False, kernel_initializer=plan.normal(0.1), name=f"{EXTRA}grain_{level}")
    return layers.Add()([x, gains(layers.Reshape((*x.shape[1:3], 1))(noise(latents)))])


def _wash(plan: Blueprint, x: KerasTensor) -> KerasTensor:
    """Smooth colour from a quarter of the size. The padded convolutions would draw a frame around it."""
    colours = layers.Conv2D(
        plan.image_shape[2], 1, use_bias=False, kernel_initializer=plan.normal(), name=f"{EXTRA}wash"
    )(x)
    return plan.trim(layers.UpSampling2D(4, interpolation="bilinear")(colours), 0)


def _heads(plan: Blueprint) -> keras.Model:
    """From the frozen networks' maps and the images, to a row of logits: some for each part of each."""
    maps = [keras.Input(shape, name=f"map_{number}") for number, shape in enumerate(map_shapes(*plan.image_shape[:2]))]
    images, labels = keras.Input(plan.image_shape, name="images"), plan.labels()
    # The features alone let colours drift and leave fine stripes. Under spectral norm, only whitening shows those.
    detail = SpectralConv2D(_HEAD_CHANNELS // 2, 4, 2, whiten=True, kernel_initializer=plan.normal())(images)
    logits = [_head(plan, x, labels) for x in [*maps, layers.LeakyReLU(0.2)(detail)]]
    return network([*maps, images], labels, layers.Concatenate(axis=1)(logits), name="discriminator")


def _head(plan: Blueprint, x: KerasTensor, labels: KerasTensor | None) -> KerasTensor:
    """Spectral norm and no batch norm, which would hide how a whole batch differs from the real images."""

    def stage(x: KerasTensor, channels: int, side: int, stride: int) -> KerasTensor:
        return layers.LeakyReLU(0.2)(SpectralConv2D(channels, side, stride, kernel_initializer=plan.normal())(x))

    if _area(x) < _FEWEST_TO_HALVE:
        x = stage(x, _HEAD_CHANNELS, 3, 1)
    while (area := _area(x)) >= _FEWEST_TO_HALVE:
        x = stage(x, _HEAD_CHANNELS // (4 if area > 48**2 else 2 if area > 24**2 else 1), 4, 2)
    logits = layers.Reshape((-1, 1))(SpectralConv2D(1, 1, kernel_initializer=plan.normal(0.05))(x))
    return plan.with_projection(logits, x, labels)


def _area(x: KerasTensor) -> int:
    return x.shape[1] * x.shape[2]
