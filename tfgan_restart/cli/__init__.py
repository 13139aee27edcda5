"""The command line. Commands import what they need when they run, so that `--help` is instant."""

import click

from tfgan_restart.cli.compare import compare
from tfgan_restart.cli.evaluate import evaluate
from tfgan_restart.cli.export import export
from tfgan_restart.cli.sample import sample
from tfgan_restart.cli.terminal import Commands
from tfgan_restart.cli.train import train


@click.group(
    cls=Commands,
    commands=[train, sample, evaluate, export, compare],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="tfgan-restart")
def main() -> None:
    """Train GANs with restarting learning rates and conjugate gradients.

    Start with a bare `tfgan-restart train`, which learns handwritten digits in a few minutes.
    """
