import shutil
from pathlib import Path

import pytest
import tomli_w

from tests.helpers import ROOT, TINY, invoke
from tfgan_restart.studies import jobs
from tfgan_restart.studies.study import read_study
from tfgan_restart.studies.trials import fitted_to_data, plan_trials

SHIPPED = sorted((ROOT / "studies").glob("*/*.toml"))
SOUND = {"seeds": [0, 1], "train": TINY, "arms": {"a": {}, "b": {"d_rate": 1e-4}}}


def planned(**changes):
    Path("study.toml").write_text(tomli_w.dumps(SOUND | changes))
    return plan_trials(read_study(Path("study.toml")))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"seed": [0]}, "Did you mean 'seeds'"),
        ({"seeds": [1, 1]}, "listed twice"),
        ({"seeds": 3}, "seeds: Input should be a valid list"),
        ({"baseline": "c"}, "not an arm"),
        ({"evaluate": {"sample": 9}}, "Did you mean 'samples'"),
        ({"evaluate": {"features": "quick", "features_path": "nowhere"}}, "does not exist"),
        ({"arms": {"a": {}, "b": {"d_rat": 1}}}, "Arm 'b': There is no setting 'd_rat'"),
        ({"arms": {"a": {}, "b": {"seed": 1}}}, "go in `seeds`"),
        ({"arms": {"a": {}, "b": {"minutes": 1}}}, "would not repeat"),
        ({"arms": {"a": {}, "b": {"class": "3"}}}, "do not compare"),
        ({"arms": {"a": {}, "b": {"steps": 999, "period": 1, "peak_factor": 2}}}, "would overflow"),
        ({"grid": {"d_rate": [1e-3, 1e-4]}}, "a list of 2 values"),
        ({"grid": {"rate": [1e-3, 1e-4]}}, "and so does the grid"),
        ({"grid": {"width": [2, 0]}}, "cannot be 0"),
        ({"grid": {"class": ["1", "eleven"]}}, "no class 'eleven'"),
        ({"grid": {key: list(range(1, 101)) for key in ("width", "steps", "period", "d_updates")}}, "the limit is"),
    ],
)
@pytest.mark.slow
def test_a_mistake_anywhere_is_refused_before_the_first_run(changes, cause):
    Path("study.toml").write_text(tomli_w.dumps(SOUND | changes))
    result = invoke("compare", "study.toml", "--out", "out")
    assert result.exit_code != 0
    assert cause in result.stderr
    assert not Path("out").exists()


def test_another_folder_is_never_written_into(photos):
    assert "not a study's folder" in invoke("compare", SHIPPED[0], "--out", photos).stderr


def test_the_grid_is_crossed_with_every_arm_and_an_arm_can_have_its_own_values():
    trials = planned(seeds=[5], arms={"a": {}, "b": {"rate": [3, 4]}}, grid={"rate": [1, 2], "width": [2, 4]})
    found = [(t.arm, t.position, t.settings.g_rate, t.settings.d_rate, t.settings.width) for t in trials]
    assert found[1::2] == [("a", 1, 1, 1, 4), ("a", 3, 2, 2, 4), ("b", 1, 3, 3, 4), ("b", 3, 4, 4, 4)]
    assert len({trial.name for trial in trials}) == 8


def test_the_mean_rate_control_has_the_closed_form():
    settings = planned(train=TINY | {"steps": 4000}, arms={"mean": {"mean_rate": True}})[0].settings
    wave, peaks = (1 + 1 / 400) / 2, (1 - 0.8**10) / (1 - 0.8) / 10
    assert settings.d_rate == pytest.approx(5e-4 * (0.2 + 0.8 * peaks * wave), rel=1e-4)
    assert (settings.d_schedule, settings.g_rate) == ("constant", 5e-4)


def test_a_runs_name_follows_its_settings_and_pixels_but_not_their_place(photos):
    def names(**changes):
        return [trial.name for trial in planned(seeds=[0], train=TINY | {"data": "moved"}, **changes)]

    shutil.copytree(photos, "moved")
    first = [trial.name for trial in planned(seeds=[0], train=TINY | {"data": str(photos)})]
    assert names() == first
    changed = names(arms={"a": {}, "b": {"d_rate": 2e-4}})
    assert (changed[0] == first[0], changed[1] == first[1]) == (True, False)
    Path("moved/cat/00.png").unlink()
    assert not set(names()) & set(first)


@pytest.mark.parametrize(("folder", "kept"), [(".", "deer"), ("cat", None)])
def test_other_data_keeps_the_class_only_if_it_has_it(folder, kept, photos):
    study = read_study(ROOT / "studies/deer/restarts.toml").overridden({"data": str(photos / folder), "steps": 7}, {})
    assert {(t.settings.as_keys().get("class"), t.settings.steps) for t in plan_trials(fitted_to_data(study))} == {
        (kept, 7)
    }


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.stem)
@pytest.mark.slow
def test_shipped_studies_are_valid(path, photos):
    study = read_study(path)
    if "paper" in path.parent.name:
        assert all(cell.chosen["preset"] == "paper" and "loss" in cell.chosen for cell in study.cells())
    study = fitted_to_data(study.overridden({"data": str(photos / "cat")}, {}))
    last_point = {key: values[-1:] for key, values in study.grid.items() if "rate" in key and len(values) > 2}
    trials = plan_trials(study.model_copy(update={"grid": study.grid | last_point}))
    assert {trial.arm for trial in trials} == set(study.arms)
    if "paper" in path.parent.name:
        assert {trial.settings.ema for trial in trials} == {0}


def test_jobs_share_the_cores_and_gpus(monkeypatch):
    monkeypatch.setattr(jobs, "core_numbers", lambda: [2, 3, 4, 5, 6])
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,7")
    assert [(share.cores, share.gpus) for share in jobs.shares(2, 2)] == [((2, 3), ("4",)), ((4, 5), ("7",))]
    assert [share.gpus for share in jobs.shares(3, 2)] == [("4",), ("7",), ("4",)]
    assert jobs.shares(1, 2)[0].gpus == ("4", "7")
