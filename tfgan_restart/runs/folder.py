"""The run folder: its files, and the lock that keeps it to one writer."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from tfgan_restart.errors import UserError, command, existing, on_command_line, option
from tfgan_restart.runs.config import Config
from tfgan_restart.storage import NOT_DATA_MARKER, PARTIAL_SUFFIX, is_vacant

WEIGHTS = ("last", "best")


class Run:
    """A run exists from the moment that it has a `config.toml`, which is written after its first checkpoint."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self.config_file = self.path / "config.toml"
        self.metrics_file = self.path / "metrics.csv"
        self.curves_file = self.path / "curves.png"
        self.samples = self.path / "samples"
        self.checkpoints = self.path / "checkpoints"
        self.best_file = self.checkpoints / "best.npz"
        self.events = self.path / "tensorboard"

    def network_file(self, role: str) -> Path:
        return self.path / f"{role}.json"

    def grid_file(self, step: int) -> Path:
        return self.samples / f"step-{step:07}.png"

    def resume_command(self, **options: object) -> str:
        if on_command_line.get():
            return command("train", resume=self.path, **options)
        return command("train", self.path, resume=True, **options)

    def exists(self) -> bool:
        return self.config_file.is_file()

    def read_config(self) -> Config:
        existing(self.path)
        if self._never_started():
            raise UserError(f"{self.path} was stopped before it began. Give the first train command again.")
        if not self.exists():
            raise UserError(f"{self.path} is not a run. Give a folder that train wrote.")
        return Config.read(self.config_file)

    def check_vacant(self) -> None:
        another = f"Choose another {option('out')}"
        if self.exists():
            raise UserError(f"{self.path} already holds a run. {another}, or go on with: {self.resume_command()}")
        if not (is_vacant(self.path) or self._never_started()):
            raise UserError(f"{self.path} already exists and is not an empty folder. {another}.")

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


def is_saved_model(path: Path) -> bool:
    return (path / "saved_model.pb").is_file()


def holds_generator(path: Path) -> bool:
    """Whether `path` is a SavedModel or a run, rather than a folder of images."""
    return is_saved_model(path) or (Run(path).exists() and Run(path).network_file("generator").exists())
