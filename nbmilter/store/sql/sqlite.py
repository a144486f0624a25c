"""The default database: one SQLite file in the state directory.

Every write and every checkpoint happens under one lock of ours. Up to version 3.51.2, SQLite can
lose commits when one connection checkpoints while another starts the log afresh ("The WAL-Reset
Bug" in its wal.html). A commit makes its own checkpoint, so under the lock the two never meet.
"""

import os
import shutil
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from nbmilter.errors import LockedError, StoreError, StoreUnavailableError
from nbmilter.files import file_lock, open_private, room_above_reserve
from nbmilter.store.sql.database import Database, SqlRow
from nbmilter.store.sql.sqlite_files import RESTORE_ADVICE, DatabaseFiles, Opened

FILE_NAME = "nbmilter.sqlite"
_BUSY_SECONDS = 30
_TURNSTILE_SECONDS = 1
_WAL_BYTES_KEPT = 16 << 20
# Deleting rows is a write too. This file is removed to make room for it on a full disk.
_BALLAST_BYTES = 16 << 20
_FREE_BYTES_KEPT = 4 << 20
_PAGES_FREED_AT_ONCE = 500
_INCREMENTAL = 2
_REWRITE_AGAIN_SECONDS = 3600
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class _OpenDatabase(sqlite3.Connection):
    presence: BinaryIO
    opened: Opened

    def close(self) -> None:
        super().close()
        self.presence.close()


