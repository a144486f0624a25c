"""Recent verdicts, for "where is my mail?", and hourly counts of them for charts."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import astuple

from nbmilter.mail.ids import first_id_at
from nbmilter.store.clock import expired_ids
from nbmilter.store.sql.database import (
    Conditions,
    Database,
    batches,
    columns_of,
    marks,
    page_clause,
)
from nbmilter.text import printable

HOUR = 3600
CHARTED_SCORES = range(-20, 21)
_TRAFFIC_HOURS = 366 * 24
_ID = re.compile(r"[0-9a-f]{20}", re.IGNORECASE)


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

    def add(self, entries: Sequence[HistoryEntry], extracts: Sequence[KeptExtract]) -> None:
        rows = [(*astuple(entry), _searchable(entry)) for entry in entries]
        with self._database.transaction():
            self._database.insert("history", f"{_COLUMNS}, searchable", rows)
            self._database.insert(
                "history_extracts", columns_of(KeptExtract), list(map(astuple, extracts))
            )

    def count(self, entries: Sequence[HistoryEntry]) -> None:
        """Count incoming mail for the charts."""
        low, high = CHARTED_SCORES[0], CHARTED_SCORES[-1]
        counts = Counter(
            (int(p.received_at // HOUR), p.verdict, p.action, math.floor(p.score))
            for p in entries
            if not p.login
        )
        self._database.execute_many(
            "INSERT INTO traffic (hour, verdict, action, score, messages) VALUES (?, ?, ?, ?, ?) "
            "ON CONFLICT (hour, verdict, action, score) "
            "DO UPDATE SET messages = traffic.messages + excluded.messages",
            # Hosts that lock rows in the same order cannot deadlock.
            [(*key[:3], min(max(key[3], low), high), n) for key, n in sorted(counts.items())],
        )

    def find(
        self,
        words: str = "",
        verdict: str | None = None,
        since: float | None = None,
        limit: int | None = None,
        skip: int = 0,
        login: str | None = None,
    ) -> list[HistoryEntry]:
        """List entries, newest first. Words match ids, logins, addresses and subjects."""
        where = Conditions()
        if _ID.fullmatch(words.strip()):
            where.add("id = ?", words.strip().lower())
        else:
            where.add_words("searchable", words)
        anyones = "('\"' || verdict || '\"' || by_recipient) LIKE ?"
        where.add(anyones, None if verdict is None else f'%"{verdict}"%')
        where.add("id >= ?", None if since is None else first_id_at(since))
        where.add("login = ?", None if login is None else printable(login).lower())
        page = page_clause(limit, skip)
        query = f"SELECT {_COLUMNS} FROM history WHERE {where} ORDER BY id DESC{page}"
        return [HistoryEntry(*row) for row in self._database.rows(query, where.values)]

    def get(self, id: str) -> HistoryEntry | None:
        rows = self._database.rows(f"SELECT {_COLUMNS} FROM history WHERE id = ?", (printable(id),))
        return HistoryEntry(*rows[0]) if rows else None

    def newest_with_queue_id(self, queue_id: str) -> HistoryEntry | None:
        query = "SELECT MAX(id) FROM history WHERE queue_id = ? AND queue_id <> ''"
        id = self._database.value(query, (printable(queue_id),))
        return self.get(id) if id else None

    def extract_of(self, id: str) -> KeptExtract | None:
        query = f"SELECT {columns_of(KeptExtract)} FROM history_extracts WHERE id = ?"
        rows = self._database.rows(query, (printable(id),))
        return KeptExtract(*rows[0]) if rows else None

    def remove(self, ids: Sequence[str]) -> None:
        for some in batches(ids):
            with self._database.transaction():
                for table in ("history", "history_extracts", "history_fates"):
                    self._database.execute(f"DELETE FROM {table} WHERE id IN ({marks(some)})", some)

    def expire(self, before: float) -> None:
        while ids := expired_ids(self._database, "history", before):
            self.remove(ids)
        self._database.execute("DELETE FROM history_fates WHERE done_at < ?", (before,))
        oldest_hour = int(before // HOUR) - _TRAFFIC_HOURS
        self._database.execute("DELETE FROM traffic WHERE hour < ?", (oldest_hour,))


def _searchable(it: HistoryEntry) -> str:
    people = f"{it.login} {it.sender}".lstrip()
    return f"{it.id} {it.queue_id} {people} {it.recipients} {it.author} {it.subject}".lower()
