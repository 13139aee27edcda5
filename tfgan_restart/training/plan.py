"""What to train, on what, and where: everything that can be settled or refused without TensorFlow."""

import hashlib
import json
import logging
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from tfgan_restart import own_code
from tfgan_restart.data.arrays import IN_MEMORY
from tfgan_restart.data.loading import Glance, ImageSet, glance, open_images, usual_crop
from tfgan_restart.data.locating import DIGITS, locate
from tfgan_restart.data.source import Source
from tfgan_restart.errors import UserError, command, existing, option
from tfgan_restart.hardware import cluster_role
from tfgan_restart.models.catalog import has_backbone
from tfgan_restart.models.inputs import InputSpace
from tfgan_restart.pretrained.catalog import BACKBONE
from tfgan_restart.runs.checkpoints import load_last
from tfgan_restart.runs.config import Config
from tfgan_restart.runs.exports import KERAS_FILE, About, is_saved_model
from tfgan_restart.runs.folder import Run
from tfgan_restart.settings.choosing import changes_on_resume, check_code_is_chosen, inheriting
from tfgan_restart.settings.defaults import DEFAULTS, Situation, steps_within, usual_sample_every, with_defaults
from tfgan_restart.settings.schema import Keys, Settings, own_parts
from tfgan_restart.startup import start_keras

_BACKBONE_DIGEST = ",".join(weights.digest for weights in BACKBONE)
_WEIGHTS_PATHS = {"features_path", "backbone_path"}

logger = logging.getLogger(__name__)


