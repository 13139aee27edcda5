"""A study's folder, and the record of how each run ended."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import tomli_w

from tfgan_restart.errors import UserError, option
from tfgan_restart.runs.config import ADDED_SINCE_VERSION_1
from tfgan_restart.runs.folder import Run
from tfgan_restart.settings.choosing import read_toml
from tfgan_restart.settings.defaults import DEFAULTS
from tfgan_restart.settings.schema import Keys
from tfgan_restart.storage import NOT_DATA_MARKER, atomic_write, is_vacant
from tfgan_restart.studies.study import Scoring
from tfgan_restart.studies.trials import Trial, digest

FINISHED, DIVERGED, FAILED, PENDING = "finished", "diverged", "failed", "pending"


@dataclass(frozen=True)
class Record:
    status: str = PENDING
    message: str = ""
    scores: dict[str, Any] = field(default_factory=dict)
    seconds: float | None = None
    means: dict[str, float] = field(default_factory=dict)  # of each column of `metrics.csv`
    curves: dict[str, list[list[float]]] = field(default_factory=dict)  # steps and values, thinned

    @property
    def is_final(self) -> bool:
        """Divergence is a result. A failure may be the machine's, so it is tried again."""
        return self.status in (FINISHED, DIVERGED)


@dataclass(frozen=True)
class StudyFolder:
    path: Path
    scoring: Scoring

    @property
    def results_file(self) -> Path:
        return self.path / "results.csv"

    @property
    def report_file(self) -> Path:
        return self.path / "report.html"

    @property
    def lock_file(self) -> Path:
        return self.path / ".lock"

    def run(self, trial: Trial) -> Run:
        return Run(self.path / "runs" / trial.name)

    def log_file(self, trial: Trial) -> Path:
        return self.path / "logs" / f"{trial.name}.log"

    def check_usable(self) -> None:
        if not (is_vacant(self.path) or self._marker.exists()):
            raise UserError(f"{self.path} already exists and is not a study's folder. Choose another {option('out')}.")

    def create(self) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        self._marker.touch()  # first, since another shard may be looking
        (self.path / NOT_DATA_MARKER).touch()
        if not _defaults_file(self.path).exists():
            defaults = defaults_of(self.path)
            with atomic_write(_defaults_file(self.path)) as file:
                tomli_w.dump(defaults, file)
        for name in ("records", "logs"):
            (self.path / name).mkdir(exist_ok=True)

    def read(self, trial: Trial) -> Record:
        path = self._record_file(trial)
        return Record(**json.loads(path.read_bytes())) if path.exists() else Record()

    def write(self, trial: Trial, record: Record) -> None:
        with atomic_write(self._record_file(trial)) as file:
            file.write(json.dumps(asdict(record)).encode())

    def forget(self, trial: Trial) -> None:
        self._record_file(trial).unlink(missing_ok=True)

    @property
    def _marker(self) -> Path:
        return self.path / ".study"

    def _record_file(self, trial: Trial) -> Path:
        scoring = digest(self.scoring.model_dump(exclude={"features_path"}))
        return self.path / "records" / f"{trial.name}-{scoring}.json"


def defaults_of(folder: Path) -> Keys:
    """The defaults that a study began with. Ours fill in for settings and models that came later."""
    ours = DEFAULTS | {"evaluate": Scoring().model_dump(exclude_none=True)}
    if _defaults_file(folder).exists():
        theirs = read_toml(_defaults_file(folder))
    elif (folder / "records").exists():
        theirs = read_toml(Path(__file__).with_name("defaults-version-1.toml"))
    else:
        return ours
    general = ours["general"] | ADDED_SINCE_VERSION_1 | theirs["general"]
    return theirs | {"general": general, "model": ours["model"] | theirs["model"]}


def _defaults_file(folder: Path) -> Path:
    return folder / "defaults.toml"
