"""The outbox: separately stamped copies that the release route has yet to take.

Whoever works on a message has a short claim on it, and keeps renewing that. After a crash the
claim lapses, and any host sends the copies.
"""

import time
from collections.abc import Sequence
from enum import StrEnum

from msgspec import Struct, msgpack

from nbmilter.mail.stamp import Header
from nbmilter.records import EnvelopePath
from nbmilter.store.clock import arrival_time
from nbmilter.store.sql.database import Database, batches, marks, page_clause
from nbmilter.text import printable

CLAIM_SECONDS = 15
LONGEST_PAUSE_SECONDS = 300
_COLUMNS = "id, received_at, sender, author, subject"
# A time that lies further ahead than we ever plan was written by a clock that has since gone back.
_IS_DUE = "(due_at <= ? OR due_at > ?) AND (claimed_until <= ? OR claimed_until > ?)"


class CopyState(StrEnum):
    """Whether a copy will be tried again without the operator."""

    WAITING = "waiting"
    REFUSED = "refused"


class CopyStatus(Struct, frozen=True):
    """One recipient's copy, with what went wrong at the last attempt."""

    recipient: str
    state: CopyState
    reply: str


class OutboxEntry(Struct):
    """A message in the outbox, as lists show it."""

    id: str
    received_at: float
    sender: str  # Of the envelope.
    author: str  # The From header.
    subject: str
    attempts: int = 0
    copies: list[CopyStatus] = []


class StampedCopy(Struct, frozen=True):
    """The headers that some recipients get on top of the message."""

    headers: list[Header]
    recipients: list[EnvelopePath]


