"""Decode a source's images, in parallel and in bounded memory, into one `.npy` file."""

import hashlib
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np

from tfgan_restart import progress
from tfgan_restart.data.decoding import frame, pillow_limits
from tfgan_restart.data.framing import Framing
from tfgan_restart.data.source import Entry, Source
from tfgan_restart.errors import UserError, brief
from tfgan_restart.hardware import usable_cores
from tfgan_restart.storage import write_pixels_header

# Each thread may hold a full-size photo, so their number bounds the memory.
_MAX_THREADS = 8
_BATCH_ENTRIES = 32
_BATCH_BYTES = 16 * 2**20

Outcome = np.ndarray | Exception | None


@dataclass(frozen=True)
class Preparation:
    fingerprint: str  # of the pixels, so it survives copying and renaming
    skipped: list[str]  # "name: reason"


def prepare(source: Source, framing: Framing, out: IO[bytes], scratch_folder: Path) -> Preparation:
    # Order and channel count are known only at the end, so the pixels wait in a scratch file.
    with tempfile.TemporaryFile(dir=scratch_folder) as scratch:
        names, skipped, grey = [], [], True
        with pillow_limits(), progress.bar("Reading images", None, "image", delay=1) as bar:
            for name, outcome in _decode_all(source.entries(), framing):
                bar.total = source.count
                bar.update()
                if isinstance(outcome, Exception):
                    skipped.append(f"{name}: {brief(outcome)}")
                elif outcome is not None:
                    names.append(name)
                    grey = grey and bool((outcome == outcome[..., :1]).all())
                    scratch.write(outcome.tobytes())
        if not names:
            reason = f" {len(skipped)} could not be read, such as {skipped[0]}." if skipped else ""
            raise UserError(f"{source.name} holds no usable image.{reason}")
        order = sorted(range(len(names)), key=names.__getitem__)
        fingerprint = _write_array(scratch, order, (*framing.size, 1 if grey else 3), out)
    return Preparation(fingerprint, sorted(skipped))


def _write_array(scratch: IO[bytes], order: list[int], shape: tuple[int, int, int], out: IO[bytes]) -> str:
    height, width, channels = shape
    write_pixels_header(out, (len(order), *shape))
    digest = hashlib.sha256(repr(shape).encode())
    image_bytes = height * width * 3
    for index in order:
        scratch.seek(index * image_bytes)
        pixels = scratch.read(image_bytes)[:: 3 // channels]
        digest.update(pixels)
        out.write(pixels)
    return digest.hexdigest()


def _decode_all(entries: Iterable[Entry], framing: Framing) -> Iterator[tuple[str, Outcome]]:
    def decode_batch(batch: list[Entry]) -> list[tuple[str, Outcome]]:
        return [(entry.name, _decode_one(entry, framing)) for entry in batch]

    # Threads suffice, since Pillow releases the interpreter lock. `map` would queue a whole archive.
    threads = min(usable_cores(), _MAX_THREADS)
    running: deque[Future[list[tuple[str, Outcome]]]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for batch in _batches(entries):
            running.append(pool.submit(decode_batch, batch))
            if len(running) > threads:
                yield from running.popleft().result()
        while running:
            yield from running.popleft().result()


def _decode_one(entry: Entry, framing: Framing) -> Outcome:
    try:
        image = entry.read(framing)
        return None if image is None else frame(image, framing)
    except MemoryError:
        raise
    except Exception as error:  # Pillow's decoders have no common error type
        return error


def _batches(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    batch: list[Entry] = []
    held = 0
    for entry in entries:
        batch.append(entry)
        held += entry.held_bytes
        if len(batch) == _BATCH_ENTRIES or held > _BATCH_BYTES:
            yield batch
            batch, held = [], 0
    yield batch
