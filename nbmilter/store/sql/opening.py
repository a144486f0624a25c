"""Choosing the database that the settings name."""

from nbmilter.config.settings import Settings
from nbmilter.errors import SettingsError
from nbmilter.store.sql.database import Database
from nbmilter.store.sql.sqlite import Sqlite


def open_database(settings: Settings) -> Database:
    """Nothing is connected, created or migrated until the first query."""
    if settings.database is None:
        return Sqlite(settings.state_dir)
    try:
        from nbmilter.store.sql.postgres import Postgres
    except ImportError:
        raise SettingsError(
            "database: PostgreSQL needs the `postgres` extra; in the source directory, "
            "run: pip install '.[postgres]'"
        ) from None
    return Postgres(settings.database, settings.database_password_file)
