"""One run of digests: one for each reader with newly held mail, and one for the operator."""

import logging
import random
import time
from collections.abc import Iterator
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from nbmilter.config.settings import Settings
from nbmilter.config.values import DAY
from nbmilter.errors import DeliveryError, RefusedError, UnconfirmedError
from nbmilter.mail.addresses import envelope_path
from nbmilter.metrics import DIGESTS
from nbmilter.people.aliases import readers_of
from nbmilter.quarantine.digests.letter import DigestContent, write_digest
from nbmilter.quarantine.digests.links import LINK_PATH, make_token
from nbmilter.quarantine.release import Deliver
from nbmilter.records import Envelope
from nbmilter.store.digests import OPERATOR, DigestStore, HeldCopy
from nbmilter.store.held import HeldStore
from nbmilter.store.sql.database import Database
from nbmilter.store.web.secret import signing_key

log = logging.getLogger(__name__)

LOCK = "digests"
_MOST_FAILURES_IN_A_ROW = 5


class DigestOutcome(StrEnum):
    """What became of a digest."""

    DUE = "due"
    SENT = "sent"
    DEFERRED = "deferred"  # Its mail waits for the next attempt.
    REFUSED = "refused"  # Its mail goes in the operator's digest.
    UNCONFIRMED = "unconfirmed"  # It may have arrived. Its mail goes to the operator too.


class Digest(Struct):
    """The report on one digest, sent or due."""

    to: str
    for_operator: bool
    messages: int
    result: DigestOutcome
    problem: str = ""


class DigestRun:
    """The digests of the mail that was held before `before`. Send them while holding LOCK."""

    def __init__(self, settings: Settings, database: Database, before: float) -> None:
        self._settings = settings
        self._database = database
        self._before = before
        self._store = DigestStore(database)
        self._postmaster = f"postmaster@{settings.own_name}"

    def preview(self) -> list[Digest]:
        return [self._digest(reader, copies, DigestOutcome.DUE) for reader, copies in self._due()]

    def send(self, deliver: Deliver) -> Iterator[Digest]:
        failures = 0
        for reader, due in self._due():
            if copies := self._store.take(due, reader):
                digest = self._send_one(deliver, reader, copies)
                yield digest
                failures = failures + 1 if digest.result is DigestOutcome.DEFERRED else 0
                if failures == _MOST_FAILURES_IN_A_ROW:
                    return

    def _due(self) -> Iterator[tuple[str, list[HeldCopy]]]:
        waiting = self._store.waiting_mailboxes(self._before)
        readers = readers_of(self._settings.digest, waiting)
        mailboxes: dict[str, list[str]] = {}
        for mailbox in waiting:
            mailboxes.setdefault(readers.get(mailbox, OPERATOR), []).append(mailbox)
        unmapped = mailboxes.pop(OPERATOR, [])
        # In a fixed order, a few mailboxes that always defer could end every run early.
        for reader in random.sample(list(mailboxes), len(mailboxes)):
            yield reader, self._store.waiting(mailboxes[reader], self._before)
        rest = self._store.waiting(unmapped, self._before)
        if rest := rest + self._store.unconfirmed():
            yield OPERATOR, rest

    def _send_one(self, deliver: Deliver, reader: str, copies: list[HeldCopy]) -> Digest:
        letter = self._letter(reader, copies)
        message = write_digest(self._settings, letter)
        utf8 = () if message.isascii() else (b"BODY=8BITMIME", b"SMTPUTF8")
        envelope = Envelope(
            envelope_path(f"<{letter.sender}>".encode(), utf8),
            [envelope_path(f"<{letter.to}>".encode())],
        )
        try:
            deliver(envelope, [message])
        except DeliveryError as error:
            DIGESTS.labels("failed").inc()
            log.warning("digest not sent to %s: %s", letter.to, error)
            if isinstance(error, UnconfirmedError):
                return self._digest(reader, copies, DigestOutcome.UNCONFIRMED, str(error))
            is_final = isinstance(error, RefusedError) and error.reply.startswith(b"5")
            if is_final and reader != OPERATOR:
                return self._digest(reader, copies, DigestOutcome.REFUSED, str(error))
            self._store.give_back(copies)
            return self._digest(reader, copies, DigestOutcome.DEFERRED, str(error))
        DIGESTS.labels("sent").inc()
        log.info("digest sent to %s: %d held", letter.to, letter.total)
        self._store.confirm(copies)
        return self._digest(reader, copies, DigestOutcome.SENT)

    def _digest(
        self, reader: str, copies: list[HeldCopy], result: DigestOutcome, problem: str = ""
    ) -> Digest:
        messages = len({copy.id for copy in copies})
        return Digest(self._address_of(reader), reader == OPERATOR, messages, result, problem)

    def _address_of(self, reader: str) -> str:
        return reader or self._settings.digest.operator or self._postmaster

    def _letter(self, reader: str, copies: list[HeldCopy]) -> DigestContent:
        chosen = self._settings.digest
        recipients: dict[str, list[str]] = {}
        for copy in sorted(copies):
            recipients.setdefault(copy.id, []).append(copy.recipient)
        found = HeldStore(self._database).get_many(list(recipients)[: chosen.max_listed])
        listed = [replace(held, recipients=recipients[held.id]) for held in found]
        listed.sort(key=lambda held: (held.score, held.id))
        expires_at = time.time() + chosen.link_days * DAY
        return DigestContent(
            sender=chosen.sender or self._postmaster,
            to=self._address_of(reader),
            for_operator=reader == OPERATOR,
            listed=listed,
            total=len(recipients),
            link=self._link(reader, expires_at),
            link_expires_at=expires_at,
        )

    def _link(self, reader: str, expires_at: float) -> str | None:
        base = self._settings.web.base_url
        if base is None:
            return None
        if reader == OPERATOR:
            return f"{base}/quarantine?order=lowest"
        return f"{base}{LINK_PATH}/{make_token(signing_key(self._database), reader, expires_at)}"
