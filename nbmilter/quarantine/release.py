"""Getting mail out of the quarantine. A copy is removed only after the next hop has taken it."""

import logging
from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct

from nbmilter.config.settings import Settings
from nbmilter.errors import DeliveryError, InputError, RefusedError, StoreError, UnconfirmedError
from nbmilter.filtering.filter import Filter
from nbmilter.learning.content import lesson_content_of
from nbmilter.learning.trainer import Trainer
from nbmilter.mail.addresses import envelope_path
from nbmilter.mail.stamp import Pieces, Stamp, stamp_message
from nbmilter.records import Envelope, EnvelopePath, Verdict, Vote
from nbmilter.store.fates import Fate, FateStore
from nbmilter.store.held import Held, HeldFilter, HeldStore

log = logging.getLogger(__name__)

Deliver = Callable[[Envelope, Pieces], dict[str, str]]
"""Sends a message and returns the replies of the recipients that were refused, by address.

It raises DeliveryError if nobody got the message, and takes less than DELIVERY_SECONDS.
"""

DELIVERY_SECONDS = 240
_NOT_SPAM = (Verdict.HAM, Verdict.UNSURE)
_CLAIM_SECONDS = DELIVERY_SECONDS + 60


class MessageRefusedError(RefusedError):
    """The route works, but took the message for nobody. `replies` has its words, by address."""

    def __init__(self, explanation: str, replies: dict[str, str]) -> None:
        super().__init__(explanation, min(replies.values()).encode())
        self.replies = replies


class Release(Struct):
    """Who got a released message, and who was refused."""

    delivered: list[str]
    refused: dict[str, str]  # These copies are still held.


class Rescored(Struct):
    """A held message with the score that it would get now."""

    held: Held
    score: float
    passing: list[str]  # The recipients for whom it is no longer spam.


class Quarantine:
    """Releases, deletes and rescores held mail."""

    def __init__(
        self, settings: Settings, store: HeldStore, trainer: Trainer, deliver: Deliver
    ) -> None:
        self.store = store
        self._settings = settings
        self._fates = FateStore(store.database, keeps_history=settings.history.keep_days > 0)
        self._trainer = trainer
        self._deliver = deliver

    def get(self, id: str, mailboxes: Sequence[str] | None = None) -> Held:
        held = self.store.get(id, mailboxes)
        if held is None:
            raise _not_held(id)
        return held

    def message(self, id: str) -> bytes:
        return self._content(id)[1]

    def release(self, held: Held, vote: Vote | None) -> Release:
        """Deliver the copies of `held.recipients`, then teach `vote`, if one is given."""
        sender, message = self._content(held.id)
        claimed = self.store.claim(held.id, held.recipients, _CLAIM_SECONDS)
        if not claimed:
            raise InputError(f"{held.id}: someone else is releasing it, or just has")
        addresses = [path.address for path in claimed]
        # The score is zeroed, or a rule that reads it would file the message in Junk.
        required = self._settings.policy.tag_at
        stamp = Stamp(held.id, Verdict.HAM, 0.0, required, held.probability, "released")
        pieces = stamp_message(message, stamp.headers(self._settings.own_name))
        try:
            refused = self._deliver(Envelope(sender, claimed), pieces)
        except DeliveryError as error:
            self.store.unclaim(held.id, addresses, isinstance(error, UnconfirmedError))
            raise
        delivered = [address for address in addresses if address not in refused]
        self._remove(held.id, delivered, Fate.RELEASED)
        self.store.unclaim(held.id, list(refused))
        try:
            if vote:
                self._teach(message, vote)
        except StoreError as error:  # The mail was delivered, so the release has succeeded.
            log.warning("%s: released, but not learned: %s", held.id, error)
        return Release(delivered, refused)

    def delete(self, held: Held, vote: Vote | None = None) -> None:
        """Delete the copies of `held.recipients`, after teaching `vote`, if one is given."""
        if vote:
            self.teach(held.id, vote)
        self._remove(held.id, held.recipients, Fate.DELETED)

    def teach(self, id: str, vote: Vote) -> None:
        self._teach(self.message(id), vote)

    def rescore(self, filter: Filter) -> Iterator[Rescored]:
        """Judge all held mail by today's model and rules. Nothing is changed."""
        for held in self.store.find(HeldFilter()):
            content = self.store.content(held.id)
            if content is None:
                continue
            sender, message = content
            paths = [envelope_path(f"<{to}>".encode()) for to in held.recipients]
            judgement = filter.judge(message, Envelope(sender, paths, held.client))
            decisions = judgement.decision.by_recipient or [judgement.decision.stamped] * len(paths)
            # An untrained model or a scoring error is no reason to release.
            passing = [
                to
                for to, own in zip(held.recipients, decisions, strict=True)
                if own.verdict in _NOT_SPAM
            ]
            yield Rescored(held, judgement.score, passing)

    def _remove(self, id: str, recipients: list[str], fate: Fate) -> None:
        with self.store.database.transaction():
            self.store.remove(id, recipients)
            self._fates.note(id, recipients, fate)

    def _content(self, id: str) -> tuple[EnvelopePath, bytes]:
        content = self.store.content(id)
        if content is None:
            raise _not_held(id)
        return content

    def _teach(self, message: bytes, vote: Vote) -> None:
        self._trainer.teach([(lesson_content_of(message, Verdict.SPAM), vote)])


def _not_held(id: str) -> InputError:
    return InputError(f"no held message has the id {id!r}; see `nbmilter quarantine list`")
