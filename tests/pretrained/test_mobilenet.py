import numpy as np
import pytest
import tensorflow as tf

from tfgan_restart.pretrained import mobilenet
from tfgan_restart.pretrained.downloads import IMAGENET_MEAN, IMAGENET_STD


@pytest.fixture(scope="module")
def network(downloaded):
    return mobilenet.MobileNet(str(downloaded("mobilenet")))


def test_the_maps_match_timm(network, shared):
    reference = np.load(shared("reference/pretrained_features.npz"))
    maps = network.maps(tf.constant((reference["images"] / 255 - IMAGENET_MEAN) / IMAGENET_STD, tf.float32))
    for number, ours in enumerate(maps[:3], start=1):
        theirs = reference[f"mobilenetv3_small_{number}"]
        assert np.linalg.norm(ours - theirs) < 1e-5 * np.linalg.norm(theirs)
    for standardised in network(reference["images"] / 127.5 - 1):
        assert 0.5 < np.std(standardised) < 2


@pytest.mark.parametrize("shape", [(64, 64, 3), (33, 50, 1)])
def test_images_are_prepared_as_tensorflow_would(shape):
    images = tf.random.stateless_uniform((2, *shape), (0, 0), -1, 1)
    expected = (tf.image.resize(images, mobilenet.input_size(*shape[:2])) / 2 + 0.5 - IMAGENET_MEAN) / IMAGENET_STD
    np.testing.assert_allclose(mobilenet._prepared(images), expected, atol=1e-4)


def test_the_gradient_equals_the_automatic_one(network, monkeypatch):
    images = tf.random.stateless_uniform((2, 32, 48, 3), (0, 0), -1, 1)

    def gradient():
        with tf.GradientTape() as tape:
            tape.watch(images)
            loss = sum(tf.reduce_mean(x**2) for x in network(images))
        return tape.gradient(loss, images)

    ours = gradient()
    monkeypatch.setattr(tf, "custom_gradient", lambda function: lambda x: function(x)[0])
    monkeypatch.setattr(mobilenet, "_hard_swish", lambda x: x * tf.nn.relu6(x + 3))
    assert np.linalg.norm(ours - gradient()) < 1e-4 * np.linalg.norm(ours)
