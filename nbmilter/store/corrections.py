"""What the memories are made from: corrections, and the operator's lessons that were news."""

import secrets

from nbmilter.store.marks import write_mark
from nbmilter.store.sql.database import Database

_REVISION = "corrections"


def note_new_corrections(database: Database) -> None:
    write_mark(database, _REVISION, secrets.token_hex(8))
