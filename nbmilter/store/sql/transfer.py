"""Copying a whole SQLite installation into an empty PostgreSQL database."""

from nbmilter.errors import StoreError
from nbmilter.store.sql.database import ROWS_AT_ONCE, Database
from nbmilter.store.sql.schema import table_names
from nbmilter.store.sql.sqlite import Sqlite

# A daemon that has merely started has put rows in other tables; these hold what people stored.
_MUST_BE_EMPTY = ("lessons", "held", "sender_rules")


def transfer(source: Sqlite, target: Database) -> dict[str, int]:
    """Copy every table in one transaction, and return the rows copied by table."""
    tables = table_names()
    with source.snapshot(), target.transaction():
        for table in _MUST_BE_EMPTY:
            if target.rows(f"SELECT 1 FROM {table} LIMIT 1"):
                raise StoreError(f"PostgreSQL already has rows in {table}; use an empty database")
        for table in reversed(tables):
            target.execute(f"DELETE FROM {table}")
        return {table: _copy(source, target, table) for table in tables}


def _copy(source: Sqlite, target: Database, table: str) -> int:
    types: dict[str, str] = dict(
        source.rows("SELECT name, type FROM pragma_table_info(?)", (table,))
    )
    columns = ", ".join(types)
    at_once = 1 if table == "held_messages" else ROWS_AT_ONCE
    query = f"SELECT rowid, {columns} FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT {at_once}"
    copied, last = 0, -(1 << 63)
    while rows := source.rows(query, (last,)):
        target.insert(table, columns, [list(map(_typed, types.values(), it)) for _, *it in rows])
        copied, last = copied + len(rows), rows[-1][0]
    return copied


def _typed(kind: str, value: object) -> object:
    """SQLite hands booleans back as numbers, which PostgreSQL refuses."""
    return bool(value) if kind == "BOOLEAN" and value is not None else value
