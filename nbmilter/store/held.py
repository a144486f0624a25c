"""Held mail: its bytes, its envelope, and one copy to release or delete per recipient."""

import time
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Literal

from msgspec import Struct, msgpack

from nbmilter.mail.addresses import mailbox_of
from nbmilter.mail.ids import first_id_at
from nbmilter.records import Envelope, EnvelopePath
from nbmilter.store.clock import arrival_time, expired_ids
from nbmilter.store.sql.database import (
    ROWS_AT_ONCE,
    Conditions,
    Database,
    SqlRow,
    batches,
    marks,
    page_clause,
)
from nbmilter.text import printable

_COLUMNS = "id, received_at, sender, author, subject, score, probability, size, client"
_values = attrgetter(*_COLUMNS.split(", "))
_ORDERS = {"newest": "id DESC", "lowest": "{score}, id", "highest": "{score} DESC, id DESC"}
_BYTES_DELETED_AT_ONCE = 4 << 20

HeldOrder = Literal["newest", "lowest", "highest"]


class Held(Struct):
    """A held message as lists show it."""

    id: str
    received_at: float
    sender: str  # Of the envelope.
    author: str  # The From header.
    subject: str
    score: float
    probability: float
    size: int
    client: str
    recipients: list[str] = []


class HeldFilter(Struct, frozen=True):
    """Whatever is None matches all. With `mailboxes`, other recipients are not even named."""

    words: str = ""
    mailboxes: Sequence[str] | None = None
    since: float | None = None
    lowest_score: float | None = None
    highest_score: float | None = None


class HeldStore:
    """The quarantine's tables."""

    def __init__(self, database: Database) -> None:
        self._database = database

    @property
    def database(self) -> Database:
        return self._database

    def add(self, held: Held, envelope: Envelope, message: bytes) -> None:
        """Store a message for the envelope's recipients. It is synced when this returns."""
        paths = {path.address: path for path in reversed(envelope.recipients)}
        with self._database.transaction():
            held.received_at = arrival_time(self._database, held.received_at)
            row = *_values(held), _searchable(held), len(_shared_text(held))
            self._database.insert("held", f"{_COLUMNS}, searchable, shared_length", [row])
            content = held.id, msgpack.encode(envelope.sender), message
            self._database.insert("held_messages", "id, sender_path, message", [content])
            self._database.execute_many(
                "INSERT INTO held_copies (id, recipient, mailbox, path) VALUES (?, ?, ?, ?)",
                [(held.id, to, mailbox_of(to), msgpack.encode(path)) for to, path in paths.items()],
            )

    def find(
        self,
        chosen: HeldFilter,
        order: HeldOrder = "newest",
        limit: int | None = None,
        skip: int = 0,
    ) -> Iterator[Held]:
        where, values = _where(chosen)
        page = page_clause(limit, skip)
        ordering = _ORDERS[order].format(score=_score_column(chosen))
        query = f"SELECT {_COLUMNS} FROM held WHERE {where} ORDER BY {ordering}{page}"
        for rows in batches(self._database.rows(query, values)):
            yield from self._with_recipients(rows, chosen.mailboxes)

    def count(self, chosen: HeldFilter) -> int:
        where, values = _where(chosen)
        return int(self._database.value(f"SELECT COUNT(*) FROM held WHERE {where}", values))

    def totals(self) -> tuple[int, int]:
        """Return the number of messages and their bytes."""
        messages, size = self._database.rows("SELECT COUNT(*), SUM(size) FROM held")[0]
        return messages, int(size or 0)

    def get(self, id: str, mailboxes: Sequence[str] | None = None) -> Held | None:
        return next(iter(self.get_many([printable(id)], mailboxes)), None)

    def get_many(self, ids: Sequence[str], mailboxes: Sequence[str] | None = None) -> list[Held]:
        rows = self._database.rows_in(f"SELECT {_COLUMNS} FROM held WHERE id IN", ids)
        return self._with_recipients(rows, mailboxes)

    def content(self, id: str) -> tuple[EnvelopePath, bytes] | None:
        """Return the envelope sender and the message."""
        query = "SELECT sender_path, message FROM held_messages WHERE id = ?"
        for sender, message in self._database.rows(query, (id,)):
            return msgpack.decode(sender, type=EnvelopePath), message
        return None

    def claim(self, id: str, recipients: Sequence[str], seconds: float) -> list[EnvelopePath]:
        """Reserve those copies that nobody else is releasing. A crash only lets the claim lapse."""
        now = time.time()
        with self._database.transaction():
            self._lock(id)
            rows = self._database.rows_in(
                "SELECT recipient, path FROM held_copies "
                "WHERE id = ? AND claimed_until < ? AND recipient IN",
                recipients,
                id,
                now,
            )
            self._set_claims(id, [recipient for recipient, _ in rows], now + seconds)
        return [msgpack.decode(path, type=EnvelopePath) for _, path in rows]

    def unclaim(self, id: str, recipients: Sequence[str]) -> None:
        with self._database.transaction():
            self._set_claims(id, recipients, 0)

    def remove(self, id: str, recipients: Sequence[str]) -> None:
        with self._database.transaction():
            self._lock(id)
            self._database.execute_many(
                "DELETE FROM held_copies WHERE id = ? AND recipient = ?",
                [(id, recipient) for recipient in recipients],
            )
            held = self.get(id)
            if held is None:
                self._database.execute("DELETE FROM held WHERE id = ?", (id,))
            else:
                query = "UPDATE held SET searchable = ? WHERE id = ?"
                self._database.execute(query, (_searchable(held), id))

    def expire(self, before: float) -> int:
        count = 0
        while expired := expired_ids(self._database, "held", before):
            sizes = self._database.rows_in("SELECT id, size FROM held WHERE id IN", expired)
            for ids in _in_small_runs(sizes):
                count += self._database.execute(f"DELETE FROM held WHERE id IN ({marks(ids)})", ids)
        return count

    def _lock(self, id: str) -> None:
        self._database.rows(f"SELECT 1 FROM held WHERE id = ?{self._database.for_update}", (id,))

    def _set_claims(self, id: str, recipients: Sequence[str], until: float) -> None:
        self._database.execute_many(
            "UPDATE held_copies SET claimed_until = ? WHERE id = ? AND recipient = ?",
            [(until, id, recipient) for recipient in recipients],
        )

    def _with_recipients(
        self, rows: Sequence[SqlRow], mailboxes: Sequence[str] | None
    ) -> list[Held]:
        found = {row[0]: Held(*row) for row in rows}
        query = "SELECT id, recipient, mailbox FROM held_copies WHERE id IN"
        for id, recipient, mailbox in sorted(self._database.rows_in(query, list(found))):
            if mailboxes is None or mailbox in mailboxes:
                found[id].recipients.append(recipient)
        return [held for held in found.values() if held.recipients]


