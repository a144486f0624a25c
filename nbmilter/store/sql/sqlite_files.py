"""Noticing that an SQLite file was deleted, emptied, replaced or overwritten while in use.

SQLite goes on writing to the files that it has open, and reports success. So each writer records
how it left them, and the next one looks before it writes. Only names are examined: closing any
descriptor of an open database would drop SQLite's locks on it.
"""

import os
import secrets
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

import msgspec
from msgspec.structs import replace

from nbmilter.errors import StoreUnavailableError
from nbmilter.files import open_private, try_lock

RESTORE_ADVICE = "stop the daemon and run `nbmilter restore FILE`"
_RECORD_BYTES = 200
_UNKNOWN = 0


class Opened(NamedTuple):
    """What a connection has open. If this changes, the connection must be replaced."""

    database: int
    log: int
    epoch: int


class _Record(msgspec.Struct, array_like=True):
    """How the last writer left the database. A new `epoch` means that it was taken as found."""

    epoch: int = 0
    inode: int = 0
    modified_at: int = _UNKNOWN


class DatabaseFiles:
    """A database, its write-ahead log, and our record of them."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.log = path.with_name(f"{path.name}-wal")
        self.shared_memory = path.with_name(f"{path.name}-shm")
        self._record = path.with_name("database.lock")

    def before_opening(self) -> BinaryIO:
        """Return a file to keep open as long as the connection."""
        record = self._read()
        if not _status(self.path).st_size:
            if any(self.path.parent.glob("index-*")) or (record.epoch and self.path.exists()):
                raise StoreUnavailableError(
                    f"{self.path} is {'empty' if self.path.exists() else 'missing'}, but this site "
                    f"has had a database; {RESTORE_ADVICE}, or to start afresh delete it and "
                    "index-* beside it"
                )
            os.close(open_private(self.path))
        presence = os.fdopen(open_private(self._record), "rb", buffering=0)
        if not _is_alone(presence) and record.epoch and record.inode != _status(self.path).st_ino:
            # Played over another database, the log of the former one would corrupt it.
            self.log.unlink(missing_ok=True)
            self.shared_memory.unlink(missing_ok=True)
        return presence

    def after_opening(self, presence: BinaryIO) -> Opened:
        """With an empty log the file stands by itself, so whatever lies there can be taken."""
        record = self._read()
        is_unknown = not record.epoch or self.was_overwritten()
        # Opening does not wait for writers. If the record has moved on, the change was theirs.
        is_unknown = is_unknown and record == self._read()
        # Others may have gone by now, killed in the checkpoint that closing makes.
        if is_unknown and (_is_alone(presence) or not _status(self.log).st_size):
            self._write(self._as_it_is(secrets.randbits(62) + 1))
        return self.opened()

    def opened(self) -> Opened:
        return Opened(_status(self.path).st_ino, _status(self.log).st_ino, self._read().epoch)

    def was_overwritten(self) -> bool:
        record = self._read()
        now = self._as_it_is(record.epoch)
        return now != replace(record, modified_at=record.modified_at or now.modified_at)

    def begin_change(self) -> None:
        """A writer that is killed in a checkpoint must not pass for an intruder."""
        self._write(replace(self._read(), modified_at=_UNKNOWN))

    def end_change(self) -> None:
        record = self._read()
        self._write(replace(record, modified_at=_status(self.path).st_mtime_ns))

    def _as_it_is(self, epoch: int) -> _Record:
        status = _status(self.path)
        return _Record(epoch, status.st_ino, status.st_mtime_ns)

    def _read(self) -> _Record:
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode(self._record.read_bytes(), type=_Record)
        return _Record()

    def _write(self, record: _Record) -> None:
        """In place and at a fixed length, which needs no room on a full disk."""
        with os.fdopen(open_private(self._record), "wb", buffering=0) as file, suppress(OSError):
            file.write(msgspec.json.encode(record).ljust(_RECORD_BYTES))


def _is_alone(presence: BinaryIO) -> bool:
    """Tell whether no other connection is open, and let later ones see that this one is."""
    is_alone = try_lock(presence.fileno())
    try_lock(presence.fileno(), shared=True)
    return is_alone


class _Absent(NamedTuple):
    st_ino: int = 0
    st_size: int = 0
    st_mtime_ns: int = 0


def _status(path: Path) -> os.stat_result | _Absent:
    try:
        return path.stat()
    except FileNotFoundError:
        return _Absent()
