from pathlib import Path

import numpy as np
import pytest
import tomli_w
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import ROOT
from tfgan_restart.errors import UserError
from tfgan_restart.models.catalog import MODELS
from tfgan_restart.optim.catalog import OPTIMIZERS, SCHEDULES
from tfgan_restart.runs.defaults import DEMO, chosen_settings, period_in_steps, with_defaults
from tfgan_restart.runs.players import Player
from tfgan_restart.runs.settings import FIELDS, validated


def resolved(**given):
    return with_defaults(chosen_settings(None, given), {})


def test_the_papers_method_is_one_flag_away():
    settings = resolved(preset="paper")
    assert (settings.d_schedule, settings.g_schedule, settings.augment) == ("restart", "constant", "none")
    assert period_in_steps(settings, 5000) == settings.steps / 10


@pytest.mark.parametrize("model", MODELS)
def test_nothing_is_mirrored_unasked(model):
    assert resolved(model=model).mirror == "off"


def test_an_older_runs_config_does_not_gain_augmentation():
    assert resolved().augment != "none"
    older = chosen_settings(ROOT / "tests/fixtures/version-1/run/config.toml", {"model": "dcgan"})
    assert with_defaults(older, {}).augment == "none"


@pytest.mark.parametrize("model", ["dcgan", "sngan", "wgan-gp"])
def test_models_that_restarts_hurt_have_them_only_when_asked(model):
    assert resolved(model=model).d_schedule == "constant"
    assert resolved(model=model, d_schedule="restart").d_schedule == "restart"
    assert resolved(model=model, preset="paper").d_schedule == "restart"


def test_flags_win_over_a_file_saved_on_windows():
    Path("s.toml").write_bytes(b'\xef\xbb\xbfd_rate = 2e-4\r\nsteps = 9\r\nclass = 7\r\ng_optimizer = "adam"\r\n')
    chosen = chosen_settings("s.toml", {"steps": "20", "optimizer": "sgd", "d_optimizer": "cg-hz", "seed": None})
    assert chosen == {"d_rate": 2e-4, "steps": 20, "class": "7", "g_optimizer": "sgd", "d_optimizer": "cg-hz"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"d_rte = 1", "no setting 'd_rte'. Did you mean 'd_rate'"),
        (b"steps = ", "not valid TOML.*line 1|not valid TOML.*end"),
        ("steps = 1".encode("utf-16"), "Save it as UTF-8"),
        (rb'data = "C:\Users\me"', "single quotes"),
        (rb'data = "C:\temp\new"', "single quotes"),
        (b"steps = true", "steps.*cannot be True"),
    ],
)
def test_faults_in_a_file_are_named(content, cause):
    Path("s.toml").write_bytes(content)
    with pytest.raises(UserError, match=cause):
        chosen_settings("s.toml", {})


def test_the_paper_preset_hides_our_defaults():
    settings = with_defaults({"preset": "paper", "model": "wgan-gp", "steps": 7}, DEMO)
    assert (settings.width, settings.batch_size, settings.ema, settings.d_updates) == (64, 64, 0, 1)
    assert (settings.g_rate, settings.d_rate, settings.loss, settings.steps) == (1e-3, 1e-3, "wasserstein", 7)


@pytest.mark.parametrize(("period", "steps"), [(400, 400), ("40epochs", 1000), ("0.5 epochs", 12), ("25%", 2500)])
def test_periods(period, steps):
    assert period_in_steps(resolved(period=period, d_updates=2, batch_size=100), 5000) == steps


@given(
    st.fixed_dictionaries(
        {},
        optional={
            "data": st.text(st.characters(categories=["L", "P", "S", "Zs"]), min_size=1),
            "d_rate": st.floats(1e-12, 1e3),
            "ema": st.floats(0, 1, exclude_max=True),
            "seed": st.integers(0, 2**32 - 1),
            "image_size": st.tuples(st.integers(16, 128), st.integers(16, 128)),
            "optimizer": st.sampled_from(OPTIMIZERS),
            "g_schedule": st.sampled_from(SCHEDULES),
        },
    )
)
def test_resolved_settings_survive_a_file(given):
    settings = resolved(**given)
    Path("s.toml").write_text(tomli_w.dumps(settings.as_keys()), encoding="utf-8")
    assert with_defaults(chosen_settings("s.toml", {}), DEMO | {"monitor_every": None}) == settings


@given(key=st.sampled_from(list(FIELDS)), value=st.floats() | st.integers() | st.text() | st.lists(st.integers()))
def test_any_value_is_taken_or_refused_by_name(key, value):
    try:
        settings = validated({key: value})
    except UserError as error:
        assert str(error).startswith(key)
    else:
        assert validated(settings.as_keys()) == settings


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [("restart", [1, 0.6, 0.84]), ("power", [1, 7**-0.5, 13**-0.5]), ("step", [1, 1, 0.9])],
)
def test_schedules_count_steps_but_power_counts_updates(schedule, expected):
    settings = resolved(d_schedule=schedule, d_rate=1, d_updates=3, period=4, decay_every=4, steps=5)
    np.testing.assert_allclose(Player("discriminator", settings).rates()[::2], expected, rtol=1e-6)


def test_a_starved_player_gets_a_warning():
    assert Player("discriminator", resolved(d_schedule="restart", period=40, steps=4000)).check_rates() is None
    assert (
        "near zero" in Player("discriminator", resolved(preset="paper", period=40, steps=4000, floor=0)).check_rates()
    )
