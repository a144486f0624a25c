"""Whom our users have written to, and in which messages, as keyed digests."""

import math
import secrets
import time
from collections.abc import Collection, Iterator, Sequence
from hashlib import blake2b
from typing import NamedTuple

from nbmilter.config.values import DAY
from nbmilter.mail.outgoing import ListPost, SentMessage, canonical
from nbmilter.store.sql.database import Database

REPLY_DAYS = 90
"""Old Message-IDs leak, from stolen mailboxes above all, so they go before correspondents do."""
MOST_FACTS = 500_000
_SHARE_KEPT_WHEN_FULL = 0.9
_NOBODY = 0
_COLUMNS = "fact, login, address, recipient, about_message, sent_at, serial"
_KEEPING_THE_LATEST = (
    "ON CONFLICT (fact) DO UPDATE SET sent_at = excluded.sent_at, serial = excluded.serial "
    "WHERE excluded.sent_at > correspondence.sent_at"
)

_FactRow = tuple[int, int, int, int, bool, float]


class FactDigests:
    """Spells each fact as a digest, which only the holder of the site's secret can test."""

    def __init__(self, secret: bytes) -> None:
        self._keyed = blake2b(key=secret, digest_size=8)

    def name(self, name: str) -> int:
        return self._digest("name", name)

    def wrote_to(self, person: str, recipient: str) -> int:
        return self._digest("wrote", person, recipient)

    def sent(self, message_id: str) -> int:
        return self._digest("sent", message_id)

    def sent_to(self, message_id: str, recipient: str) -> int:
        return self._digest("sent to", message_id, recipient)

    def public(self, message_id: str) -> int:
        return self._digest("public", message_id)

    def is_list(self, address: str) -> int:
        return self._digest("list", address)

    def _digest(self, *words: str) -> int:
        digest = self._keyed.copy()
        digest.update("\n".join(words).encode(errors="replace"))
        return int.from_bytes(digest.digest(), "big", signed=True)


class CorrespondenceState(NamedTuple):
    """`serial` rises when facts are added, and `epoch` changes when any are removed."""

    secret: bytes
    epoch: int
    serial: int


class Horizon(NamedTuple):
    """The oldest mail whose recipients, and whose Message-IDs, still count."""

    recipients: float
    messages: float

    @classmethod
    def at(cls, now: float, keep_days: float) -> "Horizon":
        """It moves in steps, so that the hosts seldom have to read all facts again."""
        if not keep_days:
            return cls(math.inf, math.inf)
        now -= now % min(DAY, keep_days * DAY / 10)
        return cls(now - keep_days * DAY, now - min(keep_days, REPLY_DAYS) * DAY)


