"""`tfgan-restart export`."""

from pathlib import Path

import click

from tfgan_restart.cli.terminal import PATH, weights_option
from tfgan_restart.inference import exporting


@click.command()
@click.argument("run", type=PATH)
@click.option("--out", type=PATH, help="A new folder.  [default: a free name under saved_models/]")
@weights_option
def export(run: Path, out: Path | None, weights: str) -> None:
    """Write a run's generator as a SavedModel and a .keras file."""
    folder = exporting.export(run, out, weights)
    click.echo(f"SavedModel: {folder}")
    click.echo(f"Keras:      {folder / exporting.KERAS_FILE}")
