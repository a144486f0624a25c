"""The index: a table of counts in a fixed-size file that every process maps.

It is derived from the ledger and never synced. A writer that died leaves the dirty flag set; a
power cut or any other damage breaks a checksum. Either way the file is rebuilt beside the old one
and renamed into place, so a reader always has a whole table.
"""

import mmap
import os
import struct
import time
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Self

from msgspec import Struct
from msgspec.structs import astuple

from nbmilter.bayes.table import Table
from nbmilter.errors import StoreError
from nbmilter.files import open_private
from nbmilter.records import LessonCounts

_MAGIC = b"nbmindex"
# The magic, generation, position, lesson counts and table's checksum. Their CRC follows them.
_BOOKMARK = struct.Struct("<8s7qQ")
_CHECKSUM_END = _BOOKMARK.size + 4
_DIRTY_AT = 128
_HEADER_BYTES = 4096
FILE_BYTES = _HEADER_BYTES + Table.SIZE
_LOOK_AGAIN_SECONDS = 0.1
_MADV_POPULATE_WRITE = 23  # Linux 5.14 and later.


class Bookmark(Struct, frozen=True):
    """How far into the ledger an index has read."""

    generation: int
    position: int
    lesson_counts: LessonCounts


def index_path(state_dir: Path, fingerprint: str) -> Path:
    # With a file per fingerprint, a command run with other settings cannot disturb the daemon.
    return state_dir / f"index-{fingerprint}"


class Index:
    """One mapped index file: a bookmark and a table."""

    def __init__(self, descriptor: int, access: int) -> None:
        try:
            self.inode = os.fstat(descriptor).st_ino
            self._map = mmap.mmap(descriptor, FILE_BYTES, access=access)
        finally:
            os.close(descriptor)
        self.table = Table(memoryview(self._map)[_HEADER_BYTES:])

    @classmethod
    def open(cls, path: Path, *, writable: bool) -> Self | None:
        """Return None if there is no file of the right size."""
        try:
            if path.stat().st_size != FILE_BYTES:
                return None
            if writable:
                return cls(open_private(path), mmap.ACCESS_WRITE)
            return cls(os.open(path, os.O_RDONLY), mmap.ACCESS_READ)
        except FileNotFoundError:
            return None

    @classmethod
    def create(cls, path: Path) -> Self:
        path.unlink(missing_ok=True)
        descriptor = open_private(path)
        try:
            # Writing to a hole in a mapped file on a full disk would kill the process.
            os.posix_fallocate(descriptor, 0, FILE_BYTES)
        except OSError as error:
            os.close(descriptor)
            path.unlink()
            raise StoreError(f"cannot make the index {path}: {error.strerror}") from None
        index = cls(descriptor, mmap.ACCESS_WRITE)
        # Lessons touch every page anyway, and one fault for each takes four times as long.
        with suppress(OSError):
            index._map.madvise(_MADV_POPULATE_WRITE)
        return index

    def is_at(self, path: Path) -> bool:
        try:
            status = path.stat()
        except FileNotFoundError:
            return False
        return (status.st_ino, status.st_size) == (self.inode, FILE_BYTES)

    def is_cut_short(self) -> bool:
        """Reading past the end of a truncated file would kill the process."""
        return self._map.size() < FILE_BYTES

    def is_intact(self) -> bool:
        # After a power cut, the header may be newer or older than a table that is itself whole.
        expected = _BOOKMARK.unpack_from(self._map)[-1]
        is_intact = self.table.is_intact() and self.table.checksum() == expected
        # Release the pages that the check touched, or they count as this process's memory.
        self._map.madvise(mmap.MADV_DONTNEED)
        return is_intact

    def header(self) -> bytes:
        return self._map[:_CHECKSUM_END]

    def bookmark(self) -> Bookmark | None:
        """Return None if the header is damaged, or is being written at this instant."""
        header = self.header()
        magic, generation, position, *counts, _ = _BOOKMARK.unpack_from(header)
        if magic != _MAGIC or header != _sealed(header[: _BOOKMARK.size]):
            return None
        return Bookmark(generation, position, LessonCounts(*counts))

    @property
    def is_dirty(self) -> bool:
        return bool(self._map[_DIRTY_AT])

    def mark_dirty(self) -> None:
        self._map[_DIRTY_AT] = 1

    def invalidate(self) -> None:
        """Make readers treat a damaged index as untrained until it is rebuilt."""
        self.settle(Bookmark(-1, 0, LessonCounts()))
        self.mark_dirty()

    def settle(self, mark: Bookmark) -> None:
        counts, checksum = astuple(mark.lesson_counts), self.table.checksum()
        fields = _BOOKMARK.pack(_MAGIC, mark.generation, mark.position, *counts, checksum)
        self._map[:_CHECKSUM_END] = _sealed(fields)
        self._map[_DIRTY_AT] = 0


def _sealed(fields: bytes) -> bytes:
    return fields + zlib.crc32(fields).to_bytes(4, "little")


class IndexReader:
    """Follows the file at a path through updates and replacements, without taking a lock."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._index: Index | None = None
        self._header = b""
        self._view = self._empty = (Table(memoryview(mmap.mmap(-1, Table.SIZE))), LessonCounts())
        self._look_again_at = 0.0

    def look_again(self) -> None:
        self._look_again_at = 0.0

    def view(self) -> tuple[Table, LessonCounts]:
        """Return the table and its lesson counts. Without an index they are empty."""
        now = time.monotonic()
        if now >= self._look_again_at:
            self._look_again_at = now + _LOOK_AGAIN_SECONDS
            self._follow_replacement()
        index = self._index
        if index and (header := index.header()) != self._header and (mark := index.bookmark()):
            self._header, self._view = header, (index.table, mark.lesson_counts)
        return self._view

    def _follow_replacement(self) -> None:
        if self._index and self._index.is_at(self._path):
            return
        if self._index and self._index.is_cut_short():
            self._index, self._view = None, self._empty
        # A deleted file stays readable, and serves until its replacement is in place.
        if replacement := Index.open(self._path, writable=False):
            self._index, self._header = replacement, b""
