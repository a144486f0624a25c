"""The key that signs digest links. It is made on first use and shared by all hosts."""

import secrets

from nbmilter.store.marks import read_mark, write_mark
from nbmilter.store.sql.database import Database

_MARK = "signing_key"


def signing_key(database: Database) -> bytes:
    while (key := read_mark(database, _MARK)) is None:
        # Of two hosts that get here at once, the second must adopt the first one's key.
        database.insert(
            "marks", "name, value", [(_MARK, secrets.token_hex(32))], "ON CONFLICT DO NOTHING"
        )
    return bytes.fromhex(key)


def replace_signing_key(database: Database) -> None:
    write_mark(database, _MARK, secrets.token_hex(32))
