"""The one pure function from what the user chose, and the facts of a run, to all of its settings."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tfgan_restart.data.framing import parse_size
from tfgan_restart.data.views import Views
from tfgan_restart.errors import UserError, option
from tfgan_restart.settings.choosing import LENGTHS, read_toml
from tfgan_restart.settings.schema import MAX_STEPS, Keys, Settings, about, validated
from tfgan_restart.settings.types import MIN_SIDE
from tfgan_restart.support.own_code import is_own

DEFAULTS = read_toml(Path(__file__).with_name("defaults.toml"))
BATCH_FOR_A_GPU = 64  # with less each, several cards wait on each other, and they cannot use XLA

_SMALLEST_PHOTO = 32
_NEAR = 0.15  # as the logarithm of a ratio
_SHARE_FOR_STEPS = 0.9  # of `minutes`. The rest is for start-up, monitoring and saving
_SCORES_IN_A_STUDY = 5
_HEAD_START, _HEAD_START_BASE = (
    {"model": "projected", "width": 32, "latent_size": 100},
    (64, 64),
)  # what it was made for


@dataclass(frozen=True)
class Machine:
    gpus: int
    bfloat16: bool
    threads: int
    workers: int = 0  # in the cluster that TF_CONFIG describes


@dataclass(frozen=True)
class Facts:
    """What the settings depend on besides the user's choices. Whatever follows from a fact that is None stays open."""

    for_data: Keys = field(default_factory=dict)  # what the source itself suggests
    short_side: int | None = None  # of a typical image, where our choice of model and size applies
    transparent: bool | None = None
    image_count: int | None = None
    own_networks: tuple[str, ...] = ()  # the roles that no model fills
    in_study: bool = False  # its runs must repeat, so they never go by the clock
    device: str | None = None
    machine: Machine | None = None
    seconds_per_step: float | None = None
    monitoring: Keys = field(default_factory=dict)  # as much as fits in the time


