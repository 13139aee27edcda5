"""`config.toml`, in each format version that was ever released."""

import os
import platform
from collections.abc import Collection
from dataclasses import dataclass, field
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import tomli_w

from tfgan_restart.errors import UserError, option
from tfgan_restart.models.inputs import InputSpace
from tfgan_restart.runs.diagnostics import Ancestor
from tfgan_restart.settings.choosing import LENGTHS, check_code_is_chosen, from_arguments, over_file, read_toml
from tfgan_restart.settings.resolving import usual_sample_every
from tfgan_restart.settings.schema import Keys, Settings, validated
from tfgan_restart.support.files import atomic_write

FORMAT_VERSION = 3

# What a file of version 1 means by lacking a key.
_ABSENT_IN_SOME_VERSION_1 = {"augment": "none", "augment_lead": 0.93, "mirror": False, "r1": 0.0, "r1_every": 16}
ADDED_SINCE_VERSION_1: Keys = {
    "transparency": "white",
    "conditional": False,
    "steering": 0.0,
    "doublings": 0,
    "head_start": False,
}

_LIBRARIES = ("tfgan-restart", "tensorflow", "keras", "numpy", "pillow")


@dataclass(frozen=True)
class Config:
    settings: Settings
    data_fingerprint: str
    image_count: int
    own_networks: list[str] = field(default_factory=list)  # the roles that no built-in model filled
    # For each setting that followed from the run's length, what it came to (`got`), and any share `asked` for.
    from_length: dict[str, Keys] = field(default_factory=dict)
    backbone_digest: str | None = None
    classes: dict[str, int] = field(default_factory=dict)  # of a conditional run, with their sizes
    labels_digest: str | None = None
    code: dict[str, list[str]] = field(default_factory=dict)  # each version of the user's own that has run, by digest
    ancestors: list[Ancestor] = field(default_factory=list)  # the oldest first

    @property
    def space(self) -> InputSpace:
        return InputSpace(self.settings.latent_size, self.classes)

    @classmethod
    def read(cls, path: Path) -> Config:
        keys, record = _upgraded(path, read_toml(path))
        try:
            # Before version 3, a run knew nothing of the one that it started from.
            ancestors = [Ancestor(**known) for known in record.pop("ancestors", [{}] * ("init_from" in keys))]
            record.pop("versions", None)
            return cls(validated(keys), **record, ancestors=ancestors)
        except (TypeError, UserError) as error:
            raise UserError(f"{path} has been changed or damaged ({error}). Restore the file.") from None

    def write(self, path: Path) -> None:
        record = {key: value for key, value in vars(self).items() if key != "settings" and value}
        if self.ancestors or self.settings.init_from:
            record["ancestors"] = [{k: v for k, v in vars(one).items() if v is not None} for one in self.ancestors]
        table = {"format_version": FORMAT_VERSION, **self.settings.as_keys(), "record": record | _versions()}
        with atomic_write(path) as file:
            tomli_w.dump(table, file)


def chosen_settings(file: str | os.PathLike[str] | None, arguments: Keys, own: Collection[str] = ()) -> Keys:
    """Only what the user set, validated. Arguments win over the file, which can be a run's own."""
    chosen = from_arguments(arguments)
    if file is None:
        return chosen
    path = Path(file).expanduser()
    keys = read_toml(path)
    if "format_version" in keys:
        keys, record = _upgraded(path, keys)
        if (missing := [role for role in record.get("own_networks", ()) if role not in own]) and not chosen.keys() & {
            "model",
            "init_from",
        }:
            raise UserError(
                f"{path} is of a run with its own {' and '.join(missing)}, which the file does not hold. Pass them to "
                f"train in Python, or choose a {option('model')}."
            )
        if any(chosen[key] != keys.get(key) for key in chosen.keys() & LENGTHS):
            keys |= {
                key: how.get("asked")
                for key, how in record.get("from_length", {}).items()
                if keys.get(key) == how["got"]
            }
        check_code_is_chosen({key: value for key, value in keys.items() if key not in chosen}, chosen)
    return over_file(path, keys, chosen)


def _upgraded(path: Path, table: Keys) -> tuple[Keys, Keys]:
    """The settings and the record, as the current version would hold them."""
    keys = ADDED_SINCE_VERSION_1 | table
    number, record = keys.pop("format_version", None), keys.pop("record", {})
    if not isinstance(number, int):
        raise UserError(f"{path.parent} is not a run. Give a folder that train wrote.")
    if number > FORMAT_VERSION:
        raise UserError(
            f"{path} has format version {number}, and this release reads up to {FORMAT_VERSION}. Upgrade tfgan-restart."
        )
    if number == 1:
        keys = _ABSENT_IN_SOME_VERSION_1 | keys
        if isinstance(steps := keys.get("steps"), int):  # it did not record these, but the defaults are plain to see
            period = {"asked": "10%", "got": str(max(1, round(steps / 10)))}
            record["from_length"] = {"period": period, "sample_every": {"got": usual_sample_every(steps)}}
    return keys, record


def _versions() -> Keys:
    versions = {"python": platform.python_version()}
    for library in _LIBRARIES:
        try:
            versions[library] = version(library)
        except PackageNotFoundError:  # run from a checkout, or a build under another name
            versions[library] = "unknown"
    return {"versions": versions}
