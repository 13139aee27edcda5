"""`tfgan-restart sample`."""

from pathlib import Path

import click

from tfgan_restart.cli.terminal import PATH, seed_option, weights_option
from tfgan_restart.storage import unused


@click.command()
@click.argument("source", metavar="RUN|SAVED_MODEL", type=PATH)
@click.option(
    "--out",
    type=PATH,
    help="grid.png, images.npz, walk.gif, or a folder for separate PNGs.  [default: samples.png]",
)
@click.option("--count", type=click.IntRange(1), help="How many images.  [default: 64; 16 for a GIF]")
@seed_option
@weights_option
def sample(source: Path, out: Path | None, count: int | None, seed: int, weights: str) -> None:
    """Draw images from a trained generator."""
    from tfgan_restart.inference import sampling

    out = out or unused(Path("samples.png"))
    written = sampling.sample(source, out, count, seed, weights)
    click.echo(f"Wrote {written:,} sample(s) to {out}")
