"""The detail stage, the views that it learns on, and runs that grow."""

from functools import partial
from types import SimpleNamespace

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.helpers import ROOT, TINY, assert_same_run, built_in
from tfgan_restart import UserError, export, sample, train
from tfgan_restart.data.views import Views
from tfgan_restart.kernels.strips import views_in
from tfgan_restart.metrics.copies import match, share_of_copies
from tfgan_restart.models.inputs import InputSpace
from tfgan_restart.models.model import build_model
from tfgan_restart.models.networks.blueprint import Blueprint
from tfgan_restart.models.networks.detail import generated_views
from tfgan_restart.models.train_step import TrainStep
from tfgan_restart.models.transfer import shrink_kernels, weighted_layers
from tfgan_restart.runs.folder import Run
from tfgan_restart.training.first_model import _trained, exported_generator, first_model
from tfgan_restart.training.plan import plan_new

RELEASED = ROOT / "tests/fixtures/version-2"


@given(st.integers(2, 4), st.integers(256, 300), st.integers(256, 300), st.floats(0, 0.999), st.floats(0, 0.999))
def test_the_last_view_is_a_crop_at_full_detail(doublings, height, width, down, across):
    image = np.stack([*np.indices((height, width)) % 256, np.indices((height, width))[0] // 256], 2).astype(np.uint8)
    views = Views((height, width), doublings)
    strip = views.strip(image, views.whole(image), np.array([down, across]))
    assert strip.shape[:2] == views.strip_size
    crop = views_in(tf.constant(strip[None]), len(views.crop_levels))[-1][0].numpy().astype(int)
    assert (np.diff(crop[..., 0], axis=0) % 256 == 1).all()
    assert (np.diff(crop[..., 1], axis=1) % 256 == 1).all()


@pytest.mark.parametrize("doublings", [1, 2, 3])
def test_a_crop_that_trains_is_that_part_of_the_whole_image(doublings):
    views = Views((64 << doublings, 64 << doublings), doublings)
    generator = built_in("projected", (*views.image_size, 3), 2, 8, doublings=doublings)[0]
    for layer in weighted_layers(generator):
        if layer.name.startswith(("detail_to_rgb", "detail_noise_gain")):
            layer.kernel.assign(0.1 * ("rgb" in layer.name) * keras.random.normal(layer.kernel.shape, seed=0))
    inputs, no_noise = InputSpace(8).example(2), lambda count, every: tf.zeros((1, count))
    (*_, crops), _ = generated_views(generator, views, inputs, partial(tf.zeros, 2), no_noise)
    whole = inputs.through(generator, training=True).numpy()
    corner = 64 * (doublings == 3)  # the second crop is the middle of the first
    part = whole[:1, corner : corner + 128, corner : corner + 128]
    assert part.std() > 0.02
    np.testing.assert_allclose(crops[:, 48:80, 48:80], part[:, 48:80, 48:80], atol=1e-5)


@pytest.mark.parametrize("count", [4, 6])  # of six, the generated batch would begin within a crop's group
def test_judging_both_batches_at_once_changes_no_logit(count):
    model = build_model("projected", Blueprint((64, 64, 3), 2, 8, 0, classes=3, doublings=1))
    for layer in weighted_layers(model.discriminator):
        if "class_projection" in layer.name:
            layer.embeddings.assign(keras.random.normal(layer.embeddings.shape, seed=0))
    *inputs, _ = model.discriminator.inputs
    rows = [-(-count // 4) if x.name.startswith("crop") else count for x in inputs]
    real, fake = (
        [keras.random.normal((n, *x.shape[1:]), seed=seed) for n, x in zip(rows, inputs, strict=True)]
        for seed in (1, 2)
    )
    labels, judge = tf.range(count) % 3, model.discriminator
    gan = SimpleNamespace(discriminator=judge, views=Views((64, 64), 1))
    weights = judge.get_weights()  # each pass in training keeps a round of power iteration
    expected = [judge([*real, labels], training=count == 6), judge([*fake, labels], training=False)]
    judge.set_weights(weights)
    np.testing.assert_allclose(TrainStep(gan, None, 0)._logits_of_both(real, fake, labels), expected, atol=1e-4)


def test_shrinking_grown_kernels_changes_no_output():
    generator, discriminator = built_in("projected", (32, 32, 3), 4, 8)
    grown = [generator.get_layer(name) for name in ("stem", "up_8x8")] + [discriminator.get_layer("pixels_32x32")]
    for layer in grown:
        layer.kernel.assign(20 * layer.kernel)
    latents, maps = InputSpace(8).example(4).latents, [np.ones((1, *x.shape[1:])) for x in discriminator.inputs]
    before = [generator(latents, training=True), discriminator(maps)]
    shrink_kernels(generator), shrink_kernels(discriminator)
    assert [np.std(layer.kernel) for layer in grown] == pytest.approx([0.03] * 3, rel=1e-3)
    for old, new in zip(before, [generator(latents, training=True), discriminator(maps)], strict=True):
        np.testing.assert_allclose(old, new, atol=2e-3)


def test_copies_are_found_at_any_size():
    coarse = np.random.default_rng(0).integers(0, 256, (12, 6, 6, 3), np.uint8)
    large, small = (np.stack([Image.fromarray(x).resize((side, side)) for x in coarse]) for side in (1024, 64))
    assert [share_of_copies(match([x], 4, large[:8])) for x in (large[:4], small[:4], small[8:])] == [1, 1, 0]


@pytest.mark.slow
@pytest.mark.parametrize("parent", ["run", "export"])
def test_a_generator_of_the_last_release_grows_and_keeps_its_images(parent, photos, backbone_weights):
    parent = RELEASED / parent
    networks, classes = _trained(parent)
    old, data = networks["generator"], (np.zeros((len(classes), 8, 8, 3)), list(classes))
    side = old.output_shape[1]
    chosen = {"init_from": parent, "image_size": f"{4 * side}x{4 * side}", "conditional": True}
    new = first_model(plan_new(None, chosen, data).with_data()).generator
    inputs = InputSpace(old.input_shape[0][1], classes).example(4)
    enlarged = inputs.through(old, training=False)
    for size in (2 * side, 4 * side):
        enlarged = tf.image.resize(enlarged, (size, size))
    assert np.std(enlarged) > 0.01
    np.testing.assert_allclose(inputs.through(new, training=False)[..., :1], enlarged, atol=1e-5)
    with pytest.raises(UserError, match=f"only by doubling.*{2 * side}x{2 * side}"):
        plan_new(None, {"init_from": parent, "image_size": f"{3 * side}x{3 * side}"}, data)


@pytest.mark.slow
def test_a_run_grows_again_and_every_part_of_it_learns(photos, backbone_weights):
    settings = TINY | {"model": "projected", "image_size": "33x50", "doublings": 1, "batch_size": 2, "steps": 2}
    small = export(train("small", data=photos, **settings))
    large = train("large", data=photos, init_from="small", image_size="132x200", steps=3, precision="float32")
    assert Run(large).read_config().settings.doublings == 3
    assert sample(large, 1).shape == (1, 132, 200, 3)
    before = {layer.name: layer for layer in weighted_layers(exported_generator(small))}
    after = exported_generator(export(large))
    assert "tfgan_restart" not in after.to_json()
    for layer in weighted_layers(after):
        if layer.name.startswith("detail_to_rgb"):
            assert np.any(layer.kernel.numpy())  # these start at zero
        if layer.name in before and layer.name.startswith("detail") and layer.trainable:
            assert 0 < np.abs(layer.kernel - before[layer.name].kernel).max() < 0.03


@pytest.mark.slow
def test_the_default_sizes_resume_exactly(photos, backbone_weights):
    """TensorFlow rewrites large graphs in ways that it spares small ones."""
    settings = {"data": photos, "model": "projected", "image_size": 256, "monitor_every": 0, "sample_every": 9}
    train("parts", **settings, steps=2)
    assert_same_run(train("parts", resume=True, steps=4), train("whole", **settings, steps=4))
