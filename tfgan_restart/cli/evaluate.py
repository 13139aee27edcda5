"""`tfgan-restart evaluate`."""

import json
from typing import Any

import click

from tfgan_restart.cli.terminal import PATH, seed_option, weights_option
from tfgan_restart.data.framing import CROPS
from tfgan_restart.metrics.catalog import DEFAULT_SAMPLES
from tfgan_restart.pretrained.catalog import DEFAULT_NETWORK, NETWORKS


@click.command(context_settings={"show_default": True})
@click.argument("fake", metavar="RUN|SAVED_MODEL|IMAGES")
@click.option(
    "--data",
    "real",
    metavar="REAL",
    help="Images, a mu/sigma .npz, or a generator.  [default: a run's own data]",
)
@click.option(
    "--class", "class_name", multiple=True, help="Keep a class of the real images, and of a conditional generator."
)
@click.option("--crop", type=click.Choice(list(CROPS)), help="For the real images.  [default: the run's]")
@click.option("--image-size", help="N or HEIGHTxWIDTH, for both sides.  [default: the generated images']")
@click.option(
    "--features",
    type=click.Choice(list(NETWORKS)),
    default=DEFAULT_NETWORK,
    help="The feature network. quick gives quick-FID, a cheap score with a scale of its own.",
)
@click.option("--features-path", type=PATH, help="Its weights, in place of their download.")
@click.option("--samples", type=int, default=DEFAULT_SAMPLES, help="The most images on each side.")
@click.option("--real-samples", type=int, help="The most real images, if that should differ.")
@seed_option
@weights_option
@click.option("--save-stats", type=PATH, help="Write the real side's mu and sigma to this .npz.")
@click.option("--nearest", type=PATH, help="Write a .png of the samples closest to real images, beside them.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def evaluate(as_json: bool, **arguments: Any) -> None:
    """Score generated images against real ones: FID, copies and more."""
    from tfgan_restart.inference import evaluation

    scores = evaluation.evaluate(**arguments)
    click.echo(json.dumps(vars(scores)) if as_json else scores)
