"""From what the user chose to a full set of settings, by the tables of `defaults.toml`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tfgan_restart.settings.choosing import read_toml
from tfgan_restart.settings.schema import MAX_STEPS, Keys, Settings, about, validated

DEFAULTS = read_toml(Path(__file__).with_name("defaults.toml"))

_SHARE_FOR_STEPS = 0.9  # of `minutes`. The rest is for start-up, monitoring and saving


def with_defaults(chosen: Keys, for_data: Keys | None = None, tables: Mapping[str, Any] = DEFAULTS) -> Settings:
    """`for_data` is what the images themselves suggest."""
    upper = tables["preset"].get(chosen.get("preset"), {}) | chosen
    draft = tables["general"] | (for_data or {}) | upper
    rates = {f"{player}_rate": tables["rate"].get(draft[f"{player}_optimizer"].split("-")[0]) for player in "gd"}
    values = (
        tables["general"]
        | tables["model"].get(draft["model"], {})
        | {key: rate for key, rate in rates.items() if rate}
        | (for_data or {})
        | tables["crop"].get(draft["crop"], {})
        | tables["data"].get(draft["data"], {})
        | upper
    )
    return validated({"sample_every": usual_sample_every(values["steps"])} | values)


def steps_within(minutes: float, seconds_per_step: float) -> int:
    return min(max(1, int(_SHARE_FOR_STEPS * 60 * minutes / seconds_per_step)), MAX_STEPS)


def usual_sample_every(steps: int) -> int:
    return max(1, steps // 10)


def default_in_words(key: str) -> str:
    if any(key in recipe for recipe in DEFAULTS["model"].values()):
        return about(key).usual or "by model"
    value = DEFAULTS["general"].get(key, "")
    return about(key).usual or ("off" if value is False else str(value))
