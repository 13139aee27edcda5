"""From a study to the exact settings of each run. Whatever can be refused is refused here."""

import hashlib
import json
import logging
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tfgan_restart import own_code
from tfgan_restart.data.framing import Size, format_size
from tfgan_restart.data.loading import ImageSet
from tfgan_restart.data.source import UnknownClass
from tfgan_restart.errors import UserError
from tfgan_restart.runs.checkpoints import load_last
from tfgan_restart.runs.config import ADDED_SINCE_VERSION_1
from tfgan_restart.runs.exports import KERAS_FILE, is_saved_model
from tfgan_restart.runs.folder import Run
from tfgan_restart.settings.defaults import DEFAULTS
from tfgan_restart.settings.schema import Keys, Settings, Tag, own_parts, tagged
from tfgan_restart.storage import file_digest
from tfgan_restart.studies.study import Cell, Study, located
from tfgan_restart.training.plan import Plan, plan_new

_CURVE_SCORES = 5

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trial:
    """One run of a study."""

    arm: str
    position: int
    point: Keys
    settings: Settings
    data_fingerprint: str
    parent_digest: str | None = None  # of the weights that it starts from
    labels_digest: str | None = None
    code_digests: tuple[str, ...] = ()  # of the user's own parts

    @property
    def name(self) -> str:
        """Changes with anything that could change the result, so old results are never taken for new."""
        keys = self.settings.as_keys(without=Tag.INCIDENTAL) | {"mirror": "on" if self.settings.mirror else "off"}
        # Spelled as in the first release, and a later setting counts only when in use, so that no run is renamed.
        keys = {key: value for key, value in keys.items() if value != ADDED_SINCE_VERSION_1.get(key)}
        words = re.sub(r"[^a-z0-9]+", "-", self.arm.lower())[:40].strip("-") or "arm"
        identity = [
            self.arm,
            keys,
            self.data_fingerprint,
            *filter(None, [self.parent_digest, self.labels_digest, self.code_digests]),
        ]
        return f"{words}-seed{self.settings.seed}-{digest(identity)}"

    def __str__(self) -> str:
        return ", ".join([self.arm, *point_words(self.point), f"seed {self.settings.seed}"])


def point_words(point: Keys) -> list[str]:
    return [f"{key} {shown(key, value)}" for key, value in point.items()]


def shown(key: str, value: Any) -> str:
    """Reports get shared, so a path loses its folders."""
    return Path(value).name if key in tagged(Tag.PATH) else str(value)


def code_digests(settings: Settings) -> tuple[str, ...]:
    return tuple(map(own_code.digest, own_parts(settings.as_keys()).values()))


def parent_digest(settings: Settings) -> str | None:
    if settings.init_from is None:
        return None
    if is_saved_model(Path(settings.init_from)):
        return file_digest(Path(settings.init_from, KERAS_FILE))
    state = load_last(Run(settings.init_from), ("generator", "discriminator")).state
    return hashlib.sha256(b"".join(array.tobytes() for arrays in state.values() for array in arrays)).hexdigest()


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def fitted_to_data(study: Study) -> Study:
    """A study of deer runs on all of a user's photos, while one that finds its classes keeps them."""
    classes = study.grid.get("class", [study.train["class"]] if "class" in study.train else [])
    for name in classes:
        try:
            _ = plan_new(None, next(study.cells()).chosen | {"class": name}, None).data
            return study
        except UnknownClass:
            continue
    if classes:
        logger.warning("The data has no class %s, so the study uses all of it.", " or ".join(map(repr, classes)))
    return study.without("class")