@dataclass
class Plan:
    settings: Settings
    source: Source
    run: Run | None  # None: the next free name under runs/
    chosen: Keys = field(default_factory=dict)
    resumed: Config | None = None
    own_networks: list[str] = field(default_factory=list)
    situation: Situation = field(default_factory=Situation)
    defaults: Mapping[str, Any] = field(default_factory=lambda: DEFAULTS)

    def fit_to(self, device: str, replicas: int, choices: Keys) -> None:
        """Settle what depends on the hardware. Users' own networks keep the general size and length."""
        if not self.resumed:
            self.look_at_data()
            if not self.own_networks:
                self._revise(device=device, replicas=replicas)
        self.settings = self.settings.replace(**choices)
        check_batch_divides(self.settings, replicas)

    def look_at_data(self) -> None:
        """Settle the model, the image size and transparency. For TFDS this starts TensorFlow."""
        if self.resumed or "transparency" in self.situation.for_data:
            return
        ours = not (self.own_networks or self.source.name == DIGITS)
        seen = glance(self.source) if ours else Glance([], transparent=False)
        keep = seen.transparent if self.settings.transparency == "auto" else self.settings.transparency == "keep"
        self.chosen = {key: value for key, value in self.chosen.items() if key != "transparency"}
        for_data = self.situation.for_data | {"transparency": "keep" if keep else "white"}
        self._revise(for_data=for_data, short_side=seen.short_side)
        if (
            self.has_backbone
            and "model" not in self.chosen
            and self.situation.alone
            and not self.settings.backbone_path
        ):
            try:
                for weights in BACKBONE:
                    weights.download()
            except UserError as error:
                logger.warning("Using dcgan, whose photos are poorer than those of projected. %s", error)
                self.chosen = self.chosen | {"model": "dcgan"}
                self._revise()

    def _revise(self, **facts: Any) -> None:
        self.situation = replace(self.situation, **facts)
        self.settings = _checked(with_defaults(self.chosen | {"data": self.source.name}, self.situation, self.defaults))
        if len(self.own_networks) == 2:  # a model then only lent its defaults
            self.settings = self.settings.replace(model=None)

    @property
    def has_backbone(self) -> bool:
        return has_backbone(self.settings.model) and "discriminator" not in self.own_networks

    @cached_property
    def data(self) -> ImageSet:
        data = open_images(self.source, self.settings.framing)
        if self.run and self.resumed and data.fingerprint != self.resumed.data_fingerprint:
            raise UserError(
                f"The data in {data.name} changed since the run began ({self.resumed.image_count} images then, "
                f"{len(data.images)} now). Give {option('data')} the original, or start a new run from this one "
                f"with: {command('train', init_from=self.run.path)}"
            )
        if self.settings.conditional:
            self._check_classes(data)
        return data

    def _check_classes(self, data: ImageSet) -> None:
        if len(data.class_counts()) < 2:
            why = data.classes if isinstance(data.classes, str) else "it has only one class"
            raise UserError(
                f"{option('conditional')} cannot learn {data.name}: {why}. Give a folder for each class, or name the "
                f"classes with {option('class')}."
            )
        if self.resumed and self.resumed.labels_digest != _digest(data):
            raise UserError(
                f"The classes in {data.name} changed since the run began. Give {option('data')} the original."
            )

    @cached_property
    def code(self) -> dict[str, list[str]]:
        versions = dict(self.resumed.code) if self.resumed else {}
        for name in set(own_parts(self.settings.as_keys()).values()):
            if (now := own_code.digest(name)) not in (before := versions.get(name, []))[-1:]:
                if before:
                    logger.warning("Warning: the code of %s has changed since this run last trained.", name)
                versions[name] = [*before, now]
        return versions

    @property
    def labels_digest(self) -> str | None:
        return _digest(self.data) if self.settings.conditional else None

    @property
    def space(self) -> InputSpace:
        return InputSpace(self.settings.latent_size, self.data.class_counts() if self.settings.conditional else {})

    def settled(self, settings: Settings) -> Settings:
        """The period is fixed here, once."""
        return settings.replace(period=settings.period_in_steps(len(self.data.images)))

    def paced(self, settings: Settings, seconds_per_step: float) -> Settings:
        """`settings` with steps in place of minutes, so that the run repeats and resumes as any other."""
        assert settings.minutes is not None
        steps = steps_within(settings.minutes, seconds_per_step)
        sample_every = self.chosen.get("sample_every", usual_sample_every(steps))
        return settings.replace(minutes=None, steps=steps, sample_every=sample_every)

    def config(self, settings: Settings) -> Config:
        """What the run records, given its final settings."""
        final, asked = settings.as_keys(), self.settings
        if self.resumed:
            follows = {key: how for key, how in self.resumed.from_length.items() if key not in self.chosen}
        else:
            follows = {"sample_every": {}} if "sample_every" not in self.chosen else {}
            follows |= {"monitor_every": {}} if asked.monitor_every is None else {}
            follows |= {"period": {"asked": str(asked.period)}} if asked.period.unit == "%" else {}
        from_length = {key: how | {"got": final[key]} for key, how in follows.items()}
        digest = _BACKBONE_DIGEST if self.has_backbone else None
        record: Keys = {"own_networks": self.own_networks, "classes": dict(self.space.classes), "code": self.code}
        digests: Keys = {"backbone_digest": digest, "labels_digest": self.labels_digest}
        return Config(
            settings, self.data.fingerprint, len(self.data.images), from_length=from_length, **record, **digests
        )

    @property
    def default_path(self) -> Path:
        data = Path(self.source.name).name.partition(".")[0]
        words = "-".join(filter(None, [data, *(self.settings.class_name or [])[:3], self.settings.model or "own"]))
        return Path("runs") / re.sub(r"\W+", "-", words).strip("-")


def plan_new(
    run: Run | None,
    chosen: Keys,
    array: np.ndarray | None,
    study_defaults: Mapping[str, Any] | None = None,
    own: Iterable[str] = (),
) -> Plan:
    """`own` has the roles for which the user brings a network."""
    defaults = study_defaults or DEFAULTS
    if run is not None and cluster_role() != "worker":
        run.check_vacant()
    asked = chosen
    if "init_from" in chosen:
        chosen, own = _from_parent(existing(chosen["init_from"]), chosen)
    source = _locate(with_defaults(chosen, tables=defaults), array)
    for key in _WEIGHTS_PATHS & chosen.keys():
        existing(chosen[key])
    for_data: Keys = {"crop": usual_crop(source)}
    if source.declared_size() == (28, 28):
        for_data["image_size"] = 28
    own = list(own)
    situation = Situation(for_data, own_networks=bool(own), alone=study_defaults is None)
    settings = _checked(with_defaults(chosen | {"data": source.name}, situation, defaults))
    check_code_is_chosen(settings.as_keys(), asked)
    if "batch_size" in chosen:
        check_batch_divides(settings, settings.replicas or 1)
    return Plan(settings, source, run, chosen, own_networks=own, situation=situation, defaults=defaults)


