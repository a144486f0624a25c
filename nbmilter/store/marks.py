"""Single values that all hosts share, by name."""

from nbmilter.store.sql.database import Database


def read_mark(database: Database, name: str) -> str | None:
    value: str | None = database.value("SELECT value FROM marks WHERE name = ?", (name,))
    return value


def write_mark(database: Database, name: str, value: str) -> None:
    replacing = "ON CONFLICT (name) DO UPDATE SET value = excluded.value"
    database.insert("marks", "name, value", [(name, value)], replacing)
