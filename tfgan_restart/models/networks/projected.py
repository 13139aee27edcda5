"""The model for photos: a discriminator on frozen networks' features (Sauer et al., 2021), and on the pixels."""

import keras
from keras import KerasTensor, layers

from tfgan_restart.data.views import CROP_EVERY
from tfgan_restart.kernels.strips import ViewsIn
from tfgan_restart.models.model import Model
from tfgan_restart.models.networks.blueprint import Blueprint, network
from tfgan_restart.models.networks.detail import BASE, ForEachImage, with_detail
from tfgan_restart.models.networks.spectral_norm import SpectralConv2D
from tfgan_restart.pretrained.backbone import Backbone, map_shapes

_FEWEST_TO_HALVE = 7 * 7  # so that each head ends at about 4 x 4
_MODULATED_LEVELS = 2  # the finest, which get noise too
_HEAD_CHANNELS = 64
_DEEPER_LEVELS = 2  # the coarsest get a second convolution, which costs little there


def projected(blueprint: Blueprint) -> Model:
    return Model(_generator(blueprint), _heads(blueprint), Backbone(len(blueprint.views.crop_levels)))


def _generator(blueprint: Blueprint) -> keras.Model:
    """Doubles and then convolves at each level. Transposed convolutions leave grids that the features do not see."""
    (latents, labels), colours = blueprint.inputs(), blueprint.image_shape[2]
    x = blueprint.stem(latents, 8 * blueprint.width, blueprint.normal())
    for doublings, level in enumerate(reversed(range(blueprint.levels)), start=1):
        channels = max(8 * blueprint.width >> doublings, min(blueprint.width, 16))
        x = blueprint.normalised(x, labels)
        if level < _MODULATED_LEVELS:
            x = _with_noise(blueprint, _modulated(blueprint, x, latents), latents)
        x = layers.LeakyReLU(0.2)(x)
        if level == 1:  # smooth colour from a quarter of the size. Padded convolutions alone would draw a frame
            skip = layers.UpSampling2D(4, interpolation="bilinear")(_conv(blueprint, "rgb_skip", x, colours, 1))
        x = layers.UpSampling2D()(features := x)
        x = _conv(blueprint, "up", x, channels) if level else _conv(blueprint, "to_rgb", x, colours, bias=True)
        x = blueprint.trim(x, level)
        if level and doublings <= _DEEPER_LEVELS:
            x = _conv(blueprint, "conv", layers.LeakyReLU(0.2)(blueprint.normalised(x, labels)), channels)
    images = layers.Activation("tanh")(layers.Add()([x, blueprint.trim(skip, 0)]))
    if not blueprint.doublings:
        return network([latents], labels, images, name="generator")
    return with_detail(blueprint, network([latents], labels, [images, features], name=BASE), blueprint.views)


def _conv(
    blueprint: Blueprint, kind: str, x: KerasTensor, filters: int, side: int = 3, bias: bool = False
) -> KerasTensor:
    start, name = blueprint.normal(), blueprint.name(kind, x)
    return layers.Conv2D(filters, side, padding="same", use_bias=bias, kernel_initializer=start, name=name)(x)


def _modulated(blueprint: Blueprint, x: KerasTensor, latents: KerasTensor) -> KerasTensor:
    """Style modulation: the latents set each channel's gain. Otherwise a texture keeps its first colour."""
    style = layers.Dense(x.shape[-1], None, False, blueprint.normal(), name=blueprint.name("style", x))(latents)
    return layers.Multiply()([x, layers.Reshape((1, 1, -1))(layers.Rescaling(scale=1, offset=1)(style))])


def _with_noise(blueprint: Blueprint, x: KerasTensor, latents: KerasTensor) -> KerasTensor:
    """Noise injection, as in StyleGAN, but from a fixed mix of the latents, so that they alone decide the image."""
    spread = blueprint.normal(blueprint.latent_size**-0.5)
    noise = layers.Dense(_area(x), None, False, spread, trainable=False, name=blueprint.name("noise_mix", x))
    gains = layers.Dense(x.shape[-1], None, False, blueprint.normal(0.1), name=blueprint.name("noise_gain", x))
    return layers.Add()([x, gains(layers.Reshape((*x.shape[1:3], 1))(noise(latents)))])


def _heads(blueprint: Blueprint) -> keras.Model:
    """Maps the backbone's features and the images to a row of logits: some for each part of each, in each view."""
    views, labels = blueprint.views, blueprint.labels()
    strips = keras.Input((*views.strip_size, blueprint.image_shape[2]), name="images")
    inputs: list[KerasTensor] = []
    logits: list[KerasTensor] = []
    parts = ViewsIn(len(views.crop_levels))(strips) if views.doublings else [strips]
    for level, images in zip([0, *views.crop_levels], parts, strict=True):
        view, theirs = f"crop{views.size[0] << level}_" if level else "", labels
        if level and labels is not None:
            theirs = labels[::CROP_EVERY, ...]
        shapes = enumerate(map_shapes(*images.shape[1:3]))
        maps = {f"{view}map{n}": keras.Input(shape, name=f"{view}map_{n}") for n, shape in shapes}
        # The features alone let colours drift and leave fine stripes. Under spectral norm, only whitening shows those.
        pixels = _stage(blueprint, f"{view}pixels", images, _HEAD_CHANNELS // 2, whiten=True)
        heads = [_head(blueprint, head, x, theirs) for head, x in (maps | {f"{view}pixels": pixels}).items()]
        logits += [ForEachImage()(layers.Concatenate(axis=1)(heads), strips)] if level else heads
        inputs += maps.values()
    return network([*inputs, strips], labels, layers.Concatenate(axis=1)(logits), name="discriminator")


def _head(blueprint: Blueprint, head: str, x: KerasTensor, labels: KerasTensor | None) -> KerasTensor:
    """Logits for one map. It has no batch norm, which would hide how a whole batch differs from the real images."""
    if _area(x) < _FEWEST_TO_HALVE:
        x = _stage(blueprint, head, x, _HEAD_CHANNELS, side=3, stride=1)
    while (area := _area(x)) >= _FEWEST_TO_HALVE:
        x = _stage(blueprint, head, x, _HEAD_CHANNELS // (4 if area > 48**2 else 2 if area > 24**2 else 1))
    logits = SpectralConv2D(1, 1, kernel_initializer=blueprint.normal(0.05), name=blueprint.name(f"{head}_logits"))(x)
    return blueprint.with_projection(layers.Reshape((-1, 1))(logits), x, labels, f"{head}_class_projection")


def _stage(
    blueprint: Blueprint, head: str, x: KerasTensor, channels: int, side: int = 4, stride: int = 2, whiten: bool = False
) -> KerasTensor:
    start, name = blueprint.normal(), blueprint.name(head, x)
    conv = SpectralConv2D(channels, side, stride, whiten=whiten, kernel_initializer=start, name=name)
    return layers.LeakyReLU(0.2)(conv(x))


def _area(x: KerasTensor) -> int:
    return x.shape[1] * x.shape[2]
