"""The views in a batch of strips (see `Views`). Plain indexing would give the same, at 4% of a step's time."""

from typing import Any

import keras
import tensorflow as tf

from tfgan_restart.data.views import CROP_EVERY


def views_in(strips: tf.Tensor, crops: int) -> list[tf.Tensor]:
    """From strips with this many crops each: the whole views, and then the crops that are judged."""
    if not crops:
        return [strips]
    _, total, width, channels = strips.shape
    height, rows = total // (1 + 2 * crops), tf.reshape(strips, (-1, total, width * channels))
    # Under XLA, `tf.slice` has no second gradient, which a penalty needs.
    twice, *bands = tf.split(rows, [height] + [2 * height] * crops, axis=1)
    judged = tf.range(0, strips.shape[0] or tf.shape(strips)[0], CROP_EVERY)
    return [
        tf.reshape(tf.split(twice, 2, axis=2)[0], (-1, height, width // 2, channels)),
        *(tf.reshape(tf.gather(band, judged), (-1, 2 * height, width, channels)) for band in bands),
    ]


@keras.saving.register_keras_serializable("tfgan_restart")
class ViewsIn(keras.Layer):
    def __init__(self, crops: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.crops = crops

    def call(self, strips: tf.Tensor) -> list[tf.Tensor]:
        return views_in(strips, self.crops)