def _in_small_runs(sizes: list[SqlRow]) -> Iterator[list[str]]:
    """Overwritten bytes go through SQLite's log, so one transaction deletes only so many."""
    run: list[str] = []
    total = 0
    for id, size in sizes:
        if run and (total + size > _BYTES_DELETED_AT_ONCE or len(run) == ROWS_AT_ONCE):
            yield run
            run, total = [], 0
        run.append(id)
        total += size
    if run:
        yield run


def _shared_text(held: Held) -> str:
    return " ".join((held.id, held.sender, held.author, held.subject)).lower()


def _searchable(held: Held) -> str:
    return " ".join((_shared_text(held), *held.recipients)).lower()


def _score_column(chosen: HeldFilter) -> str:
    """A search may read every row. The sum hides the index, through which that is far slower."""
    return "score + 0" if chosen.words else "score"


def _where(chosen: HeldFilter) -> tuple[str, list[object]]:
    where = Conditions()
    # A search that hit on another recipient's address would give that recipient away.
    text = "searchable" if chosen.mailboxes is None else "substr(searchable, 1, shared_length)"
    where.add_words(text, chosen.words)
    where.add("id >= ?", None if chosen.since is None else first_id_at(chosen.since))
    where.add(f"{_score_column(chosen)} >= ?", chosen.lowest_score)
    where.add(f"{_score_column(chosen)} <= ?", chosen.highest_score)
    if chosen.mailboxes is None:
        return str(where), where.values
    theirs = f"id IN (SELECT id FROM held_copies WHERE mailbox IN ({marks(chosen.mailboxes)}))"
    return f"{where} AND {theirs if chosen.mailboxes else 'FALSE'}", [
        *where.values,
        *chosen.mailboxes,
    ]
