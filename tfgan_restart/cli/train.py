"""`tfgan-restart train`."""

from pathlib import Path
from typing import Any, get_args

import click

from tfgan_restart.cli.terminal import PATH, TopicCommand, TopicOption
from tfgan_restart.hardware import cluster_role
from tfgan_restart.runs.folder import Run
from tfgan_restart.runs.settings import Settings, details, flag

_METAVARS: dict[Any, str] = {int: "N", float: "X", str: "TEXT"}


def _setting_option(name: str) -> click.Option:
    """Values stay text here, so that flags and files meet the same validation."""
    field, extra = Settings.model_fields[name], details(name)
    kind = (get_args(field.annotation) or [field.annotation])[0]
    default = extra["usual"] or field.default
    choices = f" One of: {', '.join(extra['choices'])}." if extra["choices"] else ""
    return TopicOption(
        [flag(field.alias or name), name],
        topic=extra["group"],
        metavar="NAME" if choices else _METAVARS[kind],
        help=f"{field.description}{choices}" + ("" if default is None else f"  [default: {default}]"),
    )


_RUN_OPTIONS = [
    TopicOption(["--out"], topic="Run", type=PATH, help="A new folder.  [default: a free name under runs/]"),
    TopicOption(["--resume"], topic="Run", type=PATH, help="Continue this run. --steps extends it."),
    TopicOption(["--config"], topic="Run", type=PATH, help="A TOML file of settings. Flags win."),
]


@click.command(cls=TopicCommand, params=[*_RUN_OPTIONS, *map(_setting_option, Settings.model_fields)])
def train(out: Path | None, resume: Path | None, **settings: Any) -> None:
    """Train a GAN and write its run folder."""
    if resume and out and resume.resolve() != out.resolve():
        raise click.UsageError("--resume continues a run in its own folder. Leave out --out.")

    from tfgan_restart.runs import training

    run = Run(training.train(resume or out, resume=resume is not None, **settings))
    if cluster_role() != "worker":
        click.echo(f"Samples: {run.grid_file(run.read_config().settings.steps)}")
        click.echo(f"Real:    {run.samples / 'real.png'}")
        click.echo(f"Curves:  {run.curves_file}")
        click.echo(f"Next:    {run.command('sample')} --out walk.gif")
