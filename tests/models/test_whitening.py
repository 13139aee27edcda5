import numpy as np
import pytest
import scipy.linalg
import tensorflow as tf

from tfgan_restart.models.networks.spectral_norm import SpectralConv2D
from tfgan_restart.models.networks.whitening import covariance


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_the_filters_apply_to_whitened_patches(channels):
    images = tf.random.stateless_normal((2, 8, 6, channels), (0, 1))
    layer = SpectralConv2D.from_config(SpectralConv2D(5, 4, 2, whiten=True).get_config())
    outputs = layer(images)
    patches = tf.image.extract_patches(images, (1, 4, 4, 1), (1, 2, 2, 1), (1, 1, 1, 1), "SAME").numpy()
    whitened = patches @ scipy.linalg.inv(2 * scipy.linalg.sqrtm(covariance(4, channels)))
    np.testing.assert_allclose(outputs, whitened @ layer.normalised_kernel().numpy().reshape(-1, 5), atol=1e-3)


def test_coloured_speckle_counts_for_far_more_than_brightness():
    chequer = np.indices((4, 4)).sum(axis=0)[..., None] % 2 * 2 - 1
    bright, grey, coloured = (
        patch.ravel() @ np.linalg.solve(covariance(4, 3), patch.ravel()) / np.sum(patch**2)
        for patch in (np.ones((4, 4, 3)), chequer * [1, 1, 1], chequer * [1, 0, -1])
    )
    assert coloured > 10 * grey > 1000 * bright
