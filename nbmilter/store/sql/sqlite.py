"""The default database: one SQLite file in the state directory."""

import os
import sqlite3
import time
from contextlib import AbstractContextManager
from pathlib import Path

from nbmilter.errors import StoreError
from nbmilter.files import file_lock, open_private
from nbmilter.store.sql.database import Database

FILE_NAME = "nbmilter.sqlite"
_BUSY_SECONDS = 30
_WAL_BYTES_KEPT = 16 << 20


class Sqlite(Database):
    driver_error = sqlite3.Error
    begin_snapshot = "BEGIN"
    begin_write = "BEGIN IMMEDIATE"
    for_update = ""

    def __init__(self, state_dir: Path, *, durable: bool = True) -> None:
        super().__init__()
        self.path = state_dir / FILE_NAME
        self._durable = durable

    def connect(self) -> sqlite3.Connection:
        # Turning WAL on ignores the busy timeout, so openers take turns.
        with self.exclusive("open", wait=True):
            # Closing any descriptor of an open database would drop SQLite's locks on it.
            if not self.path.exists():
                os.close(open_private(self.path))
            connection = sqlite3.connect(self.path, timeout=_BUSY_SECONDS, isolation_level=None)
            connection.executescript(f"""
                PRAGMA journal_mode = WAL;
                PRAGMA synchronous = {"FULL" if self._durable else "OFF"};
                PRAGMA journal_size_limit = {_WAL_BYTES_KEPT};
                PRAGMA foreign_keys = ON;
                PRAGMA secure_delete = ON;
            """)
        return connection

    def explain(self, error: Exception) -> StoreError:
        return StoreError(f"{self.path}: {error}")

    def translate(self, sql: str) -> str:
        # Only this spelling makes the key the row id, which saves an index.
        return sql.replace("BIGINT PRIMARY KEY", "INTEGER PRIMARY KEY")

    def has_table(self, name: str) -> bool:
        return bool(self.rows("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)))

    def exclusive(self, job: str, *, wait: bool = False) -> AbstractContextManager[bool]:
        return file_lock(self.path.with_name(f"{job}.lock"), wait=wait)

    def scrub(self) -> None:
        # A checkpoint that waits for readers keeps all writers out meanwhile, so we wait outside.
        self.execute("PRAGMA busy_timeout = 0")
        deadline = time.monotonic() + _BUSY_SECONDS
        try:
            while self.value("PRAGMA wal_checkpoint(TRUNCATE)"):
                if time.monotonic() > deadline:
                    raise StoreError(f"{self.path}: a long read keeps erased rows; try again")
                time.sleep(0.05)
        finally:
            self.close()

    def begin(self, statement: str) -> None:
        if statement != self.begin_write:
            super().begin(statement)
            return
        # SQLite's waiters only poll, so a run of bulk transactions would starve a quarantine
        # write. Whoever waits holds this turnstile, and the last writer has to queue behind it.
        self.value("SELECT 1")  # A first connection may migrate, which takes the turnstile too.
        with self.exclusive("turnstile", wait=True):
            super().begin(statement)
