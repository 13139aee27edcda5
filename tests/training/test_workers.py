import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.helpers import ROOT, TINY, assert_close_run, flags, invoke
from tfgan_restart import train
from tfgan_restart.training import devices

pytestmark = pytest.mark.slow

ISOLATED = ["unshare", "--net", "--map-root-user"]


def test_two_workers_match_one_process_through_a_kill_and_a_stop():
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"], check=False).returncode:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs a network namespace")
    settings = TINY | {"steps": 10**6, "period": 5, "d_optimizer": "cg-fr", "checkpoint_every": 3}
    command = [*ISOLATED, sys.executable, "-m", "tests.training.two_workers", *flags(**settings)]
    result = subprocess.run(command, env=os.environ | {"PYTHONPATH": str(ROOT)}, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)

    survivor = report["killed"][0]
    assert survivor["code"] == 1, survivor
    assert "--resume run" in survivor["err"]
    for worker in report["stopped"]:
        assert worker["code"] == 143, worker
        assert f"saved at step {report['stopped_at']}." in worker["err"]
    chief, other = report["finished"]
    assert (chief["code"], other["code"], other["out"]) == (0, 0, "")
    assert [worker["code"] for worker in report["timed"]] == [0, 0], report["timed"]
    assert_close_run("run", train("alone", **settings | {"steps": report["stopped_at"] + 2}))


def test_a_malformed_tf_config_is_named(monkeypatch):
    monkeypatch.setenv("TF_CONFIG", '{"cluster": {"worker": ["a:1"]}, "task": {"type": "worker", "index": 3}}')
    assert "TF_CONFIG cannot be read" in invoke("train", "--out", "run").stderr


def test_no_port_is_opened_unasked(monkeypatch):
    monkeypatch.setenv("TF_CONFIG", '{"cluster": {"worker": ["127.0.0.1:1"]}, "task": {"type": "worker", "index": 0}}')
    monkeypatch.setattr(devices, "_cluster_strategy", None)
    assert "give --trusted-network" in invoke("train").stderr
