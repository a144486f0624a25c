"""The schema. Version N is the files in `migrations/N`."""

import re
from pathlib import Path

SCHEMA_VERSION = 2
_MIGRATIONS = Path(__file__).parents[1] / "migrations"


def table_names() -> list[str]:
    """Name the tables, each before those that refer to it."""
    script = "".join(
        s for version in range(SCHEMA_VERSION) for s in migration_statements(version + 1)
    )
    return re.findall(r"CREATE TABLE (\w+)", script)


def migration_statements(version: int) -> list[str]:
    scripts = sorted((_MIGRATIONS / str(version)).glob("*.sql"))
    text = re.sub(r"--.*", "", "".join(script.read_text() for script in scripts))
    return [statement for statement in text.split(";") if statement.strip()]
