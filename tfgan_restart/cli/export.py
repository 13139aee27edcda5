"""`tfgan-restart export`."""

from pathlib import Path

import click

from tfgan_restart.cli.terminal import PATH, weights_option
from tfgan_restart.inference import exporting


@click.command()
@click.argument("run", type=PATH)
@click.option("--out", type=PATH, help="A new folder, or NAME.tflite.  [default: a free name under saved_models/]")
@weights_option
def export(run: Path, out: Path | None, weights: str) -> None:
    """Write a run's generator as a SavedModel and a .keras file, or for LiteRT."""
    folder = exporting.export(run, out, weights)
    if folder.is_file():
        click.echo(f"LiteRT: {folder}\nCard:   {folder.with_suffix('.md')}")
    else:
        click.echo(
            f"SavedModel: {folder}\nKeras:      {folder / exporting.KERAS_FILE}\nCard:       {folder / 'README.md'}"
        )
