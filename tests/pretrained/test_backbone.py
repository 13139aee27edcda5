import numpy as np
import pytest
import tensorflow as tf

from tfgan_restart.pretrained import backbone, mobilenet
from tfgan_restart.pretrained.catalog import MOBILENET, RESNET
from tfgan_restart.pretrained.downloads import IMAGENET_MEAN, IMAGENET_STD
from tfgan_restart.pretrained.resnet import ResNet


@pytest.mark.parametrize(
    ("name", "network", "pinned"), [("mobilenetv3_small", mobilenet.MobileNet, MOBILENET), ("resnet18", ResNet, RESNET)]
)
def test_the_maps_match_timm(name, network, pinned, backbone_weights, shared):
    reference = np.load(shared("reference/pretrained_features.npz"))
    images = tf.constant((reference["images"] / 255 - IMAGENET_MEAN) / IMAGENET_STD, tf.float32)
    for number, ours in enumerate(network(pinned.read(None))(images)[:3], start=1):
        theirs = reference[f"{name}_{number}"]
        assert np.linalg.norm(ours - theirs) < 1e-5 * np.linalg.norm(theirs)


@pytest.mark.parametrize(("shape", "shrink"), [((64, 64, 3), 1), ((33, 50, 1), 1), ((128, 128, 3), 2)])
def test_images_are_prepared_as_tensorflow_would(shape, shrink):
    images = tf.random.stateless_uniform((2, *shape), (0, 0), -1, 1)
    resized = tf.image.resize(images, backbone.input_size(*shape[:2], shrink))
    np.testing.assert_allclose(
        backbone.prepared(images, shrink), (resized / 2 + 0.5 - IMAGENET_MEAN) / IMAGENET_STD, atol=1e-4
    )


def test_the_maps_are_standardised_and_their_gradient_equals_the_automatic_one(backbone_weights, monkeypatch):
    images = tf.random.stateless_uniform((2, 32, 48, 3), (0, 0), -1, 1)
    (network := backbone.Backbone()).adapt(images.numpy())
    assert [x.shape[1:] for x in network(images)] == backbone.map_shapes(32, 48)
    assert all(abs(np.mean(x)) < 1e-3 and 0.5 < np.std(x) < 1 for x in network(images))

    def gradient():
        with tf.GradientTape() as tape:
            tape.watch(images)
            loss = sum(tf.reduce_mean(x**2) for x in network(images))
        return tape.gradient(loss, images)

    ours = gradient()
    monkeypatch.setattr(tf, "custom_gradient", lambda function: lambda x: function(x)[0])
    monkeypatch.setattr(mobilenet, "_hard_swish", lambda x: x * tf.nn.relu6(x + 3))
    assert np.linalg.norm(ours - gradient()) < 1e-4 * np.linalg.norm(ours)


@pytest.mark.parametrize("side", [64, 80])  # at 80 px, the networks see the crops larger than the whole view
def test_each_view_of_a_strip_gets_the_maps_that_it_would_get_alone(side, backbone_weights):
    strips = tf.random.stateless_uniform((5, 5 * side, 2 * side, 3), (0, 0), -1, 1)
    (joint := backbone.Backbone(crops=2)).adapt(strips.numpy())
    views, expected = [strips[:, :side, :side], strips[::4, side : 3 * side], strips[::4, 3 * side :]], []
    for view in views:
        (alone := backbone.Backbone()).adapt(view.numpy())
        expected += alone(view)
    for ours, theirs in zip(joint(strips), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-3)
