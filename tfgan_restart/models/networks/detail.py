"""The detail stage, which doubles a small generator's images, and learns on crops that cost the same at any size.

It has no normalisation and nothing that depends on the place, so a crop of its input gives that crop of its output.
"""

import math
from collections.abc import Callable

import keras
import tensorflow as tf
from keras import KerasTensor, layers, ops

from tfgan_restart.data.views import CROP_EVERY, Views
from tfgan_restart.models.inputs import Inputs, inputs_for
from tfgan_restart.models.networks.blueprint import Blueprint, network

BASE = "base_generator"
_STAGE = "detail_stage_"
_CHANNELS = 1.5, 1, 0.5  # times the width: before the first doubling, after it, and from then on
_RESIDUAL_BLOCKS = 2
_OUTPUT_GAIN = 0.25
_NOISE_PERIODS = 31, 37  # the product of two such tiles does not repeat within 1,024 px
_COLOUR_BLOCK = 8


def with_detail(blueprint: Blueprint, base: keras.Model, views: Views) -> keras.Model:
    """A generator of the full size. `base` gives small images, and its last feature map at half of their size."""
    latents, labels = blueprint.inputs()
    images, features = base(inputs_for(base, [latents], labels))
    x = _beside(images, features)
    spread = blueprint.latent_size**-0.5
    tiles = [
        layers.Reshape((side, side, 1))(
            layers.Dense(
                side**2, None, False, blueprint.normal(spread), trainable=False, name=blueprint.name("detail_noise")
            )(latents)
        )
        for side in _NOISE_PERIODS
    ]
    for level in range(1, views.doublings + 1):
        size = views.size[0] << level, views.size[1] << level
        noise = layers.Multiply()([_tiled(tile, size) for tile in tiles])
        x, images = _stage(blueprint, level, size, x.shape[3])([x, images, noise])
    return network([latents], labels, layers.Activation("hard_tanh")(_cut(images, views.image_size)), name="generator")


def _beside(images: KerasTensor, features: KerasTensor) -> KerasTensor:
    return layers.Concatenate()([images, _cut(layers.UpSampling2D()(features), images.shape[1:3])])


def _tiled(tile: KerasTensor, size: tuple[int, int]) -> KerasTensor:
    return _cut(ops.tile(tile, [1, *(math.ceil(side / tile.shape[1]) for side in size), 1]), size)


def _cut(x: KerasTensor, size: tuple[int, int]) -> KerasTensor:
    return x if x.shape[1:3] == size else layers.Cropping2D(((0, x.shape[1] - size[0]), (0, x.shape[2] - size[1])))(x)


def _stage(blueprint: Blueprint, level: int, size: tuple[int, int], inputs: int) -> keras.Model:
    """From features, images and noise of any size, to features and images of twice that size."""
    resolution, colours = f"{size[0]}x{size[1]}", blueprint.image_shape[2]
    before, after = (math.ceil(blueprint.width * _CHANNELS[min(n, 2)]) for n in (level - 1, level))

    def conv(kind: str, x: KerasTensor, filters: int, gain: float = 2.0) -> KerasTensor:
        start = keras.initializers.VarianceScaling(gain, seed=blueprint.next_seed()) if gain else "zeros"
        name = blueprint.name(f"detail_{kind}_{resolution}")
        return layers.Conv2D(filters, 3, padding="same", kernel_initializer=start, name=name)(x)

    x, images, noise = given = [keras.Input((None, None, channels)) for channels in (inputs, colours, 1)]
    if level == 1:
        x = conv("from_base", x, before, gain=1.0)
        for _ in range(_RESIDUAL_BLOCKS):
            x = layers.Add()([x, conv("residual", layers.LeakyReLU(0.2)(x), before, gain=0.5)])
    gains = layers.Dense(
        after, None, False, blueprint.normal(0.1), name=blueprint.name(f"detail_noise_gain_{resolution}")
    )
    x = layers.LeakyReLU(0.2)(layers.Add()([conv("up", layers.UpSampling2D()(x), after), gains(noise)]))
    if level == 1:
        x = layers.LeakyReLU(0.2)(conv("conv", x, after))
    change = layers.Rescaling(_OUTPUT_GAIN)(conv("to_rgb", x, colours, gain=0))
    larger = layers.Add()([layers.UpSampling2D(interpolation="bilinear")(images), change])
    return keras.Model(given, [x, larger], name=f"{_STAGE}{resolution}")


