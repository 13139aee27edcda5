"""From what the user chose to a full set of settings, by the tables of `defaults.toml`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tfgan_restart.data.framing import parse_size
from tfgan_restart.own_code import is_own
from tfgan_restart.settings.choosing import LENGTHS, read_toml
from tfgan_restart.settings.schema import MAX_STEPS, Keys, Settings, about, validated
from tfgan_restart.settings.types import MIN_SIDE

DEFAULTS = read_toml(Path(__file__).with_name("defaults.toml"))

_SMALLEST_PHOTO = 32
_SHARE_FOR_STEPS = 0.9  # of `minutes`. The rest is for start-up, monitoring and saving


@dataclass(frozen=True)
class Situation:
    """What the defaults depend on besides other settings."""

    for_data: Keys = field(default_factory=dict)  # what the source itself suggests
    short_side: int | None = None  # of a typical image. None where our choice of model and size does not apply
    device: str | None = None
    replicas: int = 1
    own_networks: bool = False
    alone: bool = True  # a study's runs must repeat, so they never go by the clock or fall back to another model


_UNKNOWN = Situation()


def with_defaults(chosen: Keys, situation: Situation = _UNKNOWN, tables: Mapping[str, Any] = DEFAULTS) -> Settings:
    upper = tables["preset"].get(chosen.get("preset"), {}) | chosen
    upper = tables["data"].get(upper.get("data", tables["general"]["data"]), {}) | upper
    side = situation.short_side
    photos = side is not None and min(parse_size(upper.get("image_size", side))) >= _SMALLEST_PHOTO
    draft = tables["general"] | (tables["photos"] if photos else {}) | situation.for_data | upper
    recipe = dict(tables["model"].get(draft["model"], {}))
    if side is not None and "image_size" in recipe:
        recipe["image_size"] = max(MIN_SIDE, min(side, recipe["image_size"]))
    rates = {f"{player}_rate": _rate(tables, draft, player) for player in "gd"}
    values = draft | recipe | {key: rate for key, rate in rates.items() if rate} | situation.for_data
    values |= tables["crop"].get(draft["crop"], {}) | upper
    if is_own(draft["model"]) and values["precision"] == "auto":  # its layers may not be written for mixed precision
        values["precision"] = "float32"
    if situation.device is not None:
        by_device = tables["device"].get(situation.device, {})
        values |= _size(tables, situation, by_device | values) | upper
        values |= by_device if situation.alone and not upper.keys() & LENGTHS else {}
    if "d_schedule" not in upper and not situation.own_networks and _restarts(tables, values):
        values |= tables["restarts"]["settings"] | upper
    return validated({"sample_every": usual_sample_every(values["steps"])} | values)


def _restarts(tables: Mapping[str, Any], values: Keys) -> bool:
    return values["g_optimizer"] == values["d_optimizer"] == "adam" and any(
        values["model"] == case["model"]
        and values["data"] == case.get("data", values["data"])
        and values["width"] >= case.get("from_width", 0)
        for case in tables.get("restarts", {}).get("where", [])
    )


def _rate(tables: Mapping[str, Any], values: Keys, player: str) -> float | None:
    family = values[f"{player}_optimizer"].split("-")[0]
    rates = tables["rate"].get(f"{values['model']} {family}") or tables["rate"].get(family)
    return rates and rates["gd".index(player)]


def _size(tables: Mapping[str, Any], situation: Situation, values: Keys) -> Keys:
    """Never from a measured pace, so that the same flags give the same networks."""
    time = values.get("minutes", 0) * 64**2 / math.prod(parse_size(values["image_size"]))
    rows = [row for row in tables["size"].get(situation.device, {}).get(values["model"], []) if row[0] <= time]
    _, width, batch_size = rows[-1] if rows else (0, values["width"], values["batch_size"])
    return {"width": width, "batch_size": situation.replicas * math.ceil(batch_size / situation.replicas)}


def steps_within(minutes: float, seconds_per_step: float) -> int:
    return min(max(1, int(_SHARE_FOR_STEPS * 60 * minutes / seconds_per_step)), MAX_STEPS)


def usual_sample_every(steps: int) -> int:
    return max(1, steps // 10)


def default_in_words(key: str) -> str:
    if any(key in recipe for recipe in DEFAULTS["model"].values()):
        return about(key).usual or "by model"
    value = DEFAULTS["general"].get(key, "")
    return about(key).usual or ("off" if value is False else str(value))
