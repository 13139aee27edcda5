"""Where files go, and how they are written so that a crash leaves nothing half done."""

import codecs
import csv
import hashlib
import itertools
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, BinaryIO

import numpy as np
from platformdirs import user_cache_path

PARTIAL_SUFFIX = ".partial"
# Run folders carry this file, so that a run kept among the photos is never trained on.
NOT_DATA_MARKER = ".not-training-data"


def cache_folder(name: str) -> Path:
    folder = Path(os.environ.get("TFGAN_RESTART_CACHE") or user_cache_path("tfgan-restart")) / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once all of it is on disk."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}{PARTIAL_SUFFIX}")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    with atomic_write(path) as file:
        writer = csv.DictWriter(codecs.getwriter("utf-8")(file), columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def write_pixels_header(file: IO[bytes], shape: tuple[int, ...]) -> None:
    """Begin an `.npy` file of uint8, whose bytes the caller then streams."""
    np.lib.format.write_array_header_1_0(file, {"descr": "|u1", "fortran_order": False, "shape": shape})


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_vacant(path: Path) -> bool:
    """Whether a folder can be made at `path` without mixing with anything that is there."""
    return not path.exists() or (path.is_dir() and not any(path.iterdir()))


def numbered(path: Path) -> Iterator[Path]:
    """`name.png`, `name-2.png`, `name-3.png` and so on."""
    yield path
    for number in itertools.count(2):
        yield path.with_stem(f"{path.stem}-{number}")


def unused(path: Path) -> Path:
    return next(candidate for candidate in numbered(path) if not candidate.exists())


def claim_folder(path: Path) -> Path:
    """Make the first folder of `numbered(path)` that is not there, even if others try at the same time."""
    path.parent.mkdir(parents=True, exist_ok=True)
    for candidate in numbered(path):
        with suppress(FileExistsError):
            candidate.mkdir()
            break
    return candidate
