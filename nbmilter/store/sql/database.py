"""Running SQL. Queries are written once, with `?`, in the dialect that both databases share.

Each thread gets its own connection, on first use. Every driver failure becomes a StoreError.
"""

import json
import threading
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from itertools import chain
from typing import Any, TypeVar

from msgspec import Struct

from nbmilter import __version__
from nbmilter.errors import NewerSchemaError, StoreError, StoreUnreachableError
from nbmilter.store.sql.schema import SCHEMA_VERSION, migration_statements
from nbmilter.store.sql.search import search_words
from nbmilter.store.sql.upgrades import UPGRADES

SqlRow = tuple[Any, ...]
T = TypeVar("T")

# Small enough that a write transaction on this many rows never holds up a quarantine write.
ROWS_AT_ONCE = 500
_ROWS_A_STATEMENT = 50


class Database(ABC):
    """SQLite or PostgreSQL."""

    driver_error: type[Exception]
    begin_snapshot: str
    begin_write: str
    for_update: str
    """Appended to a SELECT inside `transaction`, it keeps other writers off the rows."""
    write_seconds: float
    """A small write that takes longer than this has met a fault."""

    def __init__(self) -> None:
        self._local = threading.local()

    @abstractmethod
    def connect(self) -> Any:
        """Return a new connection in autocommit mode."""

    @abstractmethod
    def explain(self, error: Exception) -> StoreError: ...

    @abstractmethod
    def translate(self, sql: str) -> str: ...

    @abstractmethod
    def has_table(self, name: str) -> bool: ...

    @abstractmethod
    def exclusive(self, job: str, *, wait: bool = False) -> AbstractContextManager[bool]:
        """Be the only one, on any host, to do `job`. Yields whether the lock was had."""

    @abstractmethod
    def lock_table(self, name: str) -> None:
        """Wait for a table's other writers, and keep them out until this transaction ends."""

    @abstractmethod
    def scrub(self) -> None:
        """Leave no readable trace of deleted rows, as far as the database allows."""

    @abstractmethod
    def column_types(self, table: str) -> dict[str, str]:
        """Return each column's type, in upper case."""

    @abstractmethod
    def stream(self, sql: str, rows_at_once: int) -> Iterator[list[SqlRow]]:
        """Read more rows than fit in memory. Call it inside a transaction."""

    @abstractmethod
    def require_room(self, size: int) -> None:
        """Raise StoreUnavailableError if so many bytes of mail should not be entrusted to it."""

    @abstractmethod
    def verify(self) -> None:
        """Raise StoreUnavailableError if what is stored is damaged. It may read everything."""

    @abstractmethod
    def shrink(self) -> None:
        """Give the space of deleted rows back, in steps that hold up no other writer."""

    def probe(self) -> None:
        """Raise StoreError unless a write would be taken now. Nothing is written."""
        with self.transaction():
            self.execute("UPDATE marks SET value = value WHERE FALSE")

    def execute(self, sql: str, values: Sequence[object] = ()) -> int:
        """Run a statement and return how many rows it changed."""
        with self.transaction():
            return self._run(sql, values)

    def execute_many(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        if rows:
            with self.transaction():
                try:
                    self._connection().cursor().executemany(self.translate(sql), rows)
                except self.driver_error as error:
                    raise self._failure(error) from error

    def insert(
        self, table: str, columns: str, rows: Sequence[Sequence[object]], on_conflict: str = ""
    ) -> None:
        """Insert many rows to a statement: each statement is a round trip or a GIL wait."""
        for some in batches(rows, _ROWS_A_STATEMENT):
            values = ",".join([f"({marks(some[0])})"] * len(some))
            sql = f"INSERT INTO {table} ({columns}) VALUES {values} {on_conflict}"
            self.execute(sql, list(chain.from_iterable(some)))

    def rows(self, sql: str, values: Sequence[object] = ()) -> list[SqlRow]:
        try:
            return self._connection().execute(self.translate(sql), values).fetchall()  # type: ignore[no-any-return]
        except self.driver_error as error:
            raise self._failure(error) from error

    def column(self, sql: str, values: Sequence[object] = ()) -> list[Any]:
        return [row[0] for row in self.rows(sql, values)]

    def value(self, sql: str, values: Sequence[object] = ()) -> Any:
        """Return the first column of the first row, or None."""
        return next(iter(self.column(sql, values)), None)

    def rows_in(self, sql: str, keys: Sequence[object], *before: object) -> list[SqlRow]:
        """Run a query that ends in `IN`, for any number of keys."""
        return [
            row
            for some in batches(keys)
            for row in self.rows(f"{sql} ({marks(some)})", (*before, *some))
        ]

    def transaction(self) -> AbstractContextManager[None]:
        """Write atomically. When the block ends, the changes are on disk."""
        return nullcontext() if self._in_transaction else self._writing()

    def snapshot(self) -> AbstractContextManager[None]:
        """Read one consistent state, without holding up writers."""
        return nullcontext() if self._in_transaction else self._between(self.begin_snapshot)

    def close(self) -> None:
        """Close this thread's connection. The next query opens another."""
        connection = self._local.__dict__.pop("connection", None)
        if connection is not None:
            with suppress(self.driver_error):
                connection.close()

    @property
    def _in_transaction(self) -> bool:
        return getattr(self._local, "in_transaction", False)

    def _writing(self) -> AbstractContextManager[None]:
        return self._between(self.begin_write)

    def _run(self, sql: str, values: Sequence[object] = ()) -> int:
        try:
            return int(self._connection().execute(self.translate(sql), values).rowcount)
        except self.driver_error as error:
            raise self._failure(error) from error

    @contextmanager
    def _between(self, begin: str) -> Iterator[None]:
        self._begin(begin)
        self._local.in_transaction = True
        try:
            yield
            self._run("COMMIT")
        except BaseException:
            # Closing rolls back, and unlike ROLLBACK it cannot fail or hang.
            self.close()
            raise
        finally:
            self._local.in_transaction = False

    def _begin(self, statement: str) -> None:
        was_connected = hasattr(self._local, "connection")
        try:
            self._run(statement)
        except StoreError as error:
            # A connection that idled through a server restart fails once, having done nothing.
            if not (was_connected and isinstance(error, StoreUnreachableError)):
                raise
            self._run(statement)

    def _connection(self) -> Any:
        try:
            return self._local.connection
        except AttributeError:
            if self._in_transaction:
                raise StoreError("the connection was lost during a transaction") from None
        try:
            self._local.connection = self.connect()
        except self.driver_error as error:
            raise self.explain(error) from error
        try:
            self._migrate()
        except BaseException:
            self.close()
            raise
        return self._local.connection

    def _migrate(self) -> None:
        if self._stored_version() == SCHEMA_VERSION:
            return
        with self.exclusive("migration", wait=True), self.transaction():
            for version in range(self._stored_version() + 1, SCHEMA_VERSION + 1):
                for statement in migration_statements(version):
                    self.execute(statement)
                if upgrade := UPGRADES.get(version):
                    upgrade(self)
                self.execute("UPDATE schema_version SET version = ?", (version,))

    def _stored_version(self) -> int:
        if not self.has_table("schema_version"):
            return 0
        version: int = self.value("SELECT version FROM schema_version")
        if version > SCHEMA_VERSION:
            raise NewerSchemaError(
                f"the database has schema version {version}, but nbmilter {__version__} knows only "
                f"version {SCHEMA_VERSION}; upgrade nbmilter or restore a back-up"
            )
        return version

    def _failure(self, error: Exception) -> StoreError:
        failure = self.explain(error)
        if isinstance(failure, StoreUnreachableError):
            self.close()
        return failure


def columns_of(record: type[Struct]) -> str:
    """Name the columns of a record whose fields are named after them."""
    return ", ".join(record.__struct_fields__)


def marks(values: Sequence[object]) -> str:
    return ",".join("?" * len(values))


def page_clause(limit: int | None, skip: int) -> str:
    return "" if limit is None else f" LIMIT {limit:d} OFFSET {skip:d}"


def batches(items: Sequence[T], size: int = ROWS_AT_ONCE) -> Iterable[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def containing(word: str) -> str:
    """Return the pattern for `LIKE ? ESCAPE '!'`."""
    return f"%{word.replace('!', '!!').replace('%', '!%').replace('_', '!_')}%"


class Conditions:
    """A WHERE clause built from the filters that were given."""

    def __init__(self) -> None:
        self._clauses: list[str] = []
        self.values: list[object] = []

    def add(self, clause: str, value: object) -> None:
        if value is not None:
            self._clauses.append(clause)
            self.values.append(value)

    def add_among(self, column: str, values: Collection[object] | None, kind: str = "TEXT") -> None:
        """Require one of any number of values, which are passed as a single parameter."""
        listed = None if values is None else json.dumps(list(values))
        self.add(f"{column} IN (SELECT CAST(value AS {kind}) FROM json_each(?))", listed)

    def add_words(self, column: str, query: str) -> None:
        """Require each word of a query somewhere in a column that is stored in `search_form`."""
        for word in search_words(query):
            self.add_any_word(column, [word])

    def add_any_word(self, column: str, words: Sequence[str]) -> None:
        self.add_either(*((f"{column} LIKE ? ESCAPE '!'", containing(word)) for word in words))

    def add_either(self, *alternatives: tuple[str, object]) -> None:
        self._clauses.append(f"({' OR '.join(clause for clause, _ in alternatives)})")
        self.values += [value for _, value in alternatives]

    def __str__(self) -> str:
        return " AND ".join(self._clauses) or "TRUE"
