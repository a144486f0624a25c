"""PostgreSQL, for several hosts. No error from here repeats a password."""

import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from nbmilter.errors import SettingsError, StoreError, StoreUnavailableError, StoreUnreachableError
from nbmilter.store.sql.database import Database, SqlRow

# A dead link must end in an error within seconds. The URL can override each of these.
_CONNECTION_DEFAULTS = {
    "application_name": "nbmilter",
    "client_encoding": "UTF8",
    "connect_timeout": 3,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 15_000,
}
# The server must notice a dead host as quickly, and a suspended command, to pass locks on.
_SESSION = """
    SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 3;
    SET idle_in_transaction_session_timeout = '2min';
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'
"""
_CONNECTION_STATES = ("08", "57P")
# A read-only server, a full disk, and damaged data or indexes.
_CANNOT_STORE_STATES = ("25006", "53100", "XX001", "XX002")
_LOCK_SPACE = zlib.crc32(b"nbmilter") << 31


class Postgres(Database):
    """A server that several hosts share."""

    driver_error = psycopg.Error
    begin_snapshot = "BEGIN ISOLATION LEVEL REPEATABLE READ"
    begin_write = "BEGIN ISOLATION LEVEL READ COMMITTED"
    for_update = " FOR UPDATE"
    write_seconds = 3

    def __init__(self, url: str, password_file: Path | None) -> None:
        super().__init__()
        try:
            self._parameters: dict[str, Any] = _CONNECTION_DEFAULTS | conninfo_to_dict(url)
        except psycopg.Error:
            raise SettingsError(
                "database: not a valid URL; expected postgresql://USER@HOST:PORT/NAME"
            ) from None
        # An unescaped @ or / in a password shifts the rest of it into the parts that errors name.
        if any("@" in str(self._parameters.get(part, "")) for part in ("host", "port", "dbname")):
            raise SettingsError("database: put the password in database_password_file")
        if password_file:
            try:
                self._parameters["password"] = password_file.read_text("utf-8-sig").strip("\r\n")
            except OSError as error:
                raise SettingsError(
                    f"database_password_file: {password_file}: {error.strerror}"
                ) from None

    def connect(self) -> psycopg.Connection[Any]:
        connection = psycopg.connect(autocommit=True, **self._parameters)
        connection.execute(_SESSION)
        return connection

    def explain(self, error: Exception) -> StoreError:
        # An OperationalError may also be a deadlock or a full disk, from a server that is up.
        is_gone = isinstance(error, psycopg.OperationalError) and (
            error.sqlstate is None or error.sqlstate.startswith(_CONNECTION_STATES)
        )
        kind: type[StoreError] = StoreUnreachableError if is_gone else StoreError
        if getattr(error, "sqlstate", None) in _CANNOT_STORE_STATES:
            kind = StoreUnavailableError
        # The later lines of a server error can quote the row, which is someone's mail.
        return kind(f"PostgreSQL: {str(error).partition(chr(10))[0]}")

    def translate(self, sql: str) -> str:
        sql = sql.replace("json_each(?)", "json_array_elements_text(CAST(? AS json))")
        return sql.replace("?", "%s")

    def has_table(self, name: str) -> bool:
        # Unlike to_regclass, a query sees a table that another host made while we waited.
        query = "SELECT 1 FROM pg_tables WHERE tablename = ? AND schemaname = current_schema()"
        return bool(self.rows(query, (name,)))

    @contextmanager
    def exclusive(self, job: str, *, wait: bool = False) -> Iterator[bool]:
        key = _LOCK_SPACE ^ zlib.crc32(job.encode())
        function = "pg_advisory_lock" if wait else "pg_try_advisory_lock"
        # A connection of its own, so that the lock outlives a rolled-back transaction.
        try:
            with closing(self.connect()) as holder:
                answer = holder.execute(f"SELECT {function}(%s)", (key,)).fetchone()
                try:
                    yield wait or answer == (True,)
                finally:
                    # Closing frees the lock too, but only some time later.
                    with suppress(psycopg.Error):
                        holder.execute("SELECT pg_advisory_unlock_all()")
        except psycopg.Error as error:
            raise self.explain(error) from error

    def lock_table(self, name: str) -> None:
        self._run(f"LOCK TABLE {name} IN SHARE ROW EXCLUSIVE MODE")

    def scrub(self) -> None:
        self._run("VACUUM")

    def column_types(self, table: str) -> dict[str, str]:
        query = (
            "SELECT column_name, upper(data_type) FROM information_schema.columns "
            "WHERE table_name = ? AND table_schema = current_schema()"
        )
        return dict(self.rows(query, (table,)))

    def stream(self, sql: str, rows_at_once: int) -> Iterator[list[SqlRow]]:
        self._run(f"DECLARE streamed NO SCROLL CURSOR FOR {sql}")
        while rows := self.rows(f"FETCH {rows_at_once:d} FROM streamed"):
            yield rows
        self._run("CLOSE streamed")

    def require_room(self, size: int) -> None:
        """A client cannot see the server's disk. A full one refuses the write."""

    def verify(self) -> None:
        """The server checks each page as it reads it."""

    def shrink(self) -> None:
        """Autovacuum makes the space fit for use again."""

    def probe(self) -> None:
        try:
            super().probe()
        finally:
            # A session keeps the read-only default that it began with, so each probe is a new one.
            self.close()
