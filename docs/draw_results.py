"""Draws the figure of results.md from the recorded study: python docs/draw_results.py"""

import csv
from pathlib import Path

from tfgan_restart.settings.defaults import with_defaults
from tfgan_restart.studies.figures import scores_figure
from tfgan_restart.studies.records import Record
from tfgan_restart.studies.study import read_study
from tfgan_restart.studies.trials import Trial
from tfgan_restart.studies.verdicts import Result, judge

ROOT = Path(__file__).parents[1]


def result(row: dict[str, str]) -> Result:
    trial = Trial(row["arm"], 0, {}, with_defaults({"seed": row["seed"]}), "")
    return Result(trial, Record(row["status"], scores={"fid": float(row["fid"])} if row["fid"] else {}))


if __name__ == "__main__":
    study = read_study(ROOT / "studies/small/deer.toml")
    with (ROOT / "studies/small/results/deer.csv").open() as file:
        arms = judge(list(map(result, csv.DictReader(file))), study.baseline)
    scores_figure(study, arms).savefig(ROOT / "docs/images/deer-study.png", dpi=90)
