"""`metrics.csv`, with one row for each step, and the same numbers for TensorBoard."""

import csv
import errno
import os
import re
from array import array
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import tensorflow as tf
from PIL import Image
from tensorboard.plugins.image.metadata import create_summary_metadata

from tfgan_restart.errors import UserError, brief
from tfgan_restart.runs.folder import Run
from tfgan_restart.support.files import write_csv

SCORE = "quick_fid"

Rows = tuple[list[str], list[dict[str, str]]]  # the columns, and each row by column

_EVENT_EVERY = 50
_DECIMAL_COMMA = re.compile(r"-?\d+,\d+([eE][-+]?\d+)?")


class MetricsLog:
    def __init__(self, run: Run, columns: Sequence[str], step: int, earlier: Rows) -> None:
        """Opens the log for the rows after `step`. `earlier` is what it held."""
        ours = ["step", "seconds", *columns]
        theirs, rows = earlier
        self._columns = ours + [name for name in theirs if name not in ours]
        # A killed run wrote rows after its checkpoint.
        write_csv(run.metrics_file, self._columns, (row for row in rows if int(row["step"]) <= step))
        self._file = run.metrics_file.open("a", buffering=1)
        self._events = tf.summary.create_file_writer(str(run.events))
        self._window: list[Mapping[str, float]] = []

    def add(self, step: int, seconds: float, row: Mapping[str, float]) -> None:
        values = (f"{row[column]:.7g}" if column in row else "" for column in self._columns[2:])
        self._file.write(f"{step},{seconds:.3f},{','.join(values)}\n")
        self._window.append(row)
        if step % _EVENT_EVERY == 0 or SCORE in row:
            self._write_events(step)

    def add_picture(self, step: int, png: Path) -> None:
        """`tf.summary.image` would encode it again, which takes as long as drawing it."""
        with Image.open(png) as picture:
            parts = [*map(str, picture.size), png.read_bytes()]
        with _as_os_error(), self._events.as_default(step):
            tf.summary.write("samples", tf.constant(parts), metadata=create_summary_metadata(None, None))

    def sync(self, step: int) -> None:
        """A checkpoint must never be ahead of the rows on disk."""
        os.fsync(self._file.fileno())
        self._write_events(step)
        with _as_os_error():
            self._events.flush()

    def close(self) -> None:
        # Whatever matters was synced. On a full disk, closing fails too and would hide the first error.
        with suppress(OSError):
            self._file.close()
        with suppress(tf.errors.OpError):
            self._events.close()

    def _write_events(self, step: int) -> None:
        """The means since the last event."""
        with _as_os_error(), self._events.as_default(step):
            for name in self._window[-1] if self._window else ():
                tf.summary.scalar(name, np.mean([row[name] for row in self._window if name in row]))
        self._window.clear()


@contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except tf.errors.OpError as error:
        raise OSError(
            errno.ENOSPC if isinstance(error, tf.errors.ResourceExhaustedError) else errno.EIO, brief(error)
        ) from error


def read_rows(path: Path) -> Rows:
    """The columns and the rows in order of step, also after a spreadsheet has saved them."""
    with _opened(path) as (names, rows):
        return names, sorted(rows, key=lambda row: int(row["step"]))


def read_metrics(path: Path) -> dict[str, np.ndarray]:
    """The columns of numbers by name, with NaN for an empty cell. It holds no row, since a long run reads it often."""
    with _opened(path) as (names, rows):
        columns = {name: array("d") for name in names}
        for row in rows:
            for name, column in list(columns.items()):
                try:
                    column.append(float(row.get(name) or "nan"))
                except ValueError:  # someone's notes
                    del columns[name]
    order = np.argsort(columns.get("step", []), kind="stable")
    return {name: np.asarray(column)[order] for name, column in columns.items()}


@contextmanager
def _opened(path: Path) -> Iterator[tuple[list[str], Iterator[dict[str, str]]]]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            heading = file.readline()
            delimiter = csv.Sniffer().sniff(heading.rstrip("\n"), ",;\t").delimiter if heading else ","
            names = next(csv.reader([heading], delimiter=delimiter))
            # A last line with no end and too few cells was cut short by a kill, unless it closes someone's note.
            whole = (line for line in file if line.endswith(("\n", '"')) or line.count(delimiter) >= len(names) - 1)
            yield names, (_row(names, cells) for cells in csv.reader(whole, delimiter=delimiter) if any(cells))
    except (ValueError, KeyError, csv.Error) as error:
        raise UserError(
            f"{path} was changed and cannot be read ({brief(error)}). Save it as CSV in UTF-8, with its heading first "
            "and a step in each row, or move it away."
        ) from error


def _row(names: list[str], cells: list[str]) -> dict[str, str]:
    pointed = (cell.replace(",", ".") if "," in cell and _DECIMAL_COMMA.fullmatch(cell) else cell for cell in cells)
    row = dict(zip(names, pointed, strict=False))
    return row | {"step": str(int(row["step"].removesuffix(".0")))}
