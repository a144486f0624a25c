"""Held mail: its bytes, its envelope, and one copy to release or delete per recipient."""

import json
import re
import time
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Literal

from msgspec import Struct, msgpack
from msgspec.structs import replace

from nbmilter.mail.addresses import header_addresses, mailbox_of
from nbmilter.mail.ids import first_id_at
from nbmilter.mail.wire import raw_values
from nbmilter.records import Envelope, EnvelopePath
from nbmilter.store.clock import arrival_time, expired_ids
from nbmilter.store.domains import Domains
from nbmilter.store.sql.database import (
    ROWS_AT_ONCE,
    Conditions,
    Database,
    SqlRow,
    batches,
    containing,
    marks,
    page_clause,
)
from nbmilter.store.sql.search import has_words, search_form, search_words
from nbmilter.text import printable

_COLUMNS = "id, received_at, sender, author, subject, score, probability, size, client"
_values = attrgetter(*_COLUMNS.split(", "))
_ORDERS = {"newest": "id DESC", "lowest": "{score}, id", "highest": "{score} DESC, id DESC"}
_BYTES_DELETED_AT_ONCE = 4 << 20
_LONGEST_ADDRESS = 320
_LONGEST_FROM = 100_000
_SELECT = f"SELECT {_COLUMNS}, author_address FROM held WHERE"
_HELD_FOR = (
    "id IN (SELECT id FROM held_copies "
    "WHERE deletion IS NULL AND mailbox IN (SELECT value FROM json_each(?)))"
)
# A message whose copies have all been deleted stays for a moment, in case that is undone.
_NOT_DELETED = (
    "id NOT IN (SELECT id FROM held_copies AS deleted WHERE deletion IS NOT NULL AND NOT EXISTS "
    "(SELECT 1 FROM held_copies WHERE id = deleted.id AND deletion IS NULL))"
)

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
    author_address: str = ""  # The store fills it in.

    @property
    def author_name(self) -> str:
        """What From has besides the address."""
        address = rf"<?{re.escape(self.author_address)}>?\s*$"
        return re.sub(address, "", self.author, flags=re.IGNORECASE).strip(' "')