def plan_trials(study: Study, defaults: Keys = DEFAULTS, device: str = "CPU") -> list[Trial]:
    """Seed by seed, so that a study that is stopped early has whole pairs."""
    opened: dict[tuple[Any, ...], ImageSet] = {}
    planned, warned, labels = [], set(), {}
    for cell in _at_one_size(list(study.cells()), defaults):
        with located(", ".join([f"Arm {cell.arm!r}", *point_words(cell.point)])):
            settings, fingerprint, labels[cell.arm, cell.position] = _settled(
                study, plan_new(None, cell.chosen, None, defaults), device, opened
            )
            settings, warnings = _with_checked_rates(settings, cell.mean_rate)
        if warnings and cell.arm not in warned:
            warned.add(cell.arm)
            logger.warning("Warning: in arm %r, %s", cell.arm, warnings[0])
        planned.append((cell, settings, fingerprint))
    if len({(cell.position, fingerprint) for cell, _, fingerprint in planned}) > len(planned) // len(study.arms):
        raise UserError(
            "The arms train on different images, so their scores would not compare. Set data and image_size in [train]."
        )
    parents = {settings.init_from: settings for _, settings, _ in planned}
    digests = {path: parent_digest(settings) for path, settings in parents.items()}
    code = {repr(own_parts(settings.as_keys())): settings for _, settings, _ in planned}
    codes = {parts: code_digests(settings) for parts, settings in code.items()}
    return [
        Trial(
            cell.arm,
            cell.position,
            cell.point,
            settings.replace(seed=seed),
            fingerprint,
            digests[settings.init_from],
            labels[cell.arm, cell.position],
            codes[repr(own_parts(settings.as_keys()))],
        )
        for seed in study.seeds
        for cell, settings, fingerprint in planned
    ]


def _at_one_size(cells: list[Cell], defaults: Keys) -> list[Cell]:
    """Models differ in their usual image size, so the first arm's serves all."""
    sizes: dict[int, Size] = {}
    for cell in cells:
        if cell.position not in sizes and "image_size" not in cell.chosen:
            with located(", ".join([f"Arm {cell.arm!r}", *point_words(cell.point)])):
                (plan := plan_new(None, cell.chosen, None, defaults)).look_at_data()
            sizes[cell.position] = plan.settings.image_size
    usual = {position: {"image_size": format_size(size)} for position, size in sizes.items()}
    return [
        cell if "init_from" in cell.chosen else replace(cell, chosen=usual.get(cell.position, {}) | cell.chosen)
        for cell in cells
    ]


def _settled(
    study: Study, plan: Plan, device: str, opened: dict[tuple[Any, ...], ImageSet]
) -> tuple[Settings, str, str | None]:
    plan.fit_to(device, plan.settings.replicas or 1, {})
    settings = plan.settings
    images = (repr(settings.as_keys(only=Tag.IMAGES)), settings.conditional)
    plan.data = opened[images] = opened.get(images) or plan.data
    if len(plan.data.images) < 2:
        raise UserError(f"{plan.data.name} has only one image, and a score needs at least two. Give more.")
    if settings.monitor_every is None:  # a lone run goes by the clock, but curves with bands need the same steps
        settings = settings.replace(monitor_every=max(1, settings.steps // _CURVE_SCORES))
    for network in ("quick", "inception-v3"):  # monitoring needs the same weights
        settings = settings.replace(
            features_path=settings.features_path or study.evaluate.arguments(network)["features_path"]
        )
    return plan.settled(settings), plan.data.fingerprint, plan.labels_digest


def _with_checked_rates(settings: Settings, mean_rate: bool) -> tuple[Settings, list[str]]:
    from tfgan_restart.training.optimizers import players

    warnings = [warning for player in players(settings) if (warning := player.check_rates())]
    if not mean_rate:
        return settings, warnings
    for prefix, player in zip("gd", players(settings), strict=True):
        # Rounded, so that the run has the same name on every machine.
        mean = float(f"{player.rates().mean(dtype=float):.5g}")
        settings = settings.replace(
            **{f"{prefix}_rate": mean, f"{prefix}_schedule": "constant", f"{prefix}_schedule_args": None}
        )
    return settings, []