def plan_resume(run: Run, chosen: Keys, array: np.ndarray | None) -> Plan:
    config = run.read_config()
    recorded = config.settings
    if config.backbone_digest not in (None, _BACKBONE_DIGEST):
        raise UserError(f"{run.path} was trained against other frozen weights than this release has.")
    if "minutes" in chosen:
        chosen = dict(chosen)
        minutes, last = chosen.pop("minutes"), load_last(run, parts=())
        if not last.step:
            raise UserError(f"{run.path} has saved no steps, so its pace is unknown. Leave out {option('minutes')}.")
        chosen["steps"] = max(last.step, steps_within(minutes, last.seconds / last.step))
    asked = recorded.replace(**chosen)
    resolved: Keys = {"period": str(asked.replace(steps=recorded.steps).period_in_steps(config.image_count))}
    if asked.transparency == "auto":
        resolved["transparency"] = recorded.transparency
    if recorded.model is None:
        resolved["model"] = None
    if asked.init_from:
        resolved["init_from"] = str(Path(asked.init_from).expanduser().resolve())
    changes = changes_on_resume(run.path, recorded.as_keys(), chosen, resolved)
    check_code_is_chosen(recorded.as_keys(), chosen)
    if asked.monitor_samples != recorded.monitor_samples and run.best_file.exists():
        raise UserError(f"{run.path} has scores of another count. Leave out {option('monitor_samples')}.")
    if config.from_length.get("sample_every") == {"got": recorded.sample_every}:
        changes.setdefault("sample_every", usual_sample_every(asked.steps))  # or an extended trial would draw thousands
    settings = recorded.replace(**changes)
    try:
        source = _locate(settings, array)
    except UserError as error:
        raise UserError(f"{error} If the run's data has moved, give its new place with {option('data')}.") from error
    return Plan(_checked(settings.replace(data=source.name)), source, run, changes, config, config.own_networks)


def _from_parent(path: Path, chosen: Keys) -> tuple[Keys, list[str]]:
    if not is_saved_model(path):
        config = Run(path).read_config()
        return inheriting(path, config.settings.as_keys(), chosen), config.own_networks
    if not (path / KERAS_FILE).exists():
        raise UserError(f"{path} has no {KERAS_FILE}, so it can be sampled but not trained further. Give a run.")
    if "data" not in chosen:
        raise UserError(f"An export does not hold its images. Give {option('data')}.")
    recorded = About.read(path).settings
    if "model" not in recorded:
        start_keras()
        from tfgan_restart.training.first_networks import exported_generator, settings_for

        return inheriting(path, {}, settings_for({"generator": exported_generator(path)}, chosen)), ["generator"]
    return inheriting(path, recorded, chosen), []


def _digest(data: ImageSet) -> str:
    return hashlib.sha256(json.dumps(data.classes).encode()).hexdigest()


def _locate(settings: Settings, array: np.ndarray | None) -> Source:
    if array is None and settings.data == IN_MEMORY:
        raise UserError("This run was trained on an array in memory. Give the same images as its data.")
    return locate(settings.data if array is None else array, settings.class_name)


def _checked(settings: Settings) -> Settings:
    paths = {key: path for key in _WEIGHTS_PATHS if (path := getattr(settings, key))}
    return settings.replace(**{key: str(Path(path).expanduser().absolute()) for key, path in paths.items()})


def check_batch_divides(settings: Settings, replicas: int) -> None:
    if settings.batch_size % replicas:
        raise UserError(
            f"A batch of {settings.batch_size} does not divide among {replicas} replicas. Change "
            f"{option('batch_size')} or {option('replicas')}."
        )