class Sqlite(Database):
    """One host's database. With `durable` unset, commits are not synced."""

    driver_error = sqlite3.Error
    begin_snapshot = "BEGIN"
    begin_write = "BEGIN IMMEDIATE"
    for_update = ""
    write_seconds = 5

    def __init__(self, state_dir: Path, *, durable: bool = True) -> None:
        super().__init__()
        self.path = state_dir / FILE_NAME
        self.files = DatabaseFiles(self.path)
        self.damage_note = state_dir / "database.damaged"
        """Tells all processes what `verify` has found."""
        self._ballast = state_dir / "ballast"
        self._durable = durable
        self._next_rewrite_at = 0.0

    def connect(self) -> sqlite3.Connection:
        # Turning WAL on ignores the busy timeout, so openers take turns.
        with self._lock("open"), ExitStack() as undo:
            self._drop_ballast_if_full()
            presence = undo.enter_context(self.files.before_opening())
            is_new = not self.path.stat().st_size
            connection = sqlite3.connect(
                self.path, timeout=_BUSY_SECONDS, isolation_level=None, factory=_OpenDatabase
            )
            connection.presence = presence
            undo.callback(connection.close)
            connection.executescript(f"""
                {"PRAGMA auto_vacuum = INCREMENTAL;" if is_new else ""}
                PRAGMA journal_mode = WAL;
                PRAGMA synchronous = {"FULL" if self._durable else "OFF"};
                PRAGMA journal_size_limit = {_WAL_BYTES_KEPT};
                PRAGMA foreign_keys = ON;
                PRAGMA secure_delete = ON;
                SELECT 1 FROM sqlite_master;
            """)
            connection.opened = self.files.after_opening(presence)
            undo.pop_all()
        return connection

    def rows(self, sql: str, values: Sequence[object] = ()) -> list[SqlRow]:
        if not (self._in_transaction or getattr(self._local, "is_writer", False)):
            self._follow_files()
        return super().rows(sql, values)

    def explain(self, error: Exception) -> StoreError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in _DAMAGE:
            return StoreUnavailableError(f"{self.path}: {error}; {RESTORE_ADVICE}")
        is_passing = code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_BUSY)
        return (StoreUnavailableError if is_passing else StoreError)(f"{self.path}: {error}")

    def translate(self, sql: str) -> str:
        # Only this spelling makes the key the row id, which saves an index.
        return sql.replace("BIGINT PRIMARY KEY", "INTEGER PRIMARY KEY")

    def has_table(self, name: str) -> bool:
        return bool(self.rows("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)))

    def column_types(self, table: str) -> dict[str, str]:
        return dict(self.rows("SELECT name, type FROM pragma_table_info(?)", (table,)))

    def stream(self, sql: str, rows_at_once: int) -> Iterator[list[SqlRow]]:
        try:
            cursor = self._connection().execute(sql)
            yield from iter(lambda: cursor.fetchmany(rows_at_once), [])
        except sqlite3.Error as error:
            raise self._failure(error) from error

    def exclusive(self, job: str, *, wait: bool = False) -> AbstractContextManager[bool]:
        return file_lock(self.path.with_name(f"{job}.lock"), wait=wait)

    def lock_table(self, name: str) -> None:
        """A transaction already keeps every other writer out."""

    def require_room(self, size: int) -> None:
        self._require_no_damage()
        # A message is written to the log, and then to the file.
        if room_above_reserve(self.path.parent) < 2 * size:
            raise StoreUnavailableError(f"the disk under {self.path.parent} is down to its reserve")

    def probe(self) -> None:
        super().probe()
        self._require_no_damage()

    def verify(self) -> None:
        self.close()  # Its cache would hide what is on the disk.
        self.value("SELECT 1")
        try:
            finding = self._connection().execute("PRAGMA quick_check(1)").fetchone()[0]
        except sqlite3.Error as error:
            if error.sqlite_errorcode & 0xFF not in _DAMAGE:
                raise self._failure(error) from error
            finding = str(error)
        if finding == "ok":
            self.damage_note.unlink(missing_ok=True)
            return
        os.close(open_private(self.damage_note))
        self._require_no_damage()

    def scrub(self) -> None:
        # What was deleted on a full disk has not been overwritten, and lies in the free pages.
        self._free_pages(keeping=0)
        deadline = time.monotonic() + _BUSY_SECONDS
        while not self._empty_log():
            if time.monotonic() > deadline:
                raise StoreError(f"{self.path}: a long read keeps erased rows; try again")
            time.sleep(0.05)

    def shrink(self) -> None:
        if self._bytes("freelist_count") > 2 * _FREE_BYTES_KEPT:
            self._make_shrinkable()
            self._free_pages(keeping=_FREE_BYTES_KEPT)
            self._empty_log()
        if not self._ballast.exists() and room_above_reserve(self.path.parent) > _BALLAST_BYTES:
            with os.fdopen(open_private(self._ballast), "wb") as ballast:
                os.posix_fallocate(ballast.fileno(), 0, _BALLAST_BYTES)

    def copy_to(self, file: Path) -> None:
        """Write one snapshot to an empty file. Unlike `.backup`, no commit makes it start again."""
        self._run("VACUUM INTO ?", (str(file),))

    def _make_shrinkable(self) -> None:
        """A file that was made without auto-vacuum is rewritten once, when much of it is free."""
        size, free = self._bytes("page_count"), self._bytes("freelist_count")
        has_room = shutil.disk_usage(self.path.parent).free > 2 * (size - free)
        is_due = free > size // 4 and has_room and time.monotonic() >= self._next_rewrite_at
        if is_due and self.value("PRAGMA auto_vacuum") != _INCREMENTAL:
            # It keeps all writers out, and can fail late, as when the temporary directory is small.
            self._next_rewrite_at = time.monotonic() + _REWRITE_AGAIN_SECONDS
            self._script("PRAGMA auto_vacuum = INCREMENTAL; VACUUM")

    def _free_pages(self, keeping: int) -> None:
        if self.value("PRAGMA auto_vacuum") == _INCREMENTAL:
            while self._bytes("freelist_count") > keeping:
                self._script(f"PRAGMA incremental_vacuum({_PAGES_FREED_AT_ONCE})")

    def _empty_log(self) -> bool:
        """Return False if a reader is in the way. Waiting for it would keep all writers out."""
        with self._as_writer(), self._changing_the_file():
            self._run("PRAGMA busy_timeout = 0")
            try:
                return not self.value("PRAGMA wal_checkpoint(TRUNCATE)")
            finally:
                self._run(f"PRAGMA busy_timeout = {1000 * _BUSY_SECONDS}")

    def _script(self, sql: str) -> None:
        with self._as_writer(), self._changing_the_file():
            try:
                self._connection().executescript(sql)
            except sqlite3.Error as error:
                raise self._failure(error) from error

    def _bytes(self, pages: str) -> int:
        return int(self.value(f"PRAGMA {pages}") * self.value("PRAGMA page_size"))

    def _require_no_damage(self) -> None:
        if self.damage_note.exists():
            raise StoreUnavailableError(f"{self.path} is damaged; {RESTORE_ADVICE}")

    def _drop_ballast_if_full(self) -> bool:
        is_full = shutil.disk_usage(self.path.parent).free < _BALLAST_BYTES
        if is_full:
            self._ballast.unlink(missing_ok=True)
        return is_full

    def _lock(self, name: str, seconds: float = _BUSY_SECONDS) -> AbstractContextManager[bool]:
        return file_lock(self.path.with_name(f"{name}.lock"), seconds=seconds)

    def _begin(self, statement: str) -> None:
        if statement == self.begin_snapshot:
            self._follow_files()
        super()._begin(statement)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with self._as_writer(), ExitStack() as commit, super()._writing():
            yield
            commit.enter_context(self._changing_the_file())

    @contextmanager
    def _as_writer(self) -> Iterator[None]:
        self._follow_files()
        self._connection()  # Before the lock, which a migration takes too.
        with ExitStack() as locks:
            # Waiters only poll, so a run of bulk transactions would starve a quarantine write.
            # Whoever waits holds the turnstile, and the last writer has to queue behind it.
            with ExitStack() as turnstile:
                with suppress(LockedError):
                    turnstile.enter_context(self._lock("turnstile", _TURNSTILE_SECONDS))
                locks.enter_context(self._lock("write"))
            # Overwriting a deleted message takes as much room in the log as the message had.
            is_tight = self._drop_ballast_if_full() or room_above_reserve(self.path.parent) < 0
            self._run(f"PRAGMA secure_delete = {'FAST' if is_tight else 'ON'}")
            self._local.is_writer = True
            locks.callback(setattr, self._local, "is_writer", False)
            yield

    @contextmanager
    def _changing_the_file(self) -> Iterator[None]:
        """A commit counts only if it went to the files that others will open."""
        opened = self._connection().opened
        self._require_same_files(opened, self.files.was_overwritten())
        self.files.begin_change()
        try:
            yield
        finally:
            self.files.end_change()
        self._require_same_files(opened)

    def _require_same_files(self, opened: Opened, was_overwritten: bool = False) -> None:
        if was_overwritten or self.files.opened() != opened:
            self.close()
            raise StoreUnavailableError(
                f"{self.path} was changed from outside while in use. If that was a copy laid over "
                f"it, {RESTORE_ADVICE}; otherwise restart the daemon"
            )

    def _follow_files(self) -> None:
        """Leave a connection whose files are no longer the ones under their names."""
        connection = getattr(self._local, "connection", None)
        if connection and (now := self.files.opened()) != connection.opened:
            is_same_database = now.database == connection.opened.database
            if not is_same_database or now.log != connection.opened.log:
                # A file that was parted from its log lacks the latest commits. Both are open here.
                with self._lock("write"), suppress(sqlite3.Error):
                    connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
                    if is_same_database:
                        self.files.end_change()
            self.close()


def is_disk_full(error: StoreError) -> bool:
    return getattr(error.__cause__, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
