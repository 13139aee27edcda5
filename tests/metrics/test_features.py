import functools
import http.server
import shutil
import threading
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

from tfgan_restart import evaluate, load_images
from tfgan_restart.errors import UserError
from tfgan_restart.metrics.features import extract, extract_cached
from tfgan_restart.metrics.neighbours import neighbourhood
from tfgan_restart.pretrained import inception_2015
from tfgan_restart.pretrained.feature_network import load_network

pytestmark = pytest.mark.slow

IMAGES = np.random.default_rng(0).integers(0, 256, (20, 16, 16, 3), np.uint8)


@pytest.fixture(scope="module")
def quick(inception_weights):
    return load_network("quick")


def features(network, images):
    return extract(network, [images], len(images)).values


def test_inception_v3_matches_torchvision_whatever_the_global_precision(inception_weights, shared):
    reference = np.load(shared("reference/inception_v3_features.npz"))
    keras.config.set_dtype_policy("mixed_bfloat16")
    try:
        network = load_network("inception-v3", inception_weights)
    finally:
        keras.config.set_dtype_policy("float32")
    ours = extract(network, [reference["images"]], 8)
    errors = np.linalg.norm(ours.values - reference["features"], axis=1) / np.linalg.norm(reference["features"], axis=1)
    assert errors.max() < 1e-4
    assert ours.logits.shape == (8, 1000)


def test_dropped_classes_cost_recall_and_noise_costs_precision(quick):
    digits = load_images("digits", 28)  # sorted by label
    real, alike = digits[::25], digits[1::25]
    noisy = np.uint8(np.clip(alike + np.random.default_rng(0).normal(0, 40, alike.shape), 0, 255))
    real_features = features(quick, real)
    assert real_features.shape == (200, 768)
    fair, dropped, noised = (neighbourhood(real_features, features(quick, x)) for x in (alike, digits[1:1000:5], noisy))
    assert dropped.recall < fair.recall - 0.3
    assert dropped.coverage < fair.coverage - 0.3
    assert dropped.precision > fair.precision - 0.15
    assert noised.precision < fair.precision - 0.3


def test_real_features_are_cached_by_content_and_network(quick):
    indices = np.arange(4)
    first = extract_cached(quick, IMAGES, indices).values
    zeros = replace(quick, function=lambda images: {"features": tf.zeros((len(images), 768))})
    np.testing.assert_array_equal(extract_cached(zeros, IMAGES.copy(), indices).values, first)
    changed = IMAGES.copy()
    changed[3, 0, 0, 0] ^= 1
    assert not extract_cached(zeros, changed, indices).values.any()
    assert not extract_cached(replace(zeros, weights_digest="other"), IMAGES, indices).values.any()


def test_damaged_features_are_made_again(quick, monkeypatch, tmp_path):
    monkeypatch.setenv("TFGAN_RESTART_CACHE", str(tmp_path))
    first = extract_cached(quick, IMAGES, np.arange(4)).values
    file = next(tmp_path.glob("features/*"))
    file.write_bytes(file.read_bytes()[:1000] + bytes(5000) + file.read_bytes()[6000:])
    np.testing.assert_array_equal(extract_cached(quick, IMAGES, np.arange(4)).values, first)


def test_scores_never_use_tf32(quick):
    enabled = tf.config.experimental.tensor_float_32_execution_enabled
    spy = replace(quick, function=lambda images: {"features": np.full((len(images), 1), enabled())})
    assert (features(spy, IMAGES).any(), enabled()) == (False, True)


def save_like_tfgans_inception(folder, size=2048):
    """Its first feature is the image's mean, which shows the range that it was given."""
    module = tf.Module()

    @tf.function(input_signature=[tf.TensorSpec((None, None, None, 3))])
    def call(images):
        mean = tf.reduce_mean(images, (1, 2, 3), keepdims=True)
        return {"pool_3": mean * tf.one_hot(0, size), "logits": mean[:, 0, 0] * tf.linspace(0.0, 5.0, 1008)}

    module.__call__ = call
    tf.saved_model.save(module, folder)


def test_inception_2015_is_downloaded_once_and_given_images_in_plus_minus_one(monkeypatch, tmp_path):
    monkeypatch.setitem(inception_2015._SIZES, "features", 64)  # a distance in 2,048 takes half a minute
    save_like_tfgans_inception("model", size=64)
    shutil.make_archive("served", "gztar", "model")
    monkeypatch.setenv("TFGAN_RESTART_CACHE", str(tmp_path / "cache"))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        monkeypatch.setattr(inception_2015, "URL", f"http://127.0.0.1:{server.server_port}/served.tar.gz")
        threading.Thread(target=server.handle_request, daemon=True).start()
        load_network("inception-2015")
    black, white = (np.full((3, 16, 16), value, np.uint8) for value in (0, 255))
    scores = evaluate(black, white, "inception-2015")
    assert (scores.features, scores.fid) == ("inception-2015", pytest.approx(4))
    assert scores.inception_score == pytest.approx(1)


def test_failed_downloads_name_the_ways_forward(monkeypatch, closed_port, offline):
    monkeypatch.setattr(inception_2015, "URL", closed_port)
    with pytest.raises(UserError, match=r"could not be downloaded.*`features_path`.*features='inception-v3'"):
        load_network("inception-2015")
    with pytest.raises(UserError, match=r"could not be downloaded.*refused.*`features_path`"):
        load_network("quick")


def test_one_network_never_stands_in_for_another():
    save_like_tfgans_inception("narrow", size=768)
    with pytest.raises(UserError, match="not TF-GAN's Inception"):
        load_network("inception-2015", "narrow")
    Path("model.safetensors").write_bytes(b"other weights")
    for path in ("narrow", "model.safetensors"):
        with pytest.raises(UserError, match="does not hold the Inception v3 weights"):
            load_network("inception-v3", path)
