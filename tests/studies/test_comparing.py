import csv
import signal
import time
from pathlib import Path

import psutil
import pytest
import tomli_w

from tests.helpers import TINY, column, invoke, launch, wait_for_step
from tfgan_restart import evaluate

pytestmark = pytest.mark.slow

STEPS = 600


def results():
    with Path("out/results.csv").open() as file:
        return {row["arm"]: row for row in csv.DictReader(file)}


def run_folder(pattern, process):
    while not (found := list(Path("out/runs").glob(pattern))):
        assert process.poll() is None, process.communicate()
        time.sleep(0.05)
    return found[0]


def test_a_study_goes_on_through_divergence_a_kill_and_a_stop(photos, inception_weights):
    arms = {
        "wild": {"optimizer": "sgd", "rate": 1e18, "model": "sngan"},
        "killed": {"steps": 10**6},
        "plain": {"optimizer": "cg-fr"},
    }
    study = {
        "seeds": [3],
        "baseline": "plain",
        "train": TINY | {"data": str(photos), "steps": STEPS, "monitor_every": 0},
        "arms": arms,
        "evaluate": {"features": "quick", "samples": 8},
    }
    Path("study.toml").write_text(tomli_w.dumps(study))
    words = ["compare", "study.toml", "--out", "out"]

    process = launch(*words, "--jobs", 2)
    wait_for_step(run_folder("killed-*", process), 1, process)
    for child in psutil.Process(process.pid).children():
        if any("killed-" in file.path for file in child.open_files()):
            child.kill()
    plain = run_folder("plain-*", process)
    wait_for_step(plain, 1, process)
    process.send_signal(signal.SIGTERM)
    process.communicate()
    assert process.returncode == 128 + signal.SIGTERM
    assert [row["status"] for row in results().values()] == ["diverged", "failed", "pending"]
    assert 0 < len(column(plain, "step")) < STEPS

    result = invoke(*words, "--shard", "1/2")  # the first and the third
    assert result.exit_code == 0
    assert "wild" not in result.stderr
    assert "1 diverged" in result.stdout
    assert "Resuming at step" in Path("out/logs", f"{plain.name}.log").read_text()
    row = results()["plain"]
    assert float(row["fid"]) == pytest.approx(evaluate(plain, features="quick", samples=8).fid, rel=1e-3)
    assert float(row["d_clipped"]) == pytest.approx(column(plain, "d_clipped").mean(), rel=1e-4)
    assert "data:image/png" in Path("out/report.html").read_text()

    assert "0 of 2 runs are left" in invoke(*words, "--shard", "1/2", "--dry-run").stdout
    invoke(*words, "--shard", "4/4", "--steps", 5)
    assert {row["status"] for row in results().values()} == {"pending"}
