"""Which remembered messages have something to teach now, and what."""

from collections.abc import Iterable

from nbmilter.learning.mailbox.rules import AGREEMENTS, LEFT_ALONE, Opinion
from nbmilter.records import Label
from nbmilter.store.imap_state import GONE, KnownMessage, VoteReason


def due_among(
    waiting: Iterable[KnownMessage], now: float, settled_before: float, *, trust_reading: bool
) -> list[KnownMessage]:
    """Corrections come first and mail left alone last; then folder by folder, newest first."""

    def is_due(message: KnownMessage) -> bool:
        if message.uid == GONE or message.not_before > now:
            return False
        is_settled = message.settling and message.delivered_at <= settled_before
        return bool(message.label) or (is_settled and trust_reading)

    def place(message: KnownMessage) -> tuple[int, ...]:
        reason = due_opinion(message)[1]
        kind = reason in AGREEMENTS, reason in LEFT_ALONE
        return *kind, not message.in_junk, message.folder, -message.uid

    return sorted(filter(is_due, waiting), key=place)


def due_opinion(message: KnownMessage) -> Opinion:
    if message.label and message.reason:
        return message.label, message.reason
    return Label.SPAM if message.in_junk else Label.HAM, VoteReason.AGREED


def mark_taught(message: KnownMessage) -> None:
    message.label = message.reason = message.left_as = None
    message.taught, message.settling, message.awaits_review = True, False, False
