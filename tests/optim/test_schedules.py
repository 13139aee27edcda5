import math
from fractions import Fraction

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tfgan_restart import PowerSchedule, RestartSchedule


def walked_rates(steps, period, factor, peak, floor, growth):
    """The definition, walking from cycle to cycle in exact arithmetic."""
    cycle, start, rates = 0, 0, []
    for step in range(steps):
        while True:
            length = period * factor * (cycle + 1) if growth == "linear" else period * factor**cycle
            if length < 1 or step < start + length:
                break
            cycle, start = cycle + 1, start + length
        wave = 0 if length < 1 else (1 + math.cos(math.pi * (step - start) / length)) / 2
        rates.append(floor + (1 - floor) * peak**cycle * wave)
    return rates


def test_values_of_the_papers_best_settings():
    np.testing.assert_allclose(RestartSchedule(1.0, 40)([0, 20, 40, 100]), [1, 0.6, 0.84, 0.456], rtol=1e-6)


@given(
    period=st.integers(2, 60),
    tenths=st.integers(5, 30),
    peak=st.floats(0, 1.1),
    floor=st.floats(0, 1),
    growth=st.sampled_from(["geometric", "linear"]),
)
def test_every_step_matches_exact_arithmetic(period, tenths, peak, floor, growth):
    rates = RestartSchedule(1.0, period, tenths / 10, peak, floor, growth)(np.arange(500))
    expected = walked_rates(500, period, Fraction(tenths, 10), peak, floor, growth)
    np.testing.assert_allclose(rates, expected, rtol=1e-5, atol=1e-9)


@pytest.mark.parametrize("factor", [1.0, 1.37, 2.0])
def test_agrees_with_keras(factor):
    theirs = keras.optimizers.schedules.CosineDecayRestarts(1e-3, 37, t_mul=factor, m_mul=0.8, alpha=0.2)
    ours = RestartSchedule(1e-3, 37, factor)
    steps = range(3, 400, 7 * 37 // 20)
    np.testing.assert_allclose([ours(step) for step in steps], [theirs(step) for step in steps], rtol=1e-4)


@pytest.mark.parametrize(
    ("options", "boundary"),
    [({}, 49 * 10**6), ({"period_factor": 3.0}, 49 * (3**14 - 1) // 2), ({"growth": "linear"}, 49 * 1500 * 1501 // 2)],
)
def test_boundaries_stay_exact_beyond_float32(options, boundary):
    schedule = tf.function(RestartSchedule(1.0, 49, peak_factor=1.0, floor=0.0, **options))
    assert schedule(tf.constant(boundary, tf.int64)) == 1
    assert schedule(tf.constant(boundary - 1, tf.int64)) < 0.01


@given(factor=st.floats(0.01, 50), peak=st.floats(0, 5), floor=st.floats(0, 1), step=st.integers(10**7, 10**10))
def test_finite_after_ten_million_steps(factor, peak, floor, step):
    rate = float(RestartSchedule(1e-3, 40, factor, peak, floor)(step))
    assert math.isfinite(rate)
    assert rate >= np.float32(1e-3 * floor) * 0.999 - 1e-37


def test_shrinking_cycles_rest_at_the_floor():
    np.testing.assert_allclose(RestartSchedule(1.0, 40, 0.5)([79, 80, 81, 10**7]), 0.2)


def test_power_schedule_counts_updates_from_one():
    np.testing.assert_allclose(PowerSchedule(0.1)([0, 3, 10**8 - 1]), [0.1, 0.05, 1e-5], rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("initial_learning_rate", value) for value in (0, math.nan, "fast")],
        *[("period", value) for value in (0, math.inf)],
        *[("period_factor", 0), ("peak_factor", -1), ("floor", 1.5), ("growth", "cubic")],
    ],
)
def test_bad_arguments_are_named(name, value):
    with pytest.raises(ValueError, match=f"`{name}`.*Received"):
        RestartSchedule(**{"initial_learning_rate": 1.0, "period": 10, name: value})


def test_negative_power_is_named():
    with pytest.raises(ValueError, match="`power`"):
        PowerSchedule(1.0, -0.5)


@pytest.mark.parametrize("schedule", [RestartSchedule(0.1, 7, 1.5, 0.9, 0.1, "linear"), PowerSchedule(0.1, 0.7)])
def test_config_round_trip(schedule):
    copy = keras.optimizers.schedules.deserialize(keras.optimizers.schedules.serialize(schedule))
    np.testing.assert_array_equal(copy(np.arange(50)), schedule(np.arange(50)))
