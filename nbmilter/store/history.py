"""Recent verdicts, for "where is my mail?"."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from msgspec import Struct
from msgspec.structs import astuple

from nbmilter.store.clock import expired_ids
from nbmilter.store.history_index import SEARCHED_TEXT, HistoryIndex
from nbmilter.store.sql.database import (
    Conditions,
    Database,
    batches,
    columns_of,
    marks,
)
from nbmilter.store.sql.search import search_form, search_words
from nbmilter.text import printable

HOUR = 3600
_TRAFFIC_HOURS = 366 * 24
_ID = re.compile(r"[0-9a-f]{20}")


class HistoryEntry(Struct):
    """What happened to one message."""

    id: str
    received_at: float
    sender: str
    recipients: str  # One a line.
    author: str
    subject: str
    verdict: str
    action: str
    score: float
    reason: str
    queue_id: str
    reply: str  # What the sender was told.
    model_score: float | None = None  # Before any signal.
    by_recipient: str = ""  # See `fates.recorded_verdicts`.
    login: str = ""  # In lower case.
    subject_tags: str = ""  # One a line.
    other_verdict: str = ""  # In observe mode, another filter's, or `observed.NO_HEADER`.


class KeptExtract(Struct):
    """What lets a message be taught after it has gone."""

    id: str
    identity: bytes
    packed: bytes


_COLUMNS = columns_of(HistoryEntry)


class HistoryStore:
    """The history's tables."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._index = HistoryIndex(database)

    def add(self, entries: Sequence[HistoryEntry], extracts: Sequence[KeptExtract]) -> None:
        rows = [(*astuple(entry), searchable_text(entry)) for entry in entries]
        with self._database.transaction():
            self._database.insert("history", f"{_COLUMNS}, searchable", rows)
            self._database.insert(
                "history_extracts", columns_of(KeptExtract), list(map(astuple, extracts))
            )
            self._index.drop_over([entry.id for entry in entries])

    def find(
        self,
        query: str = "",
        verdict: str | None = None,
        since: float | None = None,
        limit: int | None = None,
        login: str | None = None,
    ) -> list[HistoryEntry]:
        return list(islice(self.search(query, verdict, since, login), limit))

    def search(
        self,
        query: str = "",
        verdict: str | None = None,
        since: float | None = None,
        login: str | None = None,
        domains: Sequence[str] = (),
    ) -> Iterator[HistoryEntry]:
        """Yield entries, newest first. Words match ids, logins, addresses, subjects and replies.

        With `domains`, an entry must mention an address in one of them.
        """
        words, where = search_words(query), Conditions()
        if len(words) == 1 and _ID.fullmatch(words[0]) and self.get(words[0]):
            where.add("id = ?", words.pop())
        else:
            where.add_words(SEARCHED_TEXT, query)
        if endings := [search_form(f"@{domain}") for domain in domains]:
            where.add_any_word("searchable", endings)
        anyones = "('\"' || verdict || '\"' || by_recipient) LIKE ?"
        where.add(anyones, None if verdict is None else f'%"{verdict}"%')
        where.add("login = ?", None if login is None else printable(login).lower())
        wordings = [[*words, ending] for ending in endings] or [words]
        return (HistoryEntry(*row) for row in self._index.rows(_COLUMNS, where, wordings, since))

    def get(self, id: str) -> HistoryEntry | None:
        rows = self._database.rows(f"SELECT {_COLUMNS} FROM history WHERE id = ?", (printable(id),))
        return HistoryEntry(*rows[0]) if rows else None

    def extract_of(self, id: str) -> KeptExtract | None:
        query = f"SELECT {columns_of(KeptExtract)} FROM history_extracts WHERE id = ?"
        rows = self._database.rows(query, (printable(id),))
        return KeptExtract(*rows[0]) if rows else None

    def remove(self, ids: Sequence[str]) -> None:
        for some in batches(ids):
            with self._database.transaction():
                for table in ("history", "history_extracts", "history_fates"):
                    self._database.execute(f"DELETE FROM {table} WHERE id IN ({marks(some)})", some)
                self._index.drop_over(some)

    def expire(self, before: float) -> None:
        """Remove the old entries, and add the new ones to the search index."""
        while ids := expired_ids(self._database, "history", before):
            self.remove(ids)
        self._database.execute("DELETE FROM history_fates WHERE done_at < ?", (before,))
        oldest_hour = int(before // HOUR) - _TRAFFIC_HOURS
        self._database.execute("DELETE FROM traffic WHERE hour < ?", (oldest_hour,))
        self._index.extend()


def searchable_text(it: HistoryEntry) -> str:
    people = f"{it.login} {it.sender}".lstrip()
    return search_form(f"{it.id} {it.queue_id} {people} {it.recipients} {it.author} {it.subject}")
