"""The record of who viewed, released, deleted, taught or changed what."""

import re
import time
from collections.abc import Sequence

from msgspec import Struct

from nbmilter.mail.addresses import mailbox_of, split_address
from nbmilter.store.digests import DigestStore
from nbmilter.store.sql.database import ROWS_AT_ONCE, Conditions, Database, page_clause
from nbmilter.store.sql.search import search_form
from nbmilter.text import printable

COMMAND_LINE = "cli"
"""The client of what is done by command."""
_RECIPIENTS_RECORDED = 50
_COLUMNS = "done_at, actor, client, action, target, detail"
ERASED = "[erased]"
_WORD = re.compile(r"[^\s,=]+")


class AuditEntry(Struct, frozen=True):
    """One thing that one person did."""

    time: float
    actor: str  # An operator's name, or a recipient's address.
    client: str
    action: str
    target: str  # A message's id, a lesson's number or a sender.
    detail: str


class AuditLog:
    """Writes and searches the audit table."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def record(
        self, actor: str, client: str, action: str, target: str = "", detail: str = ""
    ) -> None:
        fields = [printable(text) for text in (actor, client, action, target, detail)]
        self._database.insert(
            "audit", f"{_COLUMNS}, searchable", [(time.time(), *fields, _searchable(fields))]
        )

    def find(
        self, words: str = "", since: float | None = None, limit: int | None = None, skip: int = 0
    ) -> list[AuditEntry]:
        """List entries, newest first. Words match any field."""
        where = Conditions()
        where.add_words("searchable", words)
        where.add("done_at >= ?", since)
        page = page_clause(limit, skip)
        query = f"SELECT {_COLUMNS} FROM audit WHERE {where} ORDER BY done_at DESC{page}"
        return [AuditEntry(*row) for row in self._database.rows(query, where.values)]

    def involving(
        self, actor: str, domains: Sequence[str], words: str, since: float | None
    ) -> list[AuditEntry]:
        """Like `find`, but only entries that mention this name or an address in these domains."""
        where = Conditions()
        where.add_any_word("searchable", [actor, *(search_form(f"@{it}") for it in domains)])
        where.add_words("searchable", words)
        where.add("done_at >= ?", since)
        query = f"SELECT {_COLUMNS} FROM audit WHERE {where} ORDER BY done_at DESC"
        return [AuditEntry(*row) for row in self._database.rows(query, where.values)]

    def about(self, target: str, limit: int) -> list[AuditEntry]:
        """List what was done to a message, other than looking at it, newest first."""
        query = f"SELECT {_COLUMNS} FROM audit WHERE target = ? AND action <> 'view'"
        rows = self._database.rows(f"{query} ORDER BY done_at DESC LIMIT ?", (target, limit))
        return [AuditEntry(*row) for row in rows]

    def expire(self, before: float) -> None:
        oldest = f"SELECT done_at FROM audit WHERE done_at < ? LIMIT {ROWS_AT_ONCE}"
        while self._database.execute(f"DELETE FROM audit WHERE done_at IN ({oldest})", (before,)):
            pass


def listed(recipients: list[str]) -> str:
    rest = len(recipients) - _RECIPIENTS_RECORDED
    return ", ".join(recipients[:_RECIPIENTS_RECORDED]) + (f" and {rest} more" if rest > 0 else "")


def erase_person(database: Database, person: str) -> None:
    """Take a person's name and network address out of the log. What was done stays on record."""
    mailbox = mailbox_of(person)

    def anonymous(text: str) -> str:
        return _WORD.sub(lambda word: ERASED if mailbox_of(word[0]) == mailbox else word[0], text)

    where = Conditions()
    where.add_words("searchable", " ".join(split_address(mailbox)))
    for row in database.rows(
        f"SELECT {_COLUMNS}, searchable FROM audit WHERE {where}", where.values
    ):
        done_at, actor, client, action, target, detail, searchable = row
        if mailbox_of(actor) == mailbox:
            actor, client = ERASED, ""
        fields = [actor, client, action, anonymous(target), anonymous(detail)]
        database.execute(
            "UPDATE audit SET actor = ?, client = ?, action = ?, target = ?, detail = ?, "
            "searchable = ? WHERE done_at = ? AND searchable = ?",
            (*fields, _searchable(fields), done_at, searchable),
        )
    DigestStore(database).forget_reader(mailbox)


def _searchable(fields: list[str]) -> str:
    return search_form(" ".join(fields))
