"""The run folder: its files, its format version, and the lock that keeps it to one writer."""

import os
import platform
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import tomli_w
from filelock import FileLock, Timeout

from tfgan_restart.data.framing import Framing, parse_size
from tfgan_restart.errors import UserError, missing_path
from tfgan_restart.runs.defaults import RECORD_KEYS, read_toml
from tfgan_restart.runs.settings import Settings, validated
from tfgan_restart.storage import NOT_DATA_MARKER, PARTIAL_SUFFIX, atomic_write, is_vacant

FORMAT_VERSION = 1
WEIGHTS = ("last", "best")

_LIBRARIES = ("tfgan-restart", "tensorflow", "keras", "numpy", "pillow")


@dataclass(frozen=True)
class Config:
    """What `config.toml` holds."""

    settings: Settings
    data_fingerprint: str
    image_count: int

    @property
    def framing(self) -> Framing:
        return Framing(parse_size(str(self.settings.image_size)), self.settings.crop)


class Run:
    """A run exists from the moment that it has a `config.toml`, which is written after its first checkpoint."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self.config_file = self.path / "config.toml"
        self.metrics_file = self.path / "metrics.csv"
        self.curves_file = self.path / "curves.png"
        self.samples = self.path / "samples"
        self.checkpoints = self.path / "checkpoints"
        self.events = self.path / "tensorboard"

    def network_file(self, role: str) -> Path:
        return self.path / f"{role}.json"

    def grid_file(self, step: int) -> Path:
        return self.samples / f"step-{step:07}.png"

    def command(self, words: str) -> str:
        """A command line that ends in this run, safe to paste into a shell."""
        path = str(self.path)
        return f"tfgan-restart {words} {shlex.quote(f'./{path}' if path.startswith('-') else path)}"

    def exists(self) -> bool:
        return self.config_file.is_file()

    def read_config(self) -> Config:
        if not self.path.exists():
            raise missing_path(self.path)
        if self._never_started():
            raise UserError(f"{self.path} was stopped before it began. Give the first train command again.")
        table = read_toml(self.config_file) if self.exists() else {}
        if not isinstance(table.get("format_version"), int):
            raise UserError(f"{self.path} is not a run. Give a folder that train wrote.")
        if table["format_version"] > FORMAT_VERSION:
            raise UserError(
                f"{self.path} has format version {table['format_version']}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade tfgan-restart."
            )
        settings = validated({key: value for key, value in table.items() if key not in RECORD_KEYS})
        try:
            return Config(settings, table["record"]["data_fingerprint"], table["record"]["image_count"])
        except KeyError as error:
            raise UserError(f"{self.config_file} has lost its {error} entry. Restore the file.") from None

    def write_config(self, config: Config) -> None:
        record = {"data_fingerprint": config.data_fingerprint, "image_count": config.image_count}
        table = {
            "format_version": FORMAT_VERSION,
            **config.settings.as_keys(),
            "record": record | _versions(),
        }
        with atomic_write(self.config_file) as file:
            tomli_w.dump(table, file)

    def check_vacant(self) -> None:
        if self.exists():
            raise UserError(
                f"{self.path} already holds a run. Choose another --out, or go on with: "
                f"{self.command('train --resume')}"
            )
        if not (is_vacant(self.path) or self._never_started()):
            raise UserError(f"{self.path} already exists and is not an empty folder. Choose another --out.")

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the folder. The system frees the lock when its process dies, however that happens."""
        self.path.mkdir(parents=True, exist_ok=True)
        (self.path / NOT_DATA_MARKER).touch()
        lock = FileLock(self.path / ".lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise UserError(f"Another process is training {self.path}. Stop it, or wait until it ends.") from None
        try:
            for folder in (self.path, self.samples, self.checkpoints):
                folder.mkdir(exist_ok=True)
                for leftover in folder.glob(f".*{PARTIAL_SUFFIX}"):
                    leftover.unlink()
            yield
        finally:
            lock.release()

    def _never_started(self) -> bool:
        return (self.path / NOT_DATA_MARKER).exists() and not self.exists() and not self.metrics_file.exists()


def _versions() -> dict[str, Any]:
    versions = {"python": platform.python_version()}
    for library in _LIBRARIES:
        try:
            versions[library] = version(library)
        except PackageNotFoundError:  # run from a checkout, or a build under another name
            versions[library] = "unknown"
    return {"versions": versions}


def is_saved_model(path: Path) -> bool:
    return (path / "saved_model.pb").is_file()


def holds_generator(path: Path) -> bool:
    """Whether `path` is a SavedModel or a run, rather than a folder of images."""
    return is_saved_model(path) or (Run(path).exists() and Run(path).network_file("generator").exists())
