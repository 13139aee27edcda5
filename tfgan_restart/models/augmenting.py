"""Differentiable augmentation (Zhao et al., 2020): random changes to every image that the discriminator sees.

Real and generated images get the same kinds of change, so the generator does not learn to make them.
"""

from collections.abc import Callable

import tensorflow as tf

from tfgan_restart.models.catalog import AUGMENTATIONS, augmentations_in

Uniform = Callable[[], tf.Tensor]  # a fresh draw from [0, 1) for each image

_FLIPPED = 0.3
_GAIN = 0.01  # a lead that stays 0.1 above its target takes the share from 0 to 1 in 1,000 steps


def augment(images: tf.Tensor, names: str, uniform: Uniform, share: tf.Tensor | None = None) -> tf.Tensor:
    """`images` is `[N, H, W, C]`, in [-1, 1]. Each kind of change reaches `share` of them, or else all."""
    for name in augmentations_in(names):
        changed = AUGMENTATIONS.load(name)(images, uniform)
        images = changed if share is None else _either(uniform() < share, changed, images)
    return images


def premultiplied(images: tf.Tensor) -> tf.Tensor:
    """RGBA with each colour weighted by its alpha, now from 0 to 1. Hidden colours then count for nothing."""
    alpha = (images[..., 3:] + 1) / 2
    return tf.concat([alpha * images[..., :3], alpha], axis=3)


def over_white(images: tf.Tensor) -> tf.Tensor:
    """From premultiplied RGBA."""
    return images[..., :3] + 1 - images[..., 3:]


def next_share(share: tf.Tensor, lead: tf.Tensor, target: float) -> tf.Tensor:
    """More augmentation while the discriminator leads by more than `target`, and less while it does not."""
    return tf.clip_by_value(share + _GAIN * (lead - target), 0, 1)


def flip(images: tf.Tensor, uniform: Uniform) -> tf.Tensor:
    """Flips under half of the images. At a half, the generator could not tell which way round they were."""
    return _either(uniform() < _FLIPPED, tf.reverse(images, [2]), images)


def color(images: tf.Tensor, uniform: Uniform) -> tf.Tensor:
    """Brightness moves by up to 0.5, saturation is scaled by 0 to 2, and contrast by 0.5 to 1.5."""
    if images.shape[3] == 4:
        return tf.concat([color(images[..., :3], uniform), images[..., 3:]], axis=3)
    brightness, saturation, contrast = (uniform()[:, None, None, None] for _ in range(3))
    channels = images.shape[3]
    # As a matrix product, since broadcasting over three channels is several times slower on a CPU.
    to_grey = tf.fill((channels, channels), 1 / channels)
    mix = (0.5 + contrast) * (to_grey + 2 * saturation * (tf.eye(channels) - to_grey))
    pixels = tf.reshape(images, (-1, images.shape[1] * images.shape[2], channels)) @ mix[:, 0]
    offset = (0.5 - contrast) * tf.reduce_mean(images, (1, 2, 3), keepdims=True) + brightness - 0.5
    return tf.reshape(pixels, (-1, *images.shape[1:])) + offset


def translation(images: tf.Tensor, uniform: Uniform) -> tf.Tensor:
    """Shifts by up to an eighth of each side, and fills with grey."""
    return _shifted(images, uniform, "CONSTANT")


def jitter(images: tf.Tensor, uniform: Uniform) -> tf.Tensor:
    """The same shift, filled with a mirror image. Beside a grey bar, a line along the edge would go unseen."""
    return _shifted(images, uniform, "REFLECT")


def _shifted(images: tf.Tensor, uniform: Uniform, fill: str) -> tf.Tensor:
    _, height, width, channels = images.shape
    down, across = (int(side / 8 + 0.5) for side in (height, width))
    padded = tf.pad(images, [(0, 0), (down, down), (across, across), (0, 0)], fill)
    rows = _whole(uniform, 2 * down + 1)[:, None] + tf.range(height)
    rows += tf.range(tf.shape(images)[0])[:, None] * padded.shape[1]
    columns = _whole(uniform, 2 * across + 1)[:, None] + tf.range(width)
    return tf.gather(tf.reshape(padded, (-1, channels)), rows[:, :, None] * padded.shape[2] + columns[:, None, :])


def cutout(images: tf.Tensor, uniform: Uniform) -> tf.Tensor:
    """Greys out a box of half of each side, which can hang over the edge."""

    def covered(side: int) -> tf.Tensor:
        length = side // 2
        from_start = tf.range(side) - (_whole(uniform, side + 1 - length % 2)[:, None] - length // 2)
        return tf.cast((from_start >= 0) & (from_start < length), images.dtype)

    _, height, width, channels = images.shape
    box = covered(height)[:, :, None] * tf.repeat(covered(width), channels, axis=1)[:, None, :]
    return images * tf.reshape(1 - box, (-1, height, width, channels))


def mirror(images: tf.Tensor, uniform: Uniform) -> tf.Tensor:
    """Flips half of the images. It is for real ones alone: the generator should learn both ways round."""
    return _either(uniform() < 0.5, tf.reverse(images, [2]), images)


def _either(chosen: tf.Tensor, first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    return tf.compat.v1.where(chosen, first, second)  # picks whole images, which is faster than broadcasting


def _whole(uniform: Uniform, count: int) -> tf.Tensor:
    return tf.cast(uniform() * count, tf.int32)
