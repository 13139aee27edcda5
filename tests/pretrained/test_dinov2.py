import keras
import numpy as np
import pytest

from tfgan_restart.metrics.features import extract
from tfgan_restart.pretrained.feature_network import load_network

pytestmark = pytest.mark.slow


def test_dinov2_matches_transformers_from_the_small_images(downloaded, shared):
    reference = np.load(shared("reference/pretrained_features.npz"))
    keras.config.set_dtype_policy("mixed_bfloat16")
    try:
        network = load_network("dinov2", downloaded("dinov2"))
    finally:
        keras.config.set_dtype_policy("float32")
    ours = extract(network, [reference["images"][[0, 1, 2, 3, 0]]], 5).values
    theirs = reference["dinov2"][[0, 1, 2, 3, 0]]
    assert (np.linalg.norm(ours - theirs, axis=1) / np.linalg.norm(theirs, axis=1)).max() < 1e-4