def resolve(chosen: Keys, facts: Facts = Facts(), tables: Mapping[str, Any] = DEFAULTS) -> Settings:
    """Every setting: the user's, and for the rest what the `tables` of defaults give for these facts."""
    upper = tables["preset"].get(chosen.get("preset"), {}) | chosen
    upper = tables["data"].get(upper.get("data", tables["general"]["data"]), {}) | upper
    values = _recipe(upper, facts, tables)
    # Users' own networks keep the general size and length.
    if facts.device and (not facts.own_networks or ("init_from" in chosen and not facts.in_study)):
        by_device = tables["device"].get(facts.device, {})
        values |= _size(tables, facts, by_device | values) | upper
        values |= {} if facts.in_study or upper.keys() & LENGTHS else by_device
    if "d_schedule" not in upper and not facts.own_networks and _restarts(tables, values):
        values |= tables["restarts"]["settings"] | upper
    if values["transparency"] == "auto" and facts.transparent is not None:
        values["transparency"] = "keep" if facts.transparent else "white"
    if "init_from" not in values:
        values["head_start"] = _head_start(values, facts, upper.get("head_start"))
    if facts.machine:
        values |= _hardware(values, facts.machine)
    if facts.seconds_per_step and "minutes" in values:
        values["steps"] = steps_within(values.pop("minutes"), facts.seconds_per_step)
    usual = {"sample_every": usual_sample_every(values["steps"])}
    if facts.in_study:  # curves with bands need the same steps in each run
        usual["monitor_every"] = max(1, values["steps"] // _SCORES_IN_A_STUDY)
    settings = validated(usual | values | facts.monitoring | ({"model": None} if len(facts.own_networks) == 2 else {}))
    if min(Views(settings.image_size, settings.doublings).size) < MIN_SIDE * bool(settings.doublings):
        raise UserError(f"That leaves under {MIN_SIDE} px to start from. Lower {option('doublings')}.")
    if "batch_size" in chosen or facts.device:
        _check_batch_divides(settings.batch_size, _replicas(values, facts))
    return settings.replace(period=settings.period_in_steps(facts.image_count)) if facts.image_count else settings


def _recipe(upper: Keys, facts: Facts, tables: Mapping[str, Any]) -> Keys:
    """The defaults that follow from the images, the model and the optimizers, under the `upper` values."""
    side = facts.short_side
    photos = side is not None and min(parse_size(upper.get("image_size", side))) >= _SMALLEST_PHOTO
    draft = tables["general"] | (tables["photos"] if photos else {}) | facts.for_data | upper
    recipe = dict(tables["model"].get(draft["model"], {}))
    base = recipe.pop("base_size", None)
    if side is not None and "image_size" in recipe:
        recipe["image_size"] = _size_near(side, recipe["image_size"], base)
    for index, player in enumerate("gd"):
        family = draft[f"{player}_optimizer"].split("-")[0]
        if rates := tables["rate"].get(f"{draft['model']} {family}") or tables["rate"].get(family):
            recipe[f"{player}_rate"] = rates[index]
    values = draft | recipe | facts.for_data | tables["crop"].get(draft["crop"], {}) | upper
    if base and "doublings" not in upper and not facts.own_networks:
        size = parse_size(values["image_size"])
        by_area, most = round(math.log2(math.prod(size) / base**2) / 2), int(math.log2(min(size) / MIN_SIDE))
        values["doublings"] = max(0, min(by_area, most))
    if values["doublings"] and (facts.own_networks or "base_size" not in DEFAULTS["model"].get(draft["model"], {})):
        raise UserError(f"These networks have no detail stage. Leave out {option('doublings')}.")
    if is_own(draft["model"]) and values["precision"] == "auto":  # its layers may not be written for mixed precision
        values["precision"] = "float32"
    return values


def _size_near(side: int, largest: int, base: int | None) -> int:
    """The images' own size, up to `largest`. One near a doubling of `base` becomes that, so that the run can grow."""
    doubled = [base << n for n in range(1, 5) if abs(math.log(side / (base << n))) < _NEAR] if base else []
    return max(MIN_SIDE, min(*doubled or [side], largest))


def _head_start(values: Keys, facts: Facts, asked: bool | None) -> bool:
    """A study judges methods, so it takes a head start only when asked."""
    fits = (
        all(values[key] == value for key, value in _HEAD_START.items())
        and Views(parse_size(values["image_size"]), values["doublings"]).size == _HEAD_START_BASE
        and values["transparency"] != "keep"
        and not facts.own_networks
    )
    if asked and not fits and facts.device and facts.image_count:  # until then, the sizes are still open
        sizes = ", ".join(option(key, value) for key, value in _HEAD_START.items())
        raise UserError(
            f"The head start needs {sizes}, and opaque squares that double from {_HEAD_START_BASE[0]} px. "
            f"Give those, or turn {option('head_start')} off."
        )
    return fits and not facts.in_study if asked is None else asked


def _restarts(tables: Mapping[str, Any], values: Keys) -> bool:
    return values["g_optimizer"] == values["d_optimizer"] == "adam" and any(
        values["model"] == case["model"]
        and values["data"] == case.get("data", values["data"])
        and values["width"] >= case.get("from_width", 0)
        for case in tables.get("restarts", {}).get("where", [])
    )


def _size(tables: Mapping[str, Any], facts: Facts, values: Keys) -> Keys:
    """The width and batch for the time. No measured speed counts, so the same flags give the same networks."""
    time = (
        values.get("minutes", 0) * 64**2 / math.prod(Views(parse_size(values["image_size"]), values["doublings"]).size)
    )
    rows = [row for row in tables["size"].get(facts.device, {}).get(values["model"], []) if row[0] <= time]
    _, width, batch_size = rows[-1] if rows else (0, values["width"], values["batch_size"])
    replicas = _replicas(values, facts)
    return {"width": width, "batch_size": replicas * math.ceil(batch_size / replicas)}


def _replicas(values: Keys, facts: Facts) -> int:
    """How many share a batch, over all workers."""
    if facts.machine and facts.machine.workers:
        return facts.machine.workers * (facts.machine.gpus or 1)
    return values.get("replicas", 1)


def _hardware(values: Keys, machine: Machine) -> Keys:
    """What a run records of its machine. An automatic choice of XLA stays automatic, so that it resumes on another."""
    batch = values["batch_size"]
    most = 1 if values["xla"] == "on" else min(machine.gpus, batch // BATCH_FOR_A_GPU)
    sharing = machine.gpus if machine.workers else max((n for n in range(1, most + 1) if batch % n == 0), default=1)
    native = "bfloat16" if machine.bfloat16 else "float32"
    precision = native if values["precision"] == "auto" else values["precision"]
    return {"replicas": values.get("replicas", sharing or 1), "threads": machine.threads, "precision": precision}


def _check_batch_divides(batch_size: int, replicas: int) -> None:
    if batch_size % replicas:
        raise UserError(
            f"A batch of {batch_size} does not divide among {replicas} replicas. Change {option('batch_size')} or "
            f"{option('replicas')}."
        )


def steps_within(minutes: float, seconds_per_step: float) -> int:
    return min(max(1, int(_SHARE_FOR_STEPS * 60 * minutes / seconds_per_step)), MAX_STEPS)


def usual_sample_every(steps: int) -> int:
    return max(1, steps // 10)


def default_in_words(key: str) -> str:
    if any(key in recipe for recipe in DEFAULTS["model"].values()):
        return about(key).usual or "by model"
    value = DEFAULTS["general"].get(key, "")
    return about(key).usual or ("off" if value is False else str(value))
