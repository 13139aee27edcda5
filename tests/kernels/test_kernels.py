import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers import built_in
from tfgan_restart import GAN
from tfgan_restart.kernels import strided, winograd
from tfgan_restart.kernels.frozen_ops import max_pool
from tfgan_restart.kernels.fused_layers import fused
from tfgan_restart.kernels.strips import views_in
from tfgan_restart.models.cloning import copy_of
from tfgan_restart.models.losses import gradient_penalty


def assert_near(ours, plain, tolerance=2e-5):
    for a, b in zip(ours, plain, strict=True):
        assert a.shape == b.shape
        assert np.linalg.norm(a - b) <= tolerance * np.linalg.norm(b) + 1e-6


def with_two_gradients(function, *inputs):
    with tf.GradientTape() as outer:
        outer.watch(inputs)
        with tf.GradientTape() as inner:
            inner.watch(inputs)
            output = function(*inputs)
            loss = tf.reduce_sum(output**2)
        first = inner.gradient(loss, inputs)
        norm = tf.reduce_sum(first[0] ** 2)
    return output, *first, *outer.gradient(norm, inputs)


@pytest.mark.parametrize("size", [(8, 8), (16, 24), (7, 7), (14, 5)])
def test_winograd_equals_the_plain_convolutions(size):
    images, features, kernel = (
        tf.random.stateless_normal(shape, (0, 1)) for shape in [(2, *size, 3), (2, *size, 5), (4, 4, 3, 5)]
    )
    assert_near(
        with_two_gradients(winograd.convolve, images, kernel),
        with_two_gradients(lambda x, k: tf.nn.conv2d(x, k, 2, "SAME"), images, kernel),
    )
    assert_near(
        with_two_gradients(winograd.convolve, images, kernel[1:, 1:]),
        with_two_gradients(lambda x, k: tf.nn.conv2d(x, k, 1, "SAME"), images, kernel[1:, 1:]),
    )
    doubled = (2, 2 * size[0], 2 * size[1], 3)
    assert_near(
        with_two_gradients(winograd.convolve_transposed, features, kernel),
        with_two_gradients(lambda x, k: tf.nn.conv2d_transpose(x, k, doubled, 2), features, kernel),
    )


@settings(max_examples=15)
@given(shape=st.tuples(*map(st.integers, [1] * 5, [3, 13, 13, 70, 9], strict=False)))
def test_every_form_of_the_convolutions_fits_any_shape(shape):
    count, height, width, channels, filters = shape
    shapes = [(count, height, width, channels), (count, height, width, filters), (4, 4, channels, filters)]
    images, features, kernel = (tf.random.stateless_normal(sizes, (0, 1)) for sizes in shapes)
    even, doubled = tf.repeat(tf.repeat(images, 2, 1), 2, 2), (2 * height, 2 * width)
    halved, spread = tf.nn.conv2d(even, kernel, 2, "SAME"), tf.nn.conv2d_transpose(features, kernel, even.shape, 2)
    assert_near([form.convolve(even, kernel) for form in (winograd, strided)], [halved] * 2)
    assert_near(
        [winograd.convolve_transposed(features, kernel), strided.convolve_transposed(features, kernel, doubled)],
        [spread] * 2,
    )
    assert_near([winograd.convolve(images, kernel[1:, 1:])], [tf.nn.conv2d(images, kernel[1:, 1:], 1, "SAME")])
    by_tensorflow = tf.compat.v1.nn.conv2d_backprop_filter(even, kernel.shape, features, (1, 2, 2, 1), "SAME")
    assert_near([strided.filter_gradient(even, features)], [by_tensorflow])


def test_the_pool_equals_the_stock_one_to_the_second_gradient_and_compiles_in_bfloat16():
    images = tf.cast(tf.cast(tf.random.stateless_normal((2, 5, 7, 3), (0, 1)), tf.bfloat16), tf.float32)
    stock = with_two_gradients(lambda x: tf.nn.max_pool2d(x, 3, 2, "VALID"), images)
    assert_near(with_two_gradients(max_pool, images), stock)
    compiled = tf.function(lambda x: with_two_gradients(max_pool, x), jit_compile=True, autograph=False)
    assert_near([tf.cast(x, tf.float32) for x in compiled(tf.cast(images, tf.bfloat16))], stock, 0.02)


