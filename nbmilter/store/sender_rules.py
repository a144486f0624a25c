"""The allow and block entries that were made by command or on the page."""

import secrets

from msgspec.structs import astuple

from nbmilter.records import SenderRule
from nbmilter.store.marks import read_mark, write_mark
from nbmilter.store.sql.database import Database, columns_of

_REVISION = "sender_rules"
_COLUMNS = columns_of(SenderRule)


class SenderRuleStore:
    """Reads and edits the stored allow and block entries."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def revision(self) -> str:
        """Return a value that changes with every edit, for followers to poll."""
        return read_mark(self._database, _REVISION) or ""

    def all(self) -> list[SenderRule]:
        rows = self._database.rows(f"SELECT {_COLUMNS} FROM sender_rules ORDER BY scope, sender")
        return [SenderRule(sender, scope, bool(a), bool(u)) for sender, scope, a, u in rows]

    def put(self, rule: SenderRule) -> None:
        with self._database.transaction():
            self.remove(rule.sender, rule.scope)
            self._database.insert("sender_rules", _COLUMNS, [astuple(rule)])

    def remove(self, sender: str, scope: str) -> bool:
        with self._database.transaction():
            write_mark(self._database, _REVISION, secrets.token_hex(8))
            query = "DELETE FROM sender_rules WHERE sender = ? AND scope = ?"
            return self._database.execute(query, (sender, scope)) > 0
