"""`tfgan-restart compare`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tfgan_restart.cli.terminal import PATH
from tfgan_restart.pretrained.catalog import NETWORKS

if TYPE_CHECKING:
    from tfgan_restart.studies.comparing import Comparison


def _shard(_: click.Context, __: click.Parameter, text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter("give K/N with K from 1 to N, such as 2/8.")
    return int(match[1]), int(match[2])


def _given(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value not in (None, ())}


@click.command(context_settings={"show_default": True})
@click.argument("file", metavar="STUDY.toml", type=PATH)
@click.option("--out", type=PATH, help="The study's folder.  [default: runs/STUDY]")
@click.option("--jobs", type=click.IntRange(1, 1024), default=1, help="Runs at a time, which share the cores and GPUs.")
@click.option("--shard", metavar="K/N", default="1/1", callback=_shard, help="Do only every Nth run, from the Kth.")
@click.option("--dry-run", is_flag=True, help="Check the study, list its runs and estimate their time.")
@click.option("--data", help="Images, in place of the file's.")
@click.option("--steps", type=click.IntRange(1), help="Steps of each run, in place of the file's.")
@click.option(
    "--features",
    type=click.Choice(list(NETWORKS)),
    multiple=True,
    help="A feature network, in place of the file's. The first gives the verdicts.",
)
@click.option("--samples", type=int, help="Images on each side of a score, in place of the file's.")
def compare(
    file: Path,
    out: Path | None,
    jobs: int,
    shard: tuple[int, int],
    dry_run: bool,
    data: str | None,
    steps: int | None,
    **scoring: Any,
) -> None:
    """Train and score a study's arms over seeds, and say which differ."""
    from tfgan_restart.studies.study import read_study

    study = read_study(file).overridden(_given(data=data, steps=steps), _given(**scoring))

    from tfgan_restart.studies.comparing import prepare
    from tfgan_restart.studies.records import folder_for

    comparison = prepare(study, folder_for(file, out), jobs, shard, other_data=data is not None)
    if dry_run:
        _list_runs(comparison)
        return
    try:
        comparison.run(file)
    finally:  # a study that was stopped reports what it has
        _report(comparison, file.stem)
    if failed := comparison.left():
        logs = comparison.folder.log_file(failed[0]).parent
        raise click.ClickException(f"{len(failed)} run(s) failed. See {logs}; the same command tries them again.")


def _list_runs(comparison: "Comparison") -> None:
    from tfgan_restart.studies.estimating import estimate_seconds
    from tfgan_restart.studies.tables import as_text, duration

    seconds = estimate_seconds(comparison.left(), comparison.study.evaluate, comparison.shares[0])
    rows = [
        [str(trial), comparison.folder.read(trial).status, duration(seconds.get(trial.name, 0))]
        for trial in comparison.own
    ]
    click.echo(as_text([["run", "status", "time left"], *rows]))
    total = sum(seconds.values()) / max(1, min(len(comparison.shares), len(seconds)))
    click.echo(f"{len(seconds)} of {len(rows)} runs are left: about {duration(total)}, plus each run's start-up.")


def _report(comparison: "Comparison", title: str) -> None:
    from tfgan_restart.studies import tables

    study, arms = comparison.study, comparison.report(title)
    click.echo(f"{tables.method(study, arms)}\n\n{tables.as_text(tables.arms_table(study, arms))}\n")
    if study.grid:
        click.echo(f"{tables.as_text(tables.best_table(study, arms))}\n")
    click.echo(f"Report:  {comparison.folder.report_file}")
    click.echo(f"Results: {comparison.folder.results_file}")
