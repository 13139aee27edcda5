"""Image files in a folder, a zip or a tar. Archives are read in place and never unpacked."""

import hashlib
import io
import lzma
import os
import posixpath
import tarfile
import zipfile
import zlib
from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Generator, Iterator
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import IO

from PIL import Image, UnidentifiedImageError

from tfgan_restart.data.decoding import READABLE_SUFFIXES, UNREADABLE_SUFFIXES, decode
from tfgan_restart.data.framing import Framing
from tfgan_restart.data.source import Entry, Source, composed, file_stamp, unknown_class
from tfgan_restart.errors import UserError
from tfgan_restart.storage import NOT_DATA_MARKER

MAX_ARCHIVE_BYTES = 200 * 2**30
MAX_MEMBER_BYTES = 2 * 2**30

_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}

_CANDIDATE_SUFFIXES = READABLE_SUFFIXES | UNREADABLE_SUFFIXES | {""}

Opener = Callable[[], IO[bytes]]


class _Files(Source):
    """Files named by relative paths. Every folder on a file's path is a class that it belongs to."""

    def __init__(self, path: Path, class_name: str | None) -> None:
        self.name = str(path)
        self._path = path
        self.class_name = class_name and composed(class_name)
        self._classes: set[str] = set()

    def stamp(self) -> str:
        return file_stamp(self._path)

    def entries(self) -> Generator[Entry, None, None]:
        yield from self._entries()
        if self.class_name is not None and self.class_name not in self._classes:
            raise unknown_class(self.class_name, self._classes, self.name)

    @abstractmethod
    def _entries(self) -> Iterator[Entry]: ...

    def _wants(self, name: str) -> bool:
        *folders, file = parts = [part for part in composed(name).split("/") if part not in ("", ".", "..")] or ["."]
        if any(map(_is_hidden, parts)) or posixpath.splitext(file)[1].lower() not in _CANDIDATE_SUFFIXES:
            return False
        self._classes.update(folders)
        return self.class_name is None or self.class_name in folders

    def _check_archive(self, unpacked_bytes: int) -> None:
        if unpacked_bytes > MAX_ARCHIVE_BYTES:
            limit = MAX_ARCHIVE_BYTES // 2**30
            raise UserError(f"{self.name} unpacks to more than {limit} GiB. Unpack it, and give the folder.")

    def _check_member(self, name: str, size: int) -> None:
        if size > MAX_MEMBER_BYTES:
            limit = MAX_MEMBER_BYTES // 2**30
            raise UserError(f"{name} in {self.name} unpacks to more than {limit} GiB. Take it out of the archive.")


class Folder(_Files):
    @cached_property
    def _stamps(self) -> dict[str, str]:
        stamps = {
            name: file_stamp(file) if _is_file(file) else "broken link"
            for name, file in _walk(self._path)
            if self._wants(name)
        }
        self.count = len(stamps)
        return dict(sorted(stamps.items()))

    def stamp(self) -> str:
        return hashlib.sha256(ascii(self._stamps).encode()).hexdigest()

    def _entries(self) -> Iterator[Entry]:
        return (_entry(name, partial(_open, self._path / name)) for name in self._stamps)


class SingleFile(_Files):
    def _entries(self) -> Iterator[Entry]:
        yield _entry(self._path.name, partial(_open, self._path))


class Zip(_Files):
    def _entries(self) -> Iterator[Entry]:
        try:
            archive = zipfile.ZipFile(self._path)
        except zipfile.BadZipFile as error:
            raise _damaged(self.name, error) from error
        self._check_archive(sum(member.file_size for member in archive.infolist()))
        # Some Windows tools write backslashes.
        members = {member.filename.replace("\\", "/"): member for member in archive.infolist()}
        members = {name: m for name, m in members.items() if not name.endswith("/") and self._wants(name)}
        self.count = len(members)
        for name, member in members.items():
            self._check_member(name, member.file_size)
        # The archive closes with its last entry, which may be read after this loop ends.
        for name, member in members.items():
            yield _entry(name, partial(archive.open, member))


class Tar(_Files):
    def _entries(self) -> Iterator[Entry]:
        try:
            with tarfile.open(self._path) as archive:
                yield from self._read_in_order(archive)
        except (tarfile.TarError, EOFError, lzma.LZMAError, zlib.error) as error:
            raise _damaged(self.name, error) from error

    def _read_in_order(self, archive: tarfile.TarFile) -> Iterator[Entry]:
        """Going back in a compressed tar means starting over, so each file's bytes are taken as they pass."""
        unpacked = 0
        for member in archive:
            unpacked += tarfile.BLOCKSIZE + member.size
            self._check_archive(unpacked)
            if member.isdir() or not self._wants(member.name):
                continue
            self._check_member(member.name, member.size)
            file = archive.extractfile(member) if member.isfile() else None
            opener = partial(io.BytesIO, file.read()) if file else _refuse_link
            yield _entry(member.name, opener, member.size)


def _entry(name: str, opener: Opener, held_bytes: int = 0) -> Entry:
    path = PurePosixPath(composed(name))
    return Entry(str(path), partial(_read, path.suffix.lower(), opener), held_bytes)


def _read(suffix: str, opener: Opener, framing: Framing | None) -> Image.Image | None:
    if suffix in UNREADABLE_SUFFIXES:
        raise ValueError(f"{suffix} files cannot be read; save it as JPEG or PNG")
    with opener() as file:
        try:
            return decode(file, framing)
        except UnidentifiedImageError:
            if suffix:
                raise ValueError("it is empty, or not an image") from None
            return None  # a README or the like


def _open(path: Path) -> IO[bytes]:
    return path.open("rb")


def _refuse_link() -> IO[bytes]:
    raise ValueError("it is a link, not a file")


def _damaged(name: str, error: Exception) -> UserError:
    return UserError(f"{name} is damaged or cut short ({error}). Copy or download it again.")


def _is_hidden(part: str) -> bool:
    return part.startswith(".") or part in _SYSTEM_FOLDERS


def _is_file(entry: os.DirEntry[str]) -> bool:
    # The entry knows without asking the disk, but raises for a link that loops.
    return Path(entry).is_file() if entry.is_symlink() else entry.is_file()


def _walk(root: Path) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """The files under `root` by relative name, following links, with each folder entered once."""
    seen = set(root.resolve().parents)  # a link upwards would bring in the neighbours
    pending = deque([""])
    while pending:
        prefix = pending.popleft()
        folder = root / prefix
        if (real := folder.resolve()) in seen or (prefix and (folder / NOT_DATA_MARKER).exists()):
            continue
        seen.add(real)
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            if _is_hidden(entry.name):
                continue
            if _is_file(entry) or not Path(entry).exists():  # a broken link gets reported, while a pipe would block
                yield prefix + entry.name, entry
            elif entry.is_dir():
                # Links wait until last, so that a folder goes by its own name if it has one.
                (pending.append if entry.is_symlink() else pending.appendleft)(f"{prefix}{entry.name}/")
