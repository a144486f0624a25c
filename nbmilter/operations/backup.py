"""Back-ups. One is an SQLite file, whichever database it was taken from."""

import os
import secrets
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct

from nbmilter.errors import InputError, LockedError, NewerSchemaError, StoreError
from nbmilter.files import daemon_is_running, open_private, sync_folder
from nbmilter.store import clock
from nbmilter.store.sql.database import Database
from nbmilter.store.sql.schema import table_names
from nbmilter.store.sql.sqlite import Sqlite, is_disk_full
from nbmilter.store.sql.transfer import merge_tables, replace_tables, salvage_tables

# Their senders were told 250, so a restore must not drop the rows that came after the back-up.
_MAIL_TABLES = (
    "held",
    "held_messages",
    "held_copies",
    "outbox",
    "outbox_messages",
    "outbox_copies",
)


class Contents(Struct):
    """What a database has."""

    lessons: int
    held: int
    set_aside: str | None = None
    """After a restore, where the former database lies if its held mail could not all be read."""


def back_up(database: Database, file: Path) -> Contents:
    """`file` is replaced only by a copy that is whole, checked and synced."""
    if file.exists() and not file.is_file():
        raise InputError(f"{file}: expected the name of a regular file")
    if isinstance(database, Sqlite) and file.resolve().parent == database.path.resolve().parent:
        raise InputError(f"{file}: a back-up belongs outside the state directory")
    with _draft_in(file.absolute().parent) as draft:
        if isinstance(database, Sqlite):
            database.copy_to(draft.path)
        else:
            replace_tables(database, draft, table_names())
        _require_sound(draft, "the database")
        contents = _contents(draft)
        _finish(draft)
        draft.path.replace(file)
        sync_folder(file.absolute().parent)
    return contents


def restore(database: Database, state_dir: Path, file: Path) -> Contents:
    """Put a back-up in the database's place, keeping the mail that has been held since."""
    _require_a_backup(file)
    if daemon_is_running(state_dir):
        raise InputError("stop the daemon first, and any socket unit that would start it")
    with _draft_in(state_dir) as draft:
        shutil.copyfile(file, draft.path)
        _require_sound(draft, str(file))
        _start_new_generation(draft)
        set_aside = None
        if isinstance(database, Sqlite):
            set_aside = _replace_file(database, draft)
        else:
            with database.transaction():
                others = [table for table in table_names() if table not in _MAIL_TABLES]
                replace_tables(draft, database, others)
                merge_tables(draft, database, _MAIL_TABLES)
    return _contents(database, set_aside)


@contextmanager
def _draft_in(folder: Path) -> Iterator[Sqlite]:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such directory")
    with (
        TemporaryDirectory(prefix=".nbmilter-", dir=folder) as scratch,
        closing(Sqlite(Path(scratch), durable=False)) as draft,
    ):
        os.close(open_private(draft.path))
        try:
            yield draft
        except StoreError as error:
            if is_disk_full(error):  # SQLite would name the database that was being read.
                raise InputError(f"{folder}: no room for a copy of the database") from None
            raise


def _require_a_backup(file: Path) -> None:
    if not file.is_file():
        raise InputError(f"{file}: no such file")
    log = file.with_name(f"{file.name}-wal")
    if log.exists() and log.stat().st_size:
        raise InputError(f"{file}: its latest changes are in {log.name}; use `nbmilter backup`")
    try:
        uri = f"{file.absolute().as_uri()}?immutable=1"
        with closing(sqlite3.connect(uri, uri=True)) as connection:
            connection.execute("SELECT version FROM schema_version")
    except sqlite3.Error as error:
        raise InputError(f"{file}: not a whole back-up of nbmilter ({error})") from None


def _require_sound(draft: Sqlite, name: str) -> None:
    try:
        draft.verify()
    except NewerSchemaError:
        raise
    except StoreError as error:
        cause = "it is damaged" if draft.damage_note.exists() else error
        raise InputError(f"{name} was not copied: {cause}") from None


def _start_new_generation(draft: Sqlite) -> None:
    """No host's index may pass for the restored ledger's, however many lessons follow."""
    generation = secrets.randbits(62)
    with draft.transaction():
        current = "generation = (SELECT generation FROM ledger)"
        draft.execute(f"UPDATE weights SET generation = ? WHERE {current}", (generation,))
        draft.execute("UPDATE ledger SET generation = ?", (generation,))
        draft.execute("DELETE FROM web_sessions")
        draft.execute("DELETE FROM marks WHERE name = ?", (clock.MARK,))


def _replace_file(database: Sqlite, draft: Sqlite) -> str | None:
    path, set_aside = database.path, None
    if path.exists() and path.stat().st_size:
        try:
            merge_tables(database, draft, _MAIL_TABLES)
        except StoreError as error:
            if isinstance(error, LockedError) or is_disk_full(error):
                raise  # Nothing is wrong with the mail, so none may be left behind.
            salvage_tables(database, draft, _MAIL_TABLES)
            set_aside = path.with_name(f"damaged-{time.strftime('%Y%m%dT%H%M%S')}.sqlite")
        database.close()
    _finish(draft)
    if os.geteuid() == 0:
        shutil.chown(draft.path, path.parent.stat().st_uid, path.parent.stat().st_gid)
    if set_aside:
        with suppress(FileNotFoundError):
            database.files.log.rename(f"{set_aside}-wal")
        path.rename(set_aside)
    for leftover in (database.files.log, database.files.shared_memory, database.damage_note):
        leftover.unlink(missing_ok=True)
    draft.path.replace(path)
    sync_folder(path.parent)
    return str(set_aside) if set_aside else None


def _finish(draft: Sqlite) -> None:
    """Leave one synced file that needs no log beside it."""
    draft.rows("PRAGMA journal_mode = DELETE")
    draft.close()
    with draft.path.open("rb") as file:
        os.fsync(file.fileno())


def _contents(database: Database, set_aside: str | None = None) -> Contents:
    query = "SELECT spam + ham, (SELECT COUNT(*) FROM held) FROM ledger"
    lessons, held = database.rows(query)[0]
    return Contents(lessons, held, set_aside)
