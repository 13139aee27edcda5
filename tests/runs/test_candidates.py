import keras
import numpy as np

from tests.helpers import TINY, assert_close_run, assert_same_run, column
from tfgan_restart import ConjugateGradient, train


def test_adaptive_restarts_follow_the_lead_resume_exactly_and_agree_across_replicas(photos):
    settings = TINY | {"data": photos, "d_schedule": "adaptive", "lead_target": 0.505, "steps": 12, "d_rate": 0.01}
    settings |= {"g_optimizer": "cg-hs", "cg_scaling": "adam", "g_rate": 1e-4, "augment": "none"}
    whole = train("whole", **settings)
    lead, height, expected = 0.5, 1, []
    for share in column(whole, "d_lead"):
        expected.append(0.01 * (0.2 + 0.8 * height))
        lead += 0.02 * (share - lead)
        height = height * 0.5**0.01 if lead > 0.505 else 1
    assert min(expected) < 0.0099
    np.testing.assert_allclose(column(whole, "d_rate"), expected, rtol=1e-5)
    train("parts", **settings | {"steps": 8, "period": 1})
    assert_same_run(whole, train("parts", resume=True, steps=12))
    assert_close_run(whole, train("two", replicas=2, **settings))


def test_scaled_cg_without_a_beta_is_adam_without_momentum():
    gradients = np.random.default_rng(0).normal(size=(5, 3)).astype(np.float32)
    ours, theirs = keras.Variable(np.zeros(3, np.float32)), keras.Variable(np.zeros(3, np.float32))
    scaled, adam = ConjugateGradient(0.1, max_beta=0, scaling="adam"), keras.optimizers.Adam(0.1, 0.0, epsilon=1e-9)
    for gradient in gradients:
        scaled.apply([keras.ops.array(gradient)], [ours])
        adam.apply([keras.ops.array(gradient)], [theirs])
    np.testing.assert_allclose(ours, theirs, rtol=1e-3)
