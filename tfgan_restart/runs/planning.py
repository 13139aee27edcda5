"""What to train, on what, and where: everything that can be settled or refused without TensorFlow."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from tfgan_restart.data.arrays import IN_MEMORY
from tfgan_restart.data.framing import Framing, parse_size
from tfgan_restart.data.loading import ImageSet, open_images, usual_crop
from tfgan_restart.data.locating import DIGITS, locate
from tfgan_restart.data.source import Source
from tfgan_restart.errors import UserError, missing_path
from tfgan_restart.hardware import cluster_role
from tfgan_restart.runs.checkpoints import load_last
from tfgan_restart.runs.defaults import DEMO, period_in_steps, steps_within, usual_sample_every, with_defaults
from tfgan_restart.runs.folder import Config, Run
from tfgan_restart.runs.settings import FIELDS, HARDWARE, Settings, flag, validated

# A resumed run may change these. The rest would make it another experiment.
_CHANGEABLE = {"steps", "data", "features_path", "sample_every", "checkpoint_every", "checkpoint_minutes"} | {
    key
    for key, declared in FIELDS.items()
    if declared.json_schema_extra["group"] == HARDWARE  # type: ignore[index]
}
_NETWORK_KEYS = ("model", "width", "latent_size", "image_size")


@dataclass
class Plan:
    settings: Settings
    source: Source
    run: Run | None  # None: the next free name under runs/
    resumed: Config | None = None
    chosen: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def data(self) -> ImageSet:
        data = open_images(self.source, Framing(self._image_size(), self.settings.crop))
        if self.run and self.resumed and data.fingerprint != self.resumed.data_fingerprint:
            raise UserError(
                f"The data in {data.name} changed since the run began ({self.resumed.image_count} images then, "
                f"{len(data.images)} now). Give --data the original, or start a new run from this one with: "
                f"{self.run.command('train --init-from')}"
            )
        return data

    def settled(self, settings: Settings) -> Settings:
        """`settings` with what follows from the data. The period is fixed here, once."""
        count, height, width, _ = self.data.images.shape
        return settings.replace(image_size=(height, width), period=period_in_steps(settings, count))

    def paced(self, settings: Settings, seconds_per_step: float) -> Settings:
        """`settings` with steps in place of minutes, so that the run repeats and resumes as any other."""
        assert settings.minutes is not None
        steps = steps_within(settings.minutes, seconds_per_step)
        sample_every = self.chosen.get("sample_every", usual_sample_every(steps))
        return settings.replace(minutes=None, steps=steps, sample_every=sample_every)

    @property
    def default_path(self) -> Path:
        data = Path(self.source.name).name.partition(".")[0]
        words = "-".join(filter(None, [data, self.settings.class_name, self.settings.model]))
        return Path("runs") / re.sub(r"\W+", "-", words).strip("-")

    def _image_size(self) -> tuple[int, int]:
        if self.settings.image_size is not None:
            return parse_size(self.settings.image_size)
        if self.settings.crop == "face":
            return 64, 64
        return (28, 28) if self.source.declared_size() == (28, 28) else (32, 32)


def plan_new(run: Run | None, chosen: dict[str, Any], array: np.ndarray | None) -> Plan:
    if run is not None and cluster_role() != "worker":
        run.check_vacant()
    if "init_from" in chosen:
        chosen = _inherit(chosen)
    draft = validated(chosen)
    source = _locate(draft, array)
    for_data = {"crop": usual_crop(source)} | (DEMO if source.name == DIGITS else {})
    if draft.features_path and not Path(draft.features_path).expanduser().exists():
        raise missing_path(Path(draft.features_path).expanduser())
    return Plan(_checked(with_defaults(chosen | {"data": source.name}, for_data)), source, run, chosen=chosen)


def plan_resume(run: Run, chosen: dict[str, Any], array: np.ndarray | None) -> Plan:
    config = run.read_config()
    recorded = config.settings.as_keys()
    if "minutes" in chosen:
        chosen = dict(chosen)
        minutes, last = chosen.pop("minutes"), load_last(run, parts=())
        if not last.step:
            raise UserError(f"{run.path} has saved no steps, so its pace is unknown. Leave out --minutes.")
        chosen["steps"] = max(last.step, steps_within(minutes, last.seconds / last.step))
    asked = config.settings.replace(**chosen)
    # Compared as resolved, so that the first command with --resume added is no conflict.
    same = {"period": str(period_in_steps(asked.replace(steps=recorded["steps"]), config.image_count))}
    if asked.init_from:
        same["init_from"] = str(Path(asked.init_from).expanduser().resolve())
    for key in chosen:
        if key not in _CHANGEABLE and same.get(key, chosen[key]) != recorded.get(key):
            raise UserError(
                f"{run.path} was trained with {key} = {recorded.get(key)!r}, so it cannot resume with "
                f"{flag(key)} {chosen[key]}. Leave that out, or start a new run with --init-from."
            )
    changes = {key: value for key, value in chosen.items() if key in _CHANGEABLE}
    if recorded["sample_every"] == usual_sample_every(recorded["steps"]):  # or an extended trial would draw thousands
        changes.setdefault("sample_every", usual_sample_every(asked.steps))
    settings = config.settings.replace(**changes)
    try:
        source = _locate(settings, array)
    except UserError as error:
        raise UserError(f"{error} If the run's data has moved, give its new place with --data.") from error
    return Plan(_checked(settings.replace(data=source.name)), source, run, config, chosen)


def _inherit(chosen: dict[str, Any]) -> dict[str, Any]:
    """A run that starts from another has its networks and, unless told otherwise, its data."""
    parent = Run(chosen["init_from"])
    recorded = parent.read_config().settings.as_keys()
    for key in _NETWORK_KEYS:
        if chosen.get(key, recorded[key]) != recorded[key]:
            raise UserError(
                f"The networks of {parent.path} have {key} = {recorded[key]!r}, so they cannot start a run with "
                f"{flag(key)} {chosen[key]}. Leave that out."
            )
    keys = [*_NETWORK_KEYS, "loss", "crop", *(() if "data" in chosen else ("data", "class"))]
    inherited = {key: recorded[key] for key in keys if key in recorded}
    return inherited | chosen | {"init_from": str(parent.path.resolve())}


def _locate(settings: Settings, array: np.ndarray | None) -> Source:
    if array is None and settings.data == IN_MEMORY:
        raise UserError("This run was trained on an array in memory. Give the same images as its data.")
    return locate(settings.data if array is None else array, settings.class_name)


def _checked(settings: Settings) -> Settings:
    if settings.replicas is not None:
        check_batch_divides(settings, settings.replicas)
    if settings.features_path is not None:
        return settings.replace(features_path=str(Path(settings.features_path).expanduser().absolute()))
    return settings


def check_batch_divides(settings: Settings, replicas: int) -> None:
    if settings.batch_size % replicas:
        raise UserError(
            f"A batch of {settings.batch_size} does not divide among {replicas} replicas. Change --batch-size or "
            "--replicas."
        )