class HeldFilter(Struct, frozen=True):
    """Whatever is None matches all. With `mailboxes`, other recipients are not even named."""

    words: str = ""
    mailboxes: Sequence[str] | None = None
    since: float | None = None
    lowest_score: float | None = None
    highest_score: float | None = None
    until: float | None = None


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
        held.author_address = _first_address(",".join(raw_values(message, "From")))
        with self._database.transaction():
            held.received_at = arrival_time(self._database, held.received_at)
            row = *_values(held), held.author_address, _searchable(held), len(_shared_text(held))
            columns = f"{_COLUMNS}, author_address, searchable, shared_length"
            self._database.insert("held", columns, [row])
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
        query = f"{_SELECT} {where} ORDER BY {ordering}{page}"
        for rows in batches(self._database.rows(query, values)):
            yield from self._with_recipients(rows, chosen.mailboxes)

    def count(self, chosen: HeldFilter) -> int:
        where, values = _where(chosen)
        return int(self._database.value(f"SELECT COUNT(*) FROM held WHERE {where}", values))

    def mailboxes_in(self, domains: Domains) -> list[str]:
        """List those for which mail is held."""
        held_for = self._database.column("SELECT DISTINCT mailbox FROM held_copies")
        return list(filter(domains.covers, held_for))

    def totals(self) -> tuple[int, int]:
        """Return the number of messages and their bytes."""
        query = f"SELECT COUNT(*), SUM(size) FROM held WHERE {_NOT_DELETED}"
        messages, size = self._database.rows(query)[0]
        return messages, int(size or 0)

    def get(self, id: str, mailboxes: Sequence[str] | None = None) -> Held | None:
        return next(iter(self.get_many([printable(id)], mailboxes)), None)

    def get_many(self, ids: Sequence[str], mailboxes: Sequence[str] | None = None) -> list[Held]:
        rows = self._database.rows_in(f"{_SELECT} id IN", ids)
        return self._with_recipients(rows, mailboxes)

    def content(self, id: str) -> tuple[EnvelopePath, bytes] | None:
        """Return the envelope sender and the message."""
        query = "SELECT sender_path, message FROM held_messages WHERE id = ?"
        for sender, message in self._database.rows(query, (id,)):
            return msgpack.decode(sender, type=EnvelopePath), message
        return None

    def claim(self, id: str, recipients: Sequence[str], seconds: float) -> list[EnvelopePath]:
        """Reserve those copies that nobody else is releasing. A crash only lets the claim lapse."""
        with self._database.transaction():
            free = self.lock_free_copies(id, recipients)
            self._set_claims(id, list(free), time.time() + seconds)
        return [msgpack.decode(path, type=EnvelopePath) for path in free.values()]

    def lock_free_copies(self, id: str, recipients: Sequence[str]) -> dict[str, bytes]:
        """In a transaction, return the paths of those that are neither claimed nor deleted."""
        self._lock(id)
        query = (
            "SELECT recipient, path FROM held_copies "
            "WHERE id = ? AND claimed_until < ? AND deletion IS NULL AND recipient IN"
        )
        return dict(self._database.rows_in(query, recipients, id, time.time()))

    def unclaim(self, id: str, recipients: Sequence[str], may_have_arrived: bool = False) -> None:
        self._database.execute_many(
            "UPDATE held_copies SET claimed_until = 0, may_have_arrived = may_have_arrived OR ? "
            "WHERE id = ? AND recipient = ?",
            [(may_have_arrived, id, recipient) for recipient in recipients],
        )

    def may_have_arrived(self, messages: Sequence[Held]) -> list[Held]:
        """Narrow to the copies whose release got no answer, or was cut short by a crash."""
        query = (
            "SELECT id, recipient FROM held_copies "
            "WHERE (may_have_arrived OR claimed_until BETWEEN 1 AND ?) AND id IN"
        )
        copies = set(self._database.rows_in(query, [it.id for it in messages], time.time()))
        return [
            replace(held, recipients=theirs)
            for held in messages
            if (theirs := [to for to in held.recipients if (held.id, to) in copies])
        ]

    def remove(self, id: str, recipients: Sequence[str]) -> None:
        with self._database.transaction():
            self._lock(id)
            self._database.execute_many(
                "DELETE FROM held_copies WHERE id = ? AND recipient = ?",
                [(id, recipient) for recipient in recipients],
            )
            left = self._database.column("SELECT recipient FROM held_copies WHERE id = ?", (id,))
            if not left:
                self._database.execute("DELETE FROM held WHERE id = ?", (id,))
            else:
                held = _held_of(self._database.rows(f"{_SELECT} id = ?", (id,))[0])
                held.recipients = sorted(left)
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
            "UPDATE held_copies SET may_have_arrived = may_have_arrived OR claimed_until > 0, "
            "claimed_until = ? WHERE id = ? AND recipient = ?",
            [(until, id, recipient) for recipient in recipients],
        )

    def _with_recipients(
        self, rows: Sequence[SqlRow], mailboxes: Sequence[str] | None
    ) -> list[Held]:
        found = {row[0]: _held_of(row) for row in rows}
        wanted = None if mailboxes is None else set(mailboxes)
        query = "SELECT id, recipient, mailbox FROM held_copies WHERE deletion IS NULL AND id IN"
        for id, recipient, mailbox in sorted(self._database.rows_in(query, list(found))):
            if wanted is None or mailbox in wanted:
                found[id].recipients.append(recipient)
        return [held for held in found.values() if held.recipients]


def _held_of(row: SqlRow) -> Held:
    held = Held(*row[:-1])
    held.author_address = row[-1] or _first_address(held.author)  # Schema 1 did not keep it.
    return held


def _first_address(header: str) -> str:
    addresses = header_addresses(header[:_LONGEST_FROM])
    # The end of an address says where it is from.
    return printable(addresses[0][-_LONGEST_ADDRESS:]) if addresses else ""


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
    return search_form(" ".join((held.id, held.sender, held.author, held.subject)))


def _searchable(held: Held) -> str:
    return " ".join((_shared_text(held), *map(search_form, held.recipients)))


def _score_column(chosen: HeldFilter) -> str:
    """A search may read every row. The sum hides the index, through which that is far slower."""
    return "score + 0" if chosen.words else "score"


def _where(chosen: HeldFilter) -> tuple[str, list[object]]:
    where = Conditions()
    if chosen.mailboxes is None:
        where.add_words("searchable", chosen.words)
    else:
        where.add(_HELD_FOR, json.dumps(list(chosen.mailboxes)))
        # A search that hit on another recipient's address would give that recipient away.
        in_shared_text = "substr(searchable, 1, shared_length) LIKE ? ESCAPE '!'"
        for word in search_words(chosen.words):
            named = json.dumps([it for it in chosen.mailboxes if has_words(it, [word])])
            where.add_either((in_shared_text, containing(word)), (_HELD_FOR, named))
    where.add("id >= ?", None if chosen.since is None else first_id_at(chosen.since))
    where.add(f"{_score_column(chosen)} >= ?", chosen.lowest_score)
    where.add(f"{_score_column(chosen)} <= ?", chosen.highest_score)
    where.add("received_at <= ?", chosen.until)
    return f"{where} AND {_NOT_DELETED}" if chosen.mailboxes is None else str(where), where.values
