import json

import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from examples import toy_game
from tests.helpers import ROOT
from tfgan_restart import ConjugateGradient, RestartSchedule
from tfgan_restart.optim.catalog import RULES

REFERENCE = json.loads((ROOT / "tests/fixtures/conjugate_gradient.json").read_text())
GRADIENTS = np.array(REFERENCE["gradients"], np.float32)


def descend(optimizer, gradients, splits=(4,)):
    """The final weights, from zero, and beta and `clipped` after each update."""
    variables = [keras.Variable(np.zeros_like(part)) for part in np.split(gradients[0], splits)]
    history = []
    for gradient in gradients:
        optimizer.apply([keras.ops.array(part) for part in np.split(gradient, splits)], variables)
        history.append((float(optimizer.beta), float(optimizer.clipped)))
    return np.concatenate([variable.numpy() for variable in variables]), *np.transpose(history)


@pytest.mark.parametrize("rule", RULES)
def test_matches_the_reference(rule):
    weights, betas, clipped = descend(ConjugateGradient(0.1, rule), GRADIENTS)
    expected = REFERENCE["rules"][rule]
    np.testing.assert_allclose(betas, expected["betas"], atol=1e-6)
    np.testing.assert_allclose(weights, expected["final_weights"], atol=1e-6)
    np.testing.assert_array_equal(clipped, np.equal(expected["betas"], 0.5))


def test_variable_scope_equals_an_optimizer_for_each_variable():
    together = descend(ConjugateGradient(0.1, "hz", scope="variable"), GRADIENTS)[0]
    apart = [descend(ConjugateGradient(0.1, "hz"), part, ())[0] for part in np.split(GRADIENTS, [4], axis=1)]
    np.testing.assert_allclose(together, np.concatenate(apart), atol=1e-6)


def test_scale_comes_after_the_clip():
    betas = descend(ConjugateGradient(0.1, beta_scale=0.5), GRADIENTS)[1]
    np.testing.assert_allclose(betas, 0.5 * np.array(REFERENCE["rules"]["fr"]["betas"]), atol=1e-6)


def test_projection_takes_all_weights_together():
    gradient = np.array([[3, 0, 0, 0, 4, 0]], np.float32)
    np.testing.assert_allclose(descend(ConjugateGradient(1.0, radius=1), gradient)[0], -gradient[0] / 5)
    np.testing.assert_allclose(descend(ConjugateGradient(1.0, radius=9), gradient)[0], -gradient[0])


@given(
    rule=st.sampled_from(RULES),
    gradients=arrays(np.float32, (4, 6), elements=st.integers(-2, 2)),
    scale=st.sampled_from([1e-25, 1e-10, 1, 1e10, 1e25]),
)
def test_directions_stay_bounded_whatever_the_gradients(rule, gradients, scale):
    """With beta at most 1/2, no direction exceeds twice the largest gradient."""
    weights, betas, _ = descend(ConjugateGradient(1.0, rule), gradients * np.float32(scale))
    assert ((betas >= 0) & (betas <= 0.5)).all()
    assert (np.abs(weights) <= len(gradients) * 2 * (2 * scale)).all()


def test_accumulation_equals_updates_with_the_mean():
    accumulated = descend(ConjugateGradient(0.1, gradient_accumulation_steps=2), GRADIENTS)[0]
    np.testing.assert_allclose(
        accumulated, descend(ConjugateGradient(0.1), GRADIENTS.reshape(6, 2, 6).mean(1))[0], 1e-5
    )


def test_beta_sees_the_clipped_gradients():
    clipped = descend(ConjugateGradient(0.1, clipvalue=1.0), GRADIENTS)[0]
    np.testing.assert_allclose(clipped, descend(ConjugateGradient(0.1), GRADIENTS.clip(-1, 1))[0], 1e-5)


def test_weight_decay():
    weight = keras.Variable([2.0])
    ConjugateGradient(0.1, weight_decay=0.5).apply([keras.ops.ones(1)], [weight])
    np.testing.assert_allclose(weight, 2 * (1 - 0.1 * 0.5) - 0.1)


TOKENS = np.random.default_rng(0).integers(0, 10, (64, 3))
TARGETS = TOKENS.mean(axis=1, keepdims=True) / 5


def token_model(optimizer, dtype=None, one_hot=False):
    layers, start = keras.layers, keras.initializers.RandomNormal(stddev=0.3, seed=1)
    tokens = keras.Input((3,), dtype="int32")
    if one_hot:
        x = layers.Dense(4, use_bias=False, kernel_initializer=start)(keras.ops.one_hot(tokens, 10))
    else:
        x = layers.Embedding(10, 4, start, dtype=dtype)(tokens)
    model = keras.Model(tokens, layers.Dense(1, kernel_initializer=start, dtype=dtype)(layers.Flatten()(x)))
    model.compile(optimizer, "mse")
    return model


def fit(model, epochs=2):
    return model.fit(TOKENS, TARGETS, batch_size=4, epochs=epochs, shuffle=False, verbose=0).history["loss"]


@pytest.mark.parametrize(
    "options",
    [{}, {"global_clipnorm": 0.5, "weight_decay": 0.01}, {"clipvalue": 0.05}, {"gradient_accumulation_steps": 2}],
)
def test_sparse_gradients_equal_dense_ones(options):
    sparse, dense = (token_model(ConjugateGradient(0.05, "prp", **options), one_hot=hot) for hot in (False, True))
    fit(sparse), fit(dense)
    for a, b in zip(sparse.get_weights(), dense.get_weights(), strict=True):
        np.testing.assert_allclose(a, b, atol=1e-5)


@pytest.mark.parametrize("dtype", ["mixed_float16", "mixed_bfloat16"])
def test_mixed_precision_follows_float32(dtype):
    optimizer = ConjugateGradient(0.05)
    if dtype == "mixed_float16":
        optimizer = keras.optimizers.LossScaleOptimizer(optimizer)
    losses = fit(token_model(optimizer, dtype))
    assert losses[1] < losses[0]
    np.testing.assert_allclose(losses, fit(token_model(ConjugateGradient(0.05))), rtol=0.05)


def test_a_saved_model_goes_on_as_if_never_stopped():
    model = token_model(ConjugateGradient(RestartSchedule(0.05, 7), "hz", mu=1.0, radius=50))
    fit(model)
    model.save("model.keras")
    loaded = keras.saving.load_model("model.keras")
    assert fit(loaded) == fit(model)
    np.testing.assert_equal(loaded.get_weights(), model.get_weights())


@pytest.mark.parametrize(
    ("name", "value"),
    [("learning_rate", -1), ("rule", "cd"), ("max_beta", -1), ("mu", 0.25), ("scope", "layer"), ("radius", 0)],
)
def test_bad_arguments_are_named(name, value):
    with pytest.raises(ValueError, match=f"`{name}`.*Received"):
        ConjugateGradient(**{"learning_rate": 0.1, name: value})


@pytest.mark.slow
def test_every_optimizer_reaches_the_toy_games_equilibrium(capsys, tmp_path):
    toy_game.main()
    distances = [float(line.split()[-4]) for line in capsys.readouterr().out.splitlines()[:-1]]
    assert len(distances) == 2 * (2 + len(RULES))
    assert max(distances) < 1e-4
    assert (tmp_path / "toy_game.png").stat().st_size > 10_000
