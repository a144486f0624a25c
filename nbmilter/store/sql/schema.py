"""Bringing a database to the current schema. Version N is the files in `migrations/N`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from nbmilter import __version__
from nbmilter.errors import NewerSchemaError

if TYPE_CHECKING:
    from nbmilter.store.sql.database import Database

SCHEMA_VERSION = 1
_MIGRATIONS = Path(__file__).parents[1] / "migrations"


def migrate(database: "Database") -> None:
    if _stored_version(database) == SCHEMA_VERSION:
        return
    with database.exclusive("migration", wait=True), database.transaction():
        for version in range(_stored_version(database) + 1, SCHEMA_VERSION + 1):
            for statement in _statements(version):
                database.execute(statement)
            database.execute("UPDATE schema_version SET version = ?", (version,))


def table_names() -> list[str]:
    """Name the tables, each before those that refer to it."""
    script = "".join(s for version in range(SCHEMA_VERSION) for s in _statements(version + 1))
    return re.findall(r"CREATE TABLE (\w+)", script)


def _stored_version(database: "Database") -> int:
    if not database.has_table("schema_version"):
        return 0
    version: int = database.value("SELECT version FROM schema_version")
    if version > SCHEMA_VERSION:
        raise NewerSchemaError(
            f"the database has schema version {version}, but nbmilter {__version__} knows only "
            f"version {SCHEMA_VERSION}; upgrade nbmilter or restore a back-up"
        )
    return version


def _statements(version: int) -> list[str]:
    scripts = sorted((_MIGRATIONS / str(version)).glob("*.sql"))
    text = re.sub(r"--.*", "", "".join(script.read_text() for script in scripts))
    return [statement for statement in text.split(";") if statement.strip()]
