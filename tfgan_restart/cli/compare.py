"""`tfgan-restart compare`."""

import re
from pathlib import Path
from typing import Any

import click

from tfgan_restart.cli.terminal import PATH
from tfgan_restart.pretrained.catalog import NETWORKS


def _shard(_: click.Context, __: click.Parameter, text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter("give K/N with K from 1 to N, such as 2/8.")
    return int(match[1]), int(match[2])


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
def compare(file: Path, **options: Any) -> None:
    """Train and score a study's arms over seeds, and say which differ."""
    from tfgan_restart.studies import comparing

    comparison = comparing.compare(file, **options)
    click.echo(comparison)
    if comparison.failed:
        logs = comparison.folder / "logs"
        raise click.ClickException(
            f"{len(comparison.failed)} run(s) failed. See {logs}; the same command tries them again."
        )
