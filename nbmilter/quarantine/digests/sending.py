"""One run of digests: one for each reader with newly held mail, and one for the operator."""

import logging
import random
from collections.abc import Iterator
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from nbmilter.config.settings import Settings
from nbmilter.errors import DeliveryError, RefusedError, UnconfirmedError
from nbmilter.metrics import DIGESTS
from nbmilter.people.aliases import readers_of
from nbmilter.quarantine.blocked import BlockedMail
from nbmilter.quarantine.digests.letter import DigestContent, envelope_for, postmaster, write_digest
from nbmilter.quarantine.digests.links import link_for
from nbmilter.quarantine.release import Deliver
from nbmilter.store.digests import OPERATOR, DigestStore, HeldCopy
from nbmilter.store.held import Held, HeldStore
from nbmilter.store.sql.database import Database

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
        self._blocked = BlockedMail(settings, database)

    def preview(self) -> list[Digest]:
        return [
            self._digest(reader, copies, DigestOutcome.DUE)
            for reader, due in self._due()
            if (copies := self._wanted(reader, due))
        ]

    def send(self, deliver: Deliver) -> Iterator[Digest]:
        failures = 0
        for reader, due in self._due():
            taken = self._store.take(due, reader)
            copies = self._wanted(reader, taken)
            # Blocked mail counts as told, or it would go in the operator's digest.
            if blocked := set(taken).difference(copies):
                self._store.confirm(list(blocked))
            if copies:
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
        try:
            deliver(envelope_for(self._settings, letter.to, message), [message])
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
        return reader or self._settings.digest.operator or postmaster(self._settings)

    def _letter(self, reader: str, copies: list[HeldCopy]) -> DigestContent:
        ids = {copy.id for copy in copies}
        earlier = self._wanted(reader, self._store.announced_to(reader))
        return DigestContent(
            to=self._address_of(reader),
            for_operator=reader == OPERATOR,
            listed=self._messages(copies, self._settings.digest.max_listed),
            total=len(ids),
            older=len({copy.id for copy in earlier} - ids),
            link=link_for(self._settings, self._database, reader),
        )

    def _wanted(self, reader: str, copies: list[HeldCopy]) -> list[HeldCopy]:
        """Leave out the mail of senders whom the reader has blocked."""
        if reader == OPERATOR:
            return copies
        shown = {
            it.id for it in self._messages(copies) if not self._blocked.is_hidden_from(reader, it)
        }
        return [copy for copy in copies if copy.id in shown]

    def _messages(self, copies: list[HeldCopy], most: int | None = None) -> list[Held]:
        """Return the least spam-like first, each with the recipients of `copies` alone."""
        recipients: dict[str, list[str]] = {}
        for copy in sorted(copies):
            recipients.setdefault(copy.id, []).append(copy.recipient)
        found = HeldStore(self._database).get_many(list(recipients)[:most])
        found.sort(key=lambda held: (held.score, held.id))
        return [replace(held, recipients=recipients[held.id]) for held in found]