class OutboxStore:
    """The outbox's tables."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(
        self,
        entry: OutboxEntry,
        sender: EnvelopePath,
        copies: Sequence[StampedCopy],
        message: bytes,
    ) -> None:
        """Store a message, claimed by the caller. It is synced when this returns."""
        database, rows = self._database, []
        for copy in copies:
            stamp = msgpack.encode(copy.headers)
            rows += [
                (entry.id, path.address, msgpack.encode(path), stamp, CopyState.WAITING.value)
                for path in copy.recipients
            ]
        with database.transaction():
            now, received_at = time.time(), arrival_time(database, entry.received_at)
            row = entry.id, received_at, entry.sender, entry.author, entry.subject
            database.insert(
                "outbox", f"{_COLUMNS}, due_at, claimed_until", [(*row, now, now + CLAIM_SECONDS)]
            )
            content = entry.id, msgpack.encode(sender), message
            database.insert("outbox_messages", "id, sender_path, message", [content])
            columns = "id, recipient, path, stamp, state"
            database.insert("outbox_copies", columns, rows, "ON CONFLICT DO NOTHING")

    def find(self, limit: int | None = None, skip: int = 0) -> list[OutboxEntry]:
        """List messages: those with a refused copy first, and then the newest."""
        return self._entries(f"ORDER BY refused_at IS NULL, id DESC{page_clause(limit, skip)}")

    def get(self, id: str) -> OutboxEntry | None:
        return next(iter(self._entries("WHERE id = ?", printable(id))), None)

    def refused_before(self, moment: float) -> list[OutboxEntry]:
        return self._entries("WHERE refused_at < ?", moment)

    def counts(self) -> dict[CopyState, int]:
        """Count the messages that have a copy in each state, but for those just on their way."""
        query = (
            "SELECT state, COUNT(DISTINCT id) FROM outbox JOIN outbox_copies USING (id) "
            "WHERE attempts > 0 OR received_at < ? GROUP BY state"
        )
        found = {
            row[0]: row[1] for row in self._database.rows(query, (time.time() - CLAIM_SECONDS,))
        }
        return {state: found.get(state.value, 0) for state in CopyState}

    def content(self, id: str) -> tuple[EnvelopePath, bytes] | None:
        """Return the envelope sender and the message."""
        query = "SELECT sender_path, message FROM outbox_messages WHERE id = ?"
        for sender, message in self._database.rows(query, (id,)):
            return msgpack.decode(sender, type=EnvelopePath), message
        return None

    def waiting_copies(self, id: str) -> list[StampedCopy]:
        query = "SELECT stamp, path FROM outbox_copies WHERE id = ? AND state = ?"
        by_stamp: dict[bytes, list[EnvelopePath]] = {}
        rows = self._database.rows(f"{query} ORDER BY recipient", (id, CopyState.WAITING.value))
        for stamp, path in rows:
            by_stamp.setdefault(bytes(stamp), []).append(msgpack.decode(path, type=EnvelopePath))
        return [
            StampedCopy(msgpack.decode(stamp, type=list[Header]), recipients)
            for stamp, recipients in by_stamp.items()
        ]

    def claim_due(self, limit: int) -> list[str]:
        """Reserve messages whose time has come, and that nobody else is working on."""
        now = time.time()
        times = (now, now + 2 * LONGEST_PAUSE_SECONDS) * 2
        query = f"SELECT id FROM outbox WHERE {_IS_DUE} ORDER BY due_at LIMIT {limit:d}"
        claim = f"UPDATE outbox SET claimed_until = ? WHERE id = ? AND {_IS_DUE}"
        return [
            id
            for id in self._database.column(query, times)
            if self._database.execute(claim, (time.time() + CLAIM_SECONDS, id, *times))
        ]

    def renew_claims(self, ids: Sequence[str]) -> None:
        for some in batches(ids):
            self._database.execute(
                "UPDATE outbox SET claimed_until = ? "
                f"WHERE claimed_until > 0 AND id IN ({marks(some)})",
                (time.time() + CLAIM_SECONDS, *some),
            )

    def note_failures(self, id: str, failures: Sequence[CopyStatus]) -> None:
        with self._database.transaction():
            self._lock(id)
            self._database.execute_many(
                "UPDATE outbox_copies SET state = ?, reply = ? WHERE id = ? AND recipient = ?",
                [(it.state.value, printable(it.reply), id, it.recipient) for it in failures],
            )
            if any(it.state is CopyState.REFUSED for it in failures):
                now = arrival_time(self._database, time.time())
                self._database.execute("UPDATE outbox SET refused_at = ? WHERE id = ?", (now, id))

    def end_attempt(self, id: str, *, made_progress: bool) -> None:
        """Give up the claim. The pause doubles with each attempt that delivers nothing."""
        with self._database.transaction():
            self._lock(id)
            if entry := self.get(id):
                pause = 1 if made_progress else 2 ** min(entry.attempts, 30)
                waits = any(it.state is CopyState.WAITING for it in entry.copies)
                self._database.execute(
                    "UPDATE outbox SET attempts = attempts + 1, claimed_until = 0, due_at = ? "
                    "WHERE id = ?",
                    (time.time() + min(pause, LONGEST_PAUSE_SECONDS) if waits else None, id),
                )

    def retry(self, id: str) -> None:
        """Make all of a message's copies due now, the refused ones too."""
        with self._database.transaction():
            self._database.execute(
                "UPDATE outbox SET due_at = ?, refused_at = NULL WHERE id = ?", (time.time(), id)
            )
            self._database.execute(
                "UPDATE outbox_copies SET state = ? WHERE id = ?", (CopyState.WAITING.value, id)
            )

    def remove(self, id: str, recipients: Sequence[str]) -> None:
        database = self._database
        with database.transaction():
            self._lock(id)
            database.execute_many(
                "DELETE FROM outbox_copies WHERE id = ? AND recipient = ?",
                [(id, recipient) for recipient in recipients],
            )
            left = database.column("SELECT DISTINCT state FROM outbox_copies WHERE id = ?", (id,))
            if not left:
                database.execute("DELETE FROM outbox WHERE id = ?", (id,))
            elif CopyState.REFUSED.value not in left:
                database.execute("UPDATE outbox SET refused_at = NULL WHERE id = ?", (id,))

    def _lock(self, id: str) -> None:
        self._database.rows(f"SELECT 1 FROM outbox WHERE id = ?{self._database.for_update}", (id,))

    def _entries(self, clauses: str, *values: object) -> list[OutboxEntry]:
        rows = self._database.rows(f"SELECT {_COLUMNS}, attempts FROM outbox {clauses}", values)
        found = {row[0]: OutboxEntry(*row) for row in rows}
        query = "SELECT id, recipient, state, reply FROM outbox_copies WHERE id IN"
        for id, recipient, state, reply in sorted(self._database.rows_in(query, list(found))):
            found[id].copies.append(CopyStatus(recipient, CopyState(state), reply))
        return [entry for entry in found.values() if entry.copies]
