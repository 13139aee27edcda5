"""`metrics.csv`, with one row for each step, and the same numbers for TensorBoard."""

import csv
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import tensorflow as tf

from tfgan_restart.runs.folder import Run
from tfgan_restart.storage import write_csv

SCORE = "quick_fid"

_EVENT_EVERY = 50


class MetricsLog:
    def __init__(self, run: Run, columns: Sequence[str], step: int) -> None:
        """Opens the log for the rows after `step`."""
        self._columns = ["step", "seconds", *columns]
        _cut_after(run.metrics_file, step, self._columns)
        self._file = run.metrics_file.open("a", buffering=1)
        self._events = tf.summary.create_file_writer(str(run.events))
        self._window: list[Mapping[str, float]] = []

    def add(self, step: int, seconds: float, row: Mapping[str, float]) -> None:
        values = (f"{row[column]:.7g}" if column in row else "" for column in self._columns[2:])
        self._file.write(f"{step},{seconds:.3f},{','.join(values)}\n")
        self._window.append(row)
        if step % _EVENT_EVERY == 0 or SCORE in row:
            self._write_events(step)

    def sync(self, step: int) -> None:
        """A checkpoint must never be ahead of the rows on disk."""
        os.fsync(self._file.fileno())
        self._write_events(step)
        self._events.flush()

    def close(self) -> None:
        # Whatever matters was synced. On a full disk, closing fails too and would hide the first error.
        with suppress(OSError):
            self._file.close()
        with suppress(tf.errors.OpError):
            self._events.close()

    def _write_events(self, step: int) -> None:
        """The means since the last event."""
        with self._events.as_default(step):
            for name in self._window[-1] if self._window else ():
                tf.summary.scalar(name, np.mean([row[name] for row in self._window if name in row]))
        self._window.clear()


def _cut_after(path: Path, step: int, columns: Sequence[str]) -> None:
    """Drop the rows that a killed run wrote after its checkpoint, and make room for a column that is new."""
    lines = path.read_text().splitlines(keepends=True) if path.exists() else []
    rows = csv.DictReader(line for line in lines if line.endswith("\n"))
    write_csv(path, columns, (row for row in rows if int(row["step"]) <= step))


def read_metrics(path: Path) -> dict[str, np.ndarray]:
    """The columns by name, with NaN for a step that was not scored."""
    with path.open(newline="") as file:
        rows = csv.reader(file)
        names = next(rows)
        table = np.fromiter((float(cell or "nan") for row in rows for cell in row), float)
    return dict(zip(names, table.reshape(-1, len(names)).T, strict=True))
