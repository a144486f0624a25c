"""Copying tables from one database to another, of either kind."""

from collections.abc import Sequence
from contextlib import suppress

from nbmilter.errors import StoreError
from nbmilter.store.sql.database import ROWS_AT_ONCE, Database
from nbmilter.store.sql.schema import table_names

# A daemon that has merely started has put rows in other tables; these hold what people stored.
_MUST_BE_EMPTY = ("lessons", "held", "outbox", "sender_rules")


def transfer(source: Database, target: Database) -> dict[str, int]:
    """Copy everything into an empty database, and return the rows copied by table."""
    with target.transaction():
        for table in _MUST_BE_EMPTY:
            if target.rows(f"SELECT 1 FROM {table} LIMIT 1"):
                raise StoreError(f"PostgreSQL already has rows in {table}; use an empty database")
        return replace_tables(source, target, table_names())


def replace_tables(source: Database, target: Database, tables: Sequence[str]) -> dict[str, int]:
    with source.snapshot(), target.transaction():
        for table in reversed(tables):
            target.execute(f"DELETE FROM {table}")
        return merge_tables(source, target, tables)


def merge_tables(source: Database, target: Database, tables: Sequence[str]) -> dict[str, int]:
    """Add the rows that `target` lacks, in one transaction. Return the rows read, by table."""
    with source.snapshot(), target.transaction():
        return {table: _copy(source, target, table) for table in tables}


def salvage_tables(source: Database, target: Database, tables: Sequence[str]) -> None:
    """Merge from a damaged database, one `id` of the first table at a time.

    An id's rows come over from all the tables that have that column, or not at all.
    """
    ids: list[str] = []
    with suppress(StoreError):
        for rows in source.stream(f"SELECT id FROM {tables[0]}", 1):
            ids.append(rows[0][0])
    columns = {table: target.column_types(table) for table in tables}
    keyed = {table: ", ".join(names) for table, names in columns.items() if "id" in names}
    for id in ids:
        with suppress(StoreError), target.transaction():
            for table, names in keyed.items():
                rows = source.rows(f"SELECT {names} FROM {table} WHERE id = ?", (id,))
                target.insert(table, names, rows, "ON CONFLICT DO NOTHING")


def _copy(source: Database, target: Database, table: str) -> int:
    types = source.column_types(table)
    columns, copied = ", ".join(types), 0
    at_once = 1 if "message" in types else ROWS_AT_ONCE
    for rows in source.stream(f"SELECT {columns} FROM {table}", at_once):
        typed = [list(map(_typed, types.values(), row)) for row in rows]
        target.insert(table, columns, typed, "ON CONFLICT DO NOTHING")
        copied += len(rows)
    return copied


def _typed(kind: str, value: object) -> object:
    """SQLite hands booleans back as numbers, which PostgreSQL refuses."""
    return bool(value) if kind == "BOOLEAN" and value is not None else value