class CorrespondenceStore:
    """The facts, and how far each Sent folder has been read."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def state(self) -> CorrespondenceState | None:
        rows = self._database.rows("SELECT secret, epoch, serial FROM correspondence_state")
        return CorrespondenceState(bytes.fromhex(rows[0][0]), *rows[0][1:]) if rows else None

    def facts(self, horizon: Horizon, after_serial: int = 0) -> list[int]:
        return self._database.column(
            "SELECT fact FROM correspondence WHERE serial > ? "
            "AND sent_at >= ? AND (NOT about_message OR sent_at >= ?)",
            (after_serial, *horizon),
        )

    def add(self, messages: Sequence[SentMessage], posts: Sequence[ListPost] = ()) -> None:
        with self._database.transaction():
            digests, serial = self._start_change()
            lists = {it.list_address for it in posts if it.list_address}
            rows = {row[0]: (*row, serial) for row in (_list_row(digests, it) for it in lists)}
            written_to = [digests.is_list(to) for it in messages for to in it.recipients]
            query = "SELECT fact FROM correspondence WHERE fact IN"
            known_lists = {*rows, *(fact for (fact,) in self._database.rows_in(query, written_to))}
            for message in sorted(messages, key=lambda message: message.time):
                is_public = message.is_public or any(
                    digests.is_list(to) in known_lists for to in message.recipients
                )
                rows |= {row[0]: (*row, serial) for row in _rows(digests, message, is_public)}
            self._database.insert(
                "correspondence", _COLUMNS, list(rows.values()), _KEEPING_THE_LATEST
            )
            self._database.execute_many(
                f"INSERT INTO correspondence ({_COLUMNS}) SELECT ?, login, address, recipient, "
                "about_message, sent_at, ? FROM correspondence WHERE fact = ? "
                "ON CONFLICT DO NOTHING",
                [(digests.public(id), serial, digests.sent(id)) for it in posts for id in it.ids],
            )

    def sent_cursor(self, account: int, folder: int) -> tuple[int, int] | None:
        """Return a Sent folder's UIDVALIDITY, and the first UID that has not been read."""
        query = "SELECT uid_validity, next_uid FROM sent_folders WHERE account = ? AND folder = ?"
        rows = self._database.rows(query, (account, folder))
        return (rows[0][0], rows[0][1]) if rows else None

    def save_sent_cursor(
        self, account: int, folder: int, login: str, uid_validity: int, next_uid: int
    ) -> None:
        with self._database.transaction():
            name = self._start_change()[0].name(canonical(login))
            self._database.insert(
                "sent_folders",
                "account, folder, login, uid_validity, next_uid",
                [(account, folder, name, uid_validity, next_uid)],
                "ON CONFLICT (account, folder) DO UPDATE "
                "SET uid_validity = excluded.uid_validity, next_uid = excluded.next_uid",
            )

    def expire(self, horizon: Horizon, most: int = MOST_FACTS) -> None:
        database = self._database
        for about_message, before in ((False, horizon.recipients), (True, horizon.messages)):
            old, values = "about_message = ? AND sent_at < ?", (about_message, before)
            if database.rows(f"SELECT 1 FROM correspondence WHERE {old} LIMIT 1", values):
                self._remove(old, values)
        if (count := database.value("SELECT COUNT(*) FROM correspondence")) > most:
            # Each login's newest facts stay, so that a stolen one cannot push out the others'.
            self._remove(
                "fact IN (SELECT fact FROM (SELECT fact, ROW_NUMBER() OVER (PARTITION BY login "
                "ORDER BY about_message, sent_at DESC) AS place FROM correspondence) AS ranked "
                "ORDER BY place DESC LIMIT ?)",
                (count - int(most * _SHARE_KEPT_WHEN_FULL),),
            )

    def erase(self, person: str, own_domains: Collection[str] | None) -> int:
        """Remove all that a person wrote and was sent, and return how many facts that was."""
        if not (state := self.state()):
            return 0
        digests, mailbox = FactDigests(state.secret), canonical(person)
        local, _, domain = mailbox.partition("@")
        name, login = digests.name(mailbox), digests.name(local)
        used_together = "SELECT 1 FROM correspondence WHERE login = ? AND address = ? LIMIT 1"
        if not (domain in (own_domains or ()) or self._database.rows(used_together, (login, name))):
            login = name
        with self._database.transaction():
            self._database.execute("DELETE FROM sent_folders WHERE login IN (?, ?)", (name, login))
            theirs = "login IN (?, ?) OR address = ? OR recipient = ?"
            return self._remove(theirs, (name, login, name, name))

    def _remove(self, condition: str, values: Sequence[object]) -> int:
        with self._database.transaction():
            epoch = secrets.randbits(62)
            self._database.execute("UPDATE correspondence_state SET epoch = ?", (epoch,))
            return self._database.execute(f"DELETE FROM correspondence WHERE {condition}", values)

    def _start_change(self) -> tuple[FactDigests, int]:
        """Lock the state's row, so that serials are committed in their order.

        A serial is at least the time, so that none is used again after a restore.
        """
        first = 1, secrets.token_hex(32), secrets.randbits(62), int(time.time() * 1000)
        self._database.insert(
            "correspondence_state",
            "id, secret, epoch, serial",
            [first],
            "ON CONFLICT (id) DO UPDATE SET serial = CASE "
            "WHEN excluded.serial > correspondence_state.serial THEN excluded.serial "
            "ELSE correspondence_state.serial + 1 END",
        )
        state = self.state()
        assert state
        return FactDigests(state.secret), state.serial


def _list_row(digests: FactDigests, address: str) -> _FactRow:
    return digests.is_list(address), _NOBODY, _NOBODY, digests.name(address), False, time.time()


def _rows(digests: FactDigests, message: SentMessage, is_public: bool) -> Iterator[_FactRow]:
    writer, id = (digests.name(message.login), digests.name(message.address)), message.message_id
    for recipient in message.recipients:
        name = digests.name(recipient)
        for person in {message.login, message.address}:
            yield digests.wrote_to(person, recipient), *writer, name, False, message.time
        if id:
            yield digests.sent_to(id, recipient), *writer, name, True, message.time
    if id:
        yield digests.sent(id), *writer, _NOBODY, True, message.time
    if id and is_public:
        yield digests.public(id), *writer, _NOBODY, True, message.time