def stages_of(generator: keras.Model) -> list[keras.Model]:
    """One for each doubling, in order. Empty for a generator that has no detail stage."""
    return [layer for layer in generator.layers if layer.name.startswith(_STAGE)]


def base_of(generator: keras.Model) -> keras.Model:
    return generator.get_layer(BASE) if stages_of(generator) else generator


def generated_views(
    generator: keras.Model,
    views: Views,
    inputs: Inputs,
    uniform: Callable[[], tf.Tensor],
    normal: Callable[[int, int], tf.Tensor],
) -> tuple[list[tf.Tensor], tf.Tensor]:
    """Generated images as `views_in` gives them, and how far each one's crops moved from its colours."""
    whole, features = inputs.through(base_of(generator), training=True)
    (height, width), colours = views.size, whole.shape[3]
    doubled = tf.repeat(tf.repeat(features[::CROP_EVERY], 2, 1), 2, 2)[:, :height, :width]
    # The base learns from the whole image alone. Crops would draw a young one towards texture, and away from shapes.
    x = tf.stop_gradient(tf.concat([whole[::CROP_EVERY], doubled], axis=3))
    stages, found, drift, done = stages_of(generator), [whole], 0.0, 0
    for level in views.crop_levels:
        size = [math.ceil(side / 2 ** (level - done)) for side in views.crop_size]
        if done:
            top, left = ((full - side) // 2 for full, side in zip(views.crop_size, size, strict=True))
            x, images = (part[:, top : top + size[0], left : left + size[1]] for part in (x, found[-1]))
        else:
            x = _random_crop(x, size, lambda: uniform()[::CROP_EVERY])
            images = x[..., :colours]
        source = tf.stop_gradient(images)
        for stage in stages[done:level]:
            shape = (2 * x.shape[1], 2 * x.shape[2], 1)
            first, second = tf.split(normal(2 * math.prod(shape), CROP_EVERY), 2, axis=1)
            noise = tf.reshape(first * second, (-1, *shape))  # as peaked as the product of tiles that sampling gives
            x, images = stage([x, images, noise], training=True)
        blocks = [_block_means(images, _COLOUR_BLOCK), _block_means(source, _COLOUR_BLOCK >> (level - done))]
        drift += tf.reduce_mean(tf.abs(blocks[0] - blocks[1]), axis=(1, 2, 3))
        found.append(images[:, : 2 * height, : 2 * width])
        done = level
    return [tf.cast(view, tf.float32) for view in found], for_each_image(drift, whole)


def as_strips(whole: tf.Tensor, *crops: tf.Tensor) -> tf.Tensor:
    """The reverse of `views_in`."""
    if not crops:
        return whole
    return tf.concat([tf.concat([whole, whole], axis=2), *(for_each_image(crop, whole) for crop in crops)], axis=1)


def for_each_image(of_crops: tf.Tensor, images: tf.Tensor) -> tf.Tensor:
    """A row for each image, from the row of the crop that stands for it."""
    rows = tf.reshape(tf.stack([of_crops] * CROP_EVERY, axis=1), (-1, *of_crops.shape[1:]))
    return rows[: images.shape[0] or tf.shape(images)[0]]


@keras.saving.register_keras_serializable("tfgan_restart")
class ForEachImage(keras.Layer):
    def call(self, of_crops: tf.Tensor, images: tf.Tensor) -> tf.Tensor:
        return for_each_image(of_crops, images)

    def compute_output_shape(self, of_crops_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return of_crops_shape


def _random_crop(x: tf.Tensor, size: list[int], uniform: Callable[[], tf.Tensor]) -> tf.Tensor:
    for axis, side in enumerate(size, start=1):
        starts = tf.cast(uniform() * (x.shape[axis] - side + 1), tf.int32)
        x = tf.gather(x, starts[:, None] + tf.range(side), axis=axis, batch_dims=1)
    return x


def _block_means(images: tf.Tensor, side: int) -> tf.Tensor:
    return tf.nn.avg_pool2d(tf.cast(images, tf.float32), side, side, "VALID")
