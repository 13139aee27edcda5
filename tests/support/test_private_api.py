"""These fail when an upgrade of Keras or TensorFlow changes a private part that we use."""

import ast

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers
from tensorflow.python.eager import context

from tests.helpers import ROOT
from tfgan_restart.support import private_api


def test_layers_and_their_connections():
    inputs, shared, inner = keras.Input((2,)), layers.Dense(2), keras.Sequential([layers.Dense(2)])
    keras.Model(inputs, inner(shared(shared(inputs))))
    assert inner.layers[0] in private_api.all_layers(keras.Sequential([inner]))
    assert (private_api.is_used_once(inner), private_api.is_used_once(shared)) == (True, False)
    assert private_api.consumers(shared) == [shared, inner]


def test_an_optimizers_schedule_and_moments():
    weights, schedule = [keras.Variable(1.0), keras.Variable(1.0)], keras.optimizers.schedules.CosineDecay(1.0, 9)
    adam = keras.optimizers.Adam(schedule, beta_1=0.5, beta_2=0.75)
    adam.apply([tf.constant(1.0), tf.constant(4.0)], weights)
    assert private_api.schedule_of(adam) is schedule
    assert [float(moment) for moment in private_api.adam_moments(adam, weights[1])] == [2, 4]


def test_a_joint_optimizer_sees_all_gradients_after_clipping():
    class Watching(private_api.JointOptimizer):
        def update_all(self, grads, variables, rate):
            seen.append(([float(g) for g in grads], [self.index_of(v) for v in variables], float(rate)))

    seen, weights, optimizer = [], [keras.Variable(0.0), keras.Variable(0.0)], Watching(0.5, global_clipnorm=1.0)
    optimizer.apply([tf.constant(3.0), tf.constant(4.0)], weights)
    assert seen == [(pytest.approx([0.6, 0.8]), [0, 1], 0.5)]
    assert list(map(id, optimizer.optimized_variables())) == list(map(id, weights))


def test_a_saved_models_graphs(tmp_path):
    (module := tf.Module()).f = tf.function(tf.sinh, input_signature=[tf.TensorSpec(())], autograph=False)
    tf.saved_model.save(module, tmp_path)
    [graph] = private_api.meta_graphs((tmp_path / "saved_model.pb").read_bytes())
    assert np.any([node.op == "Sinh" for function in graph.graph_def.library.function for node in function.node_def])


def test_a_gradient_is_added_up_two_terms_at_a_time():
    def sums():
        @tf.function(autograph=False)
        def gradient(x):
            with tf.GradientTape() as tape:
                tape.watch(x)
                y = [tf.sin(x), tf.exp(x), tf.tanh(x)]
            return tf.reduce_max(tape.gradient(y, x))

        with context.collect_graphs() as graphs:
            assert gradient(tf.zeros(2**24)) == 3
        nodes = [node for graph in graphs for node in graph.node]
        return {(node.op, len(node.input)) for node in nodes if node.op in ("AddN", "AssignAdd")}

    with private_api.sums_in_a_fixed_order():
        assert sums() == {("AddN", 2)}
    assert sums() != {("AddN", 2)}


def test_no_other_module_uses_a_private_attribute_that_the_package_does_not_define():
    files = set((ROOT / "tfgan_restart").rglob("*.py")) - {ROOT / "tfgan_restart/support/private_api.py"}
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_bytes()))]
    attributes = [node for node in nodes if isinstance(node, ast.Attribute) and node.attr[0] == "_" != node.attr[1]]
    defined = {node.attr for node in attributes if isinstance(node.ctx, ast.Store)}
    defined |= {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    defined |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    assert {node.attr for node in attributes} - defined == {"_replace", "_Hash"}  # a named tuple's, and a type's name
