"""From what the user gave to a full set of settings."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tfgan_restart.errors import UserError, missing_path
from tfgan_restart.models.catalog import MODELS
from tfgan_restart.runs.settings import MAX_STEPS, PERIOD, Settings, validated

# The restart paper's recipe. It names every value that our defaults could ever change.
PAPER = {
    "model": "dcgan",
    "width": 64,
    "latent_size": 100,
    "ema": 0.0,
    "steps": 100_000,
    "batch_size": 64,
    "d_updates": 1,
    "augment": "none",
    "mirror": "off",
    "r1": 0.0,
    "g_optimizer": "adam",
    "d_optimizer": "adam",
    "g_rate": 1e-3,
    "d_rate": 1e-3,
    "adam_beta1": 0.5,
    "adam_beta2": 0.999,
    "g_schedule": "constant",
    "d_schedule": "restart",
    "period": "10%",
    "period_factor": 1.0,
    "peak_factor": 0.8,
    "floor": 0.2,
    "growth": "geometric",
    "precision": "float32",
}

# Sized for about three minutes on two cores, with no download.
DEMO = {"width": 24, "steps": 5000, "batch_size": 32, "monitor_every": 0}

_PLAIN_RATE = 5e-3  # for SGD and CG: the top of the CG paper's grid
_MOMENTUM_RATE = 1e-3

_SHARE_FOR_STEPS = 0.9  # of `minutes`. The rest is for start-up, monitoring and saving

# What `config.toml` holds besides settings, so that it can serve as a settings file.
RECORD_KEYS = ("format_version", "record")
_OFF_IN_OLDER_RUNS = {"augment": "none"}  # whose files lack these keys, and would pick up our defaults
_LENGTHS = {"steps", "minutes"}


def read_toml(path: Path) -> dict[str, Any]:
    if not path.exists():
        raise missing_path(path)
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        hint = " Put Windows paths in single quotes." if "\\" in path.read_text(encoding="utf-8-sig") else ""
        raise UserError(f"{path} is not valid TOML: {error}.{hint}") from None


def chosen_settings(config: str | os.PathLike[str] | None, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Only what the user set, validated. Arguments win over the file."""
    in_file = {} if config is None else read_toml(Path(config).expanduser())
    for key, value in in_file.items():
        # TOML reads "C:\temp\new" as holding a tab and a newline.
        if isinstance(value, str) and any(control in value for control in "\b\t\n\f\r"):
            raise UserError(f"{key} in {config} reads as {value!r}. Put Windows paths in single quotes.")
    lower, upper = _layer({k: v for k, v in in_file.items() if k not in RECORD_KEYS}), _layer(arguments)
    if "format_version" in in_file:
        lower = _OFF_IN_OLDER_RUNS | lower
    if upper.keys() & _LENGTHS:
        lower = {key: value for key, value in lower.items() if key not in _LENGTHS}
    return lower | upper


def _layer(values: Mapping[str, Any]) -> dict[str, Any]:
    plain = {"class" if key == "class_name" else key: _plain(v) for key, v in values.items() if v is not None}
    layer = validated(plain).model_dump(by_alias=True, exclude_unset=True)
    if layer.keys() >= _LENGTHS:
        raise UserError("steps (--steps) and minutes (--minutes) both set the run's length. Give one of them.")
    for key in ("optimizer", "rate"):
        if both := layer.pop(key, None):
            layer = {f"g_{key}": both, f"d_{key}": both} | layer
    return layer


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def with_defaults(chosen: Mapping[str, Any], for_data: Mapping[str, Any]) -> Settings:
    """Each layer wins over the one before: the model's and optimizers', the data's, the preset, the user's."""
    upper = {**for_data, **(PAPER if chosen.get("preset") == "paper" else {}), **chosen}
    draft = validated(upper)
    model = MODELS[draft.model]
    g_rates, d_rates = ({"adam": rate, "momentum": _MOMENTUM_RATE} for rate in model.adam_rates)
    by_model = {
        "loss": model.loss,
        "latent_size": model.latent_size,
        "d_updates": model.d_updates,
        "d_schedule": model.d_schedule,
        "augment": model.augment,
        "adam_beta1": model.adam_betas[0],
        "adam_beta2": model.adam_betas[1],
        "g_rate": g_rates.get(draft.g_optimizer, _PLAIN_RATE),
        "d_rate": d_rates.get(draft.d_optimizer, _PLAIN_RATE),
        "sample_every": usual_sample_every(draft.steps),
    }
    return validated(by_model | upper)


def steps_within(minutes: float, seconds_per_step: float) -> int:
    return min(max(1, int(_SHARE_FOR_STEPS * 60 * minutes / seconds_per_step)), MAX_STEPS)


def usual_sample_every(steps: int) -> int:
    return max(1, steps // 10)


def period_in_steps(settings: Settings, image_count: int) -> int:
    """An epoch is the steps in which the discriminator sees each image once."""
    match = PERIOD.fullmatch(settings.period)
    assert match is not None
    if match["steps"]:
        return int(match["steps"])
    epoch = image_count / (settings.batch_size * settings.d_updates)
    return max(1, round(float(match["amount"]) * (settings.steps / 100 if match["unit"] == "%" else epoch)))
