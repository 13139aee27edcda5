"""How a settings file, flags and an earlier run combine into what the user chose."""

import os
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tfgan_restart.data.framing import format_size, parse_size
from tfgan_restart.data.views import Views
from tfgan_restart.errors import UserError, existing, option
from tfgan_restart.models.catalog import frozen_weights
from tfgan_restart.settings.schema import HIDDEN_PATH, Keys, Settings, Tag, checked, own_parts, tagged
from tfgan_restart.settings.types import MAX_SIDE, MOST_DOUBLINGS

LENGTHS = {"steps", "minutes"}


def read_toml(path: Path) -> Keys:
    try:
        text = existing(path).read_text(encoding="utf-8-sig")
        return tomllib.loads(text)
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        hint = " Put Windows paths in single quotes." if "\\" in text else ""
        raise UserError(f"{path} is not valid TOML: {error}.{hint}") from None


def from_arguments(values: Mapping[str, Any]) -> Keys:
    """Settings that are validated and spelled as TOML holds them, with each shorthand spread over both players."""
    chosen = checked(
        {
            "class" if key == "class_name" else key: _plain(v)
            for key, v in values.items()
            if v is not None and not (isinstance(v, tuple | list) and not v)
        }
    )
    if chosen.keys() >= LENGTHS:
        raise UserError(f"{option('steps')} and {option('minutes')} both set the run's length. Give one of them.")
    for key in tagged(Tag.SHORTHAND):
        if both := chosen.pop(key, None):
            chosen = {f"g_{key}": both, f"d_{key}": both} | chosen
    return chosen


def over_file(path: Path, in_file: Keys, chosen: Keys) -> Keys:
    for key, value in in_file.items():
        # TOML reads "C:\temp\new" as holding a tab and a newline.
        if isinstance(value, str) and any(control in value for control in "\b\t\n\f\r"):
            raise UserError(f"{key} in {path} reads as {value!r}. Put Windows paths in single quotes.")
    replaced = LENGTHS if chosen.keys() & LENGTHS else set()
    return layered({key: value for key, value in from_arguments(in_file).items() if key not in replaced}, chosen)


def layered(*layers: Keys) -> Keys:
    """Settings in which each layer wins over those before it. A part that is replaced takes its arguments with it."""
    keys: Keys = {}
    for layer in layers:
        keys = {key: value for key, value in keys.items() if key not in _stale_arguments(keys, layer)} | layer
    return keys


def _stale_arguments(lower: Keys, upper: Keys) -> set[str]:
    return {f"{key}_args" for key in tagged(Tag.PART) if key in lower and upper.get(key, lower[key]) != lower[key]}


def check_code_is_chosen(settings: Keys, chosen: Keys) -> None:
    """Refuse code that the user did not name, since a run, an export or a study's folder may be anyone's."""
    if unasked := [option(key, name) for key, name in own_parts(settings).items() if chosen.get(key) != name]:
        raise UserError(
            f"That needs code from outside this package, which runs only when you name it. If you trust it, give "
            f"{' and '.join(unasked)}, or the objects themselves."
        )


def inheriting(parent: Path, recorded: Keys, chosen: Keys, also: Iterable[str] = ()) -> Keys:
    """The choices of a run that starts from another: it has its networks and, unless told otherwise, its data."""
    hidden = [key for key in tagged(Tag.NETWORKS | Tag.INHERITED) if HIDDEN_PATH in str(recorded.get(key))]
    if missing := set(hidden) - chosen.keys() - _stale_arguments(recorded, chosen):
        raise UserError(f"{parent} does not hold the paths in its {min(missing)}. Give {option(min(missing))} again.")
    recorded = {key: value for key, value in recorded.items() if key not in hidden}
    recorded = {"head_start": False} | _grown(parent, recorded, chosen)
    fixed = tagged(Tag.NETWORKS) + ["transparency"] * (recorded.get("transparency") == "keep")  # alpha can be added
    for key in fixed:
        if key in recorded and chosen.get(key, recorded[key]) != recorded[key]:
            raise UserError(
                f"The networks of {parent} have {key} = {recorded[key]!r}, so they cannot start a run with "
                f"{option(key, chosen[key])}. Leave that out."
            )
    keys = {*fixed, *also, *tagged(Tag.INHERITED)} - _stale_arguments(recorded, chosen)
    keys = keys - {"conditional"} if "data" in chosen else keys | {*tagged(Tag.IMAGES)}  # others may have no classes
    return {key: recorded[key] for key in keys & recorded.keys()} | chosen | {"init_from": str(parent.resolve())}


def _grown(parent: Path, recorded: Keys, chosen: Keys) -> Keys:
    """The parent's settings, with as many more doublings of its detail stage as a larger image size takes."""
    if "image_size" not in recorded:
        return recorded
    now = Views(parse_size(recorded["image_size"]), recorded.get("doublings", 0))
    size = parse_size(chosen.get("image_size", now.image_size))
    if size == now.image_size or not frozen_weights(recorded.get("model")):
        return recorded | {"doublings": now.doublings}
    larger = range(now.doublings + 1, MOST_DOUBLINGS + 1)
    for doublings in larger:
        if Views(size, doublings).size == now.size:
            return recorded | {"image_size": format_size(size), "doublings": doublings}
    sizes = [format_size((now.size[0] << n, now.size[1] << n)) for n in larger if max(now.size) << n <= MAX_SIDE]
    possible = " or ".join([recorded["image_size"], *sizes])
    raise UserError(f"{parent} grows only by doubling, so {option('image_size')} can be {possible}.")


def changes_on_resume(run: Path, settings: Settings, image_count: int, chosen: Keys) -> Keys:
    """Those of the choices that a resumed run may change. Any other must be what the run recorded."""
    recorded, asked, changeable = settings.as_keys(), settings.replace(**chosen), tagged(Tag.CHANGEABLE)
    # As a run would record them, so that the first command with --resume added is no conflict.
    same = chosen | {"period": str(asked.replace(steps=settings.steps).period_in_steps(image_count))}
    same |= {"transparency": settings.transparency} if asked.transparency == "auto" else {}
    same |= {"model": None} if settings.model is None else {}
    same |= {"init_from": str(Path(asked.init_from).expanduser().resolve())} if asked.init_from else {}
    for key in chosen:
        if key not in changeable and same[key] != recorded.get(key):
            raise UserError(
                f"{run} was trained with {key} = {recorded.get(key)!r}, so it cannot resume with "
                f"{option(key, chosen[key])}. Leave that out, or start a new run with {option('init_from')}."
            )
    return {key: value for key, value in chosen.items() if key in changeable}


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    return os.fspath(value) if isinstance(value, os.PathLike) else value
