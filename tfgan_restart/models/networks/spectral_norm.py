"""Layers whose kernel is divided by its largest singular value (Miyato et al., 2018).

Keras's own `SpectralNormalization` overwrites the kernel instead, so no gradient flows through the norm.
"""

from typing import Any

import keras
import tensorflow as tf

from tfgan_restart.models.networks.whitening import whitening


class _SpectralLayer(keras.layers.Layer):
    def __init__(
        self, units: int, use_bias: bool = True, kernel_initializer: Any = "glorot_uniform", **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.use_bias = use_bias
        self.kernel_initializer = keras.initializers.get(kernel_initializer)

    def _add_weights(self, *leading_shape: int) -> None:
        # The norm is taken in float32 whatever the layer computes in.
        self.kernel = self.add_weight(
            (*leading_shape, self.units), self.kernel_initializer, autocast=False, name="kernel"
        )
        if self.use_bias:
            self.bias = self.add_weight((self.units,), "zeros", name="bias")
        # The kernel is random, so any fixed start serves the power iteration as well as a random one.
        self.u = self.add_weight((1, self.units), "ones", trainable=False, autocast=False, name="u")

    def normalised_kernel(self, training: bool | None = False) -> tf.Tensor:
        """`W / sigma(W)` after one round of power iteration, which is kept only when training."""
        kernel = tf.convert_to_tensor(self.kernel)
        matrix = tf.reshape(kernel, (-1, self.units))
        v = tf.stop_gradient(tf.math.l2_normalize(tf.matmul(self.u, matrix, transpose_b=True)))
        v_matrix = tf.matmul(v, matrix)
        u = tf.stop_gradient(tf.math.l2_normalize(v_matrix))
        if training:
            self.u.assign(u)
        sigma = tf.reduce_sum(v_matrix * u)
        return tf.cast(kernel * tf.math.reciprocal_no_nan(sigma), self.compute_dtype)

    def _add_bias(self, outputs: tf.Tensor) -> tf.Tensor:
        # Keras casts weights in real calls, but not while it infers shapes.
        return tf.nn.bias_add(outputs, tf.cast(self.bias, outputs.dtype)) if self.use_bias else outputs

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "units": self.units,
            "use_bias": self.use_bias,
            "kernel_initializer": keras.initializers.serialize(self.kernel_initializer),
        }


@keras.saving.register_keras_serializable("tfgan_restart")
class SpectralDense(_SpectralLayer):
    def build(self, input_shape: tuple[int, ...]) -> None:
        self._add_weights(input_shape[-1])

    def call(self, inputs: tf.Tensor, training: bool | None = False) -> tf.Tensor:
        return self._add_bias(tf.matmul(inputs, self.normalised_kernel(training)))

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return (*input_shape[:-1], self.units)


@keras.saving.register_keras_serializable("tfgan_restart")
class SpectralConv2D(_SpectralLayer):
    """A convolution with `units` filters, normalised as a matrix with one column for each filter.

    With `whiten`, the inputs are images, and the filters apply to their whitened patches.
    """

    def __init__(
        self, units: int, kernel_size: int, strides: int = 1, padding: str = "same", whiten: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(units, **kwargs)
        self.kernel_size = kernel_size
        self.strides = strides
        self.padding = padding
        self.whiten = whiten

    def build(self, input_shape: tuple[int, ...]) -> None:
        self._add_weights(self.kernel_size, self.kernel_size, input_shape[-1])

    def call(self, inputs: tf.Tensor, training: bool | None = False) -> tf.Tensor:
        kernel = self.normalised_kernel(training)
        if self.whiten:  # in the kernel, where it costs nothing
            columns = tf.cast(tf.reshape(kernel, (-1, self.units)), tf.float32)
            columns = tf.matmul(whitening(self.kernel_size, kernel.shape[2]), columns)
            kernel = tf.cast(tf.reshape(columns, kernel.shape), kernel.dtype)
        return self._add_bias(self.convolution_op(inputs, kernel))

    def compute_output_shape(self, input_shape: tuple[Any, ...]) -> tuple[Any, ...]:
        lost = 0 if self.padding == "same" else self.kernel_size - 1
        return input_shape[0], *(side and -((lost - side) // self.strides) for side in input_shape[1:3]), self.units

    def convolution_op(self, inputs: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
        return tf.nn.conv2d(inputs, kernel, self.strides, self.padding.upper())

    def get_config(self) -> dict[str, Any]:
        own = {"kernel_size": self.kernel_size, "strides": self.strides, "padding": self.padding, "whiten": self.whiten}
        return super().get_config() | own


def is_spectral_alone(network: keras.Model) -> bool:
    """Whether its only weights are under spectral norm, or a class's vector, as in our discriminators of that kind."""
    weighted = [layer for layer in network.layers if layer.weights and not isinstance(layer, keras.layers.Embedding)]
    return bool(weighted) and all(isinstance(layer, _SpectralLayer) for layer in weighted)
