"""Every use of a private part of Keras or TensorFlow. Its tests fail when an upgrade changes one."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from typing import Any

import keras
import tensorflow as tf
from tensorflow.python.eager.context import FunctionCallOptions, context
from tensorflow.python.ops import gen_math_ops


def all_layers(layer: keras.Layer) -> list[keras.Layer]:
    """The layer and all those within it, at any depth."""
    return layer._flatten_layers()


def is_used_once(layer: keras.Layer) -> bool:
    return len(layer._inbound_nodes) == 1


def consumers(layer: keras.Layer) -> list[keras.Operation]:
    """The layers and operations that take its output."""
    return [node.operation for node in layer._outbound_nodes]


def schedule_of(optimizer: keras.Optimizer) -> Any:
    """The schedule itself, where `learning_rate` gives only its present value."""
    return optimizer._learning_rate


def adam_moments(adam: keras.optimizers.Adam, variable: Any) -> tuple[keras.Variable, keras.Variable]:
    index = adam._get_variable_index(variable)
    return adam._momentums[index], adam._velocities[index]


def meta_graphs(saved_model: bytes) -> Any:
    """The graphs in the bytes of a `saved_model.pb`, read without running any."""
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    return SavedModel.FromString(saved_model).meta_graphs


@contextmanager
def sums_in_a_fixed_order() -> Iterator[None]:
    """Graphs that are traced and called within this block round alike every time, however their threads interleave.

    The kernel for several terms begins with whichever buffer is free by then, so it gets only two at a time. Grappler's
    arithmetic optimizer would join those again, and its memory optimizer would take the terms as they arrive.
    """
    options, add_n = context().function_call_options, gen_math_ops.add_n
    config = tf.compat.v1.ConfigProto.FromString(options.config_proto_serialized)
    rewrites = config.graph_options.rewrite_options
    rewrites.arithmetic_optimization, rewrites.memory_optimization = rewrites.OFF, rewrites.NO_MEM_OPT
    context().function_call_options = FunctionCallOptions(options.executor_type, config)
    gen_math_ops.add_n = lambda inputs, name=None: reduce(lambda total, term: add_n([total, term], name), inputs)
    try:
        yield
    finally:
        context().function_call_options, gen_math_ops.add_n = options, add_n


class JointOptimizer(keras.optimizers.Optimizer):
    """An optimizer that updates all variables at once, where the public `update_step` sees one at a time."""

    def update_all(self, grads: list[Any], variables: list[keras.Variable], rate: Any) -> None:
        """Gets the gradients after clipping, accumulation, loss unscaling and the sum over replicas."""
        raise NotImplementedError

    def index_of(self, variable: keras.Variable) -> int:
        return self._get_variable_index(variable)

    def optimized_variables(self) -> list[keras.Variable]:
        return self._trainable_variables

    def _backend_update_step(self, grads: list[Any], variables: list[keras.Variable], rate: Any) -> None:
        if keras.backend.backend() == "tensorflow":
            grads = [g for g, _ in self._all_reduce_sum_gradients(list(zip(grads, variables, strict=True)))]
        self.update_all(grads, variables, rate)