@pytest.mark.parametrize("size", [(8, 8), (7, 10)])
@pytest.mark.parametrize("channels", [3, 16, 64])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 2e-5), ("bfloat16", 0.03)])
def test_strided_equals_the_plain_convolutions(size, channels, dtype, tolerance):
    shapes = [(2, *size, channels), (2, *((side + 1) // 2 for side in size), 5), (4, 4, channels, 5)]
    images, features, kernel = (tf.random.stateless_normal(shape, (0, 1)) for shape in shapes)

    def in_dtype(function):
        return lambda x, k: tf.cast(function(tf.cast(x, dtype), tf.cast(k, dtype)), tf.float32)

    for ours, plain, inputs in [
        (strided.convolve, lambda x, k: tf.nn.conv2d(x, k, 2, "SAME"), images),
        (
            lambda x, k: strided.convolve_transposed(x, k, size),
            lambda x, k: tf.nn.conv2d_transpose(x, k, images.shape, 2),
            features,
        ),
    ]:
        assert_near(*(with_two_gradients(form, inputs, kernel) for form in (in_dtype(ours), plain)), tolerance)


def test_fit_trains_with_fused_layers_and_gives_the_layers_back():
    networks = built_in("dcgan", (16, 16, 3), width=2, latent_size=4)
    before = [network.to_json() for network in networks]
    gan = GAN(*networks)
    gan.compile("sgd", "sgd")
    graph = tf.function(gan.train_step, autograph=False).get_concrete_function(tf.zeros((2, 16, 16, 3))).graph
    assert "FusedBatchNormV3" in {operation.type for operation in graph.get_operations()}
    with pytest.raises(ValueError, match="incompatible"):
        gan.take_step(tf.zeros((2, 8, 8, 3)))
    assert [network.to_json() for network in networks] == before


def test_the_gradient_penalty_through_fused_layers():
    critic = built_in("wgan-gp", (16, 16, 3), width=32, latent_size=4)[1]
    real, fake = tf.random.stateless_normal((2, 4, 16, 16, 3), (0, 1))

    def kernel_gradients(form):
        with tf.GradientTape() as tape:
            penalty = gradient_penalty(form, real, fake, tf.fill([4], 0.3))
        return tape.gradient(penalty, [weight for weight in form.trainable_weights if weight.name == "kernel"])

    with fused(critic):
        fast = tf.function(lambda: kernel_gradients(critic), autograph=False)()
    assert_near(fast, kernel_gradients(critic), 1e-4)


@pytest.mark.parametrize(
    ("model", "role"), [("dcgan", 0), ("dcgan", 1), ("sngan", 1), ("projected", 0), ("sngan-resnet", 1)]
)
def test_a_network_with_fused_layers_equals_its_plain_form(model, role):
    network = built_in(model, (16, 16, 3), width=32, latent_size=4)[role]
    inputs = tf.random.stateless_normal((4, *network.input_shape[1:]), (0, 1))

    def outcome(form):
        @tf.function(autograph=False)
        def run():
            with tf.GradientTape() as tape:
                output = form(inputs, training=True)
                loss = tf.reduce_sum(output**2)
            return output, *tape.gradient(loss, form.trainable_weights)

        operations = [operation.type for operation in run.get_concrete_function().graph.get_operations()]
        return [*run(), *(weight.numpy() for weight in form.non_trainable_weights)], operations

    twin = copy_of(network)
    with fused(twin):
        fast, operations = outcome(twin)
    plain, plain_operations = outcome(network)
    assert_near(fast, plain, 1e-4)
    assert "BatchMatMulV2" in operations
    assert ("FusedBatchNormV3" in operations) == (model in ("dcgan", "projected"))
    assert "ResizeNearestNeighbor" not in operations
    assert 2 * operations.count("AvgPool") == plain_operations.count("AvgPool")  # the shortcut keeps its own
    assert list(map(type, twin.layers)) == list(map(type, network.layers))


@pytest.mark.parametrize("options", [{}, {"beta_1": 0, "epsilon": 0.1, "weight_decay": 0.3}, {"amsgrad": True}])
def test_fused_adam_equals_keras_adam(options):
    def descend(fast):
        weight, optimizer = keras.Variable(np.float32([1, -2, 3])), keras.optimizers.Adam(0.1, **options)
        optimizer.build([weight])
        with fused(optimizers=[optimizer] if fast else []):
            step = tf.function(lambda: optimizer.apply([tf.sin(3 * weight)], [weight]), autograph=False)
            operations = {operation.type for operation in step.get_concrete_function().graph.get_operations()}
        for _ in range(8):
            step()
        assert type(optimizer) is keras.optimizers.Adam
        assert ("ResourceApplyAdam" in operations) == (fast and "amsgrad" not in options)
        return [variable.numpy() for variable in [weight, *optimizer.variables]]

    assert_near(descend(fast=True), descend(fast=False), 1e-4)


@pytest.mark.parametrize("channels", [1, 4, 5])
def test_bilinear_enlarging_equals_keras_and_suits_xla(channels):
    images = tf.random.stateless_normal((2, 5, 7, channels), (0, 1))
    network = keras.Sequential(
        [keras.Input(images.shape[1:]), keras.layers.UpSampling2D((4, 2), interpolation="bilinear")]
    )

    def outcome():
        with tf.GradientTape() as tape:
            tape.watch(images)
            output = network(images)
            loss = tf.reduce_sum(output**2)
        return output, tape.gradient(loss, images)

    with fused(network):
        fast = tf.function(outcome, jit_compile=channels <= 4, autograph=False)()
    assert_near(fast, outcome())


@pytest.mark.parametrize(("count", "known"), [(8, True), (6, False)])
def test_the_views_of_strips_equal_plain_indexing(count, known):
    strips = tf.random.stateless_normal((count, 15, 8, 3), (0, 0))

    def joined(views):
        return tf.concat([tf.reshape(view, (-1, view.shape[2] * 3))[:, :12] ** 3 for view in views], 0)

    def plain(x):
        return [x[:, :3, :4], x[::4, 3:9], x[::4, 9:]]

    spec = tf.TensorSpec((count if known else None, 15, 8, 3))
    ours = tf.function(lambda x: views_in(x, 2), input_signature=[spec], autograph=False)
    assert_near(ours(strips), plain(strips), 0)
    assert_near(*(with_two_gradients(lambda x, form=form: joined(form(x)), strips) for form in (ours, plain)))
