"""Turning a user's moves and keywords into votes in the ledger."""

import time
from collections import Counter
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from nbmilter.config.values import DAY
from nbmilter.learning.mailbox.originals import Original, content_of
from nbmilter.learning.mailbox.rules import AGREEMENTS, FIRST_SYNC, LEFT_ALONE
from nbmilter.learning.trainer import Batch, Trainer
from nbmilter.learning.voting import Outcome
from nbmilter.mail.stamp import DIGEST_HEADER
from nbmilter.mail.wire import raw_values
from nbmilter.metrics import IMAP_LESSONS
from nbmilter.records import Label, Vote, VoteRank
from nbmilter.store.imap_state import VoteReason
from nbmilter.store.ledger.edit import LessonContent, edit_ledger
from nbmilter.store.taught_senders import senders_taught_as

LessonRoute = Literal["poll", "push"]
SkipCause = Literal["no-original", "unreadable"]

SOURCE = "imap"
REPORTS = (VoteReason.REPORTED, VoteReason.FOUND_REPORTED)


class Feedback(Struct):
    """What a user's act says of one message. `teach` fills in the rest."""

    user: str
    content: LessonContent
    label: Label
    reason: VoteReason
    is_digest: bool = False
    from_role_mailbox: bool = False
    reverses: bool = False  # The user's standing vote says the opposite.
    is_disputed: bool = False  # It was only left alone, and its sender is known otherwise.
    outcome: Outcome | None = None  # None if the act was no vote.

    @property
    def is_capped(self) -> bool:
        return self.reason not in FIRST_SYNC


class VoteCounts(Struct):
    """How many votes taught spam, taught ham or changed nothing."""

    spam: int = 0
    ham: int = 0
    known: int = 0
    capped: int = 0
    skipped: int = 0

    def add(self, label: Label, outcome: Outcome | None) -> None:
        if outcome in (Outcome.LEARNED, Outcome.RELABELLED):
            self.spam += label is Label.SPAM
            self.ham += label is Label.HAM
        elif outcome is Outcome.CAPPED:
            self.capped += 1
        elif outcome:
            self.known += 1

    def __str__(self) -> str:
        notes = [f"{self.spam:,} spam and {self.ham:,} ham"]
        notes += [f"{self.known:,} changed no label"] if self.known else []
        notes += [f"{self.capped:,} over the daily cap"] if self.capped else []
        notes += [f"{self.skipped:,} skipped"] if self.skipped else []
        return ", ".join(notes)


def feedback_on(
    mail: Original, user: str, label: Label, reason: VoteReason, *, from_role_mailbox: bool = False
) -> Feedback:
    is_digest = isinstance(mail, bytes) and bool(raw_values(mail, DIGEST_HEADER))
    return Feedback(user, content_of(mail), label, reason, is_digest, from_role_mailbox)


def teach(
    trainer: Trainer,
    claims: Sequence[Feedback],
    route: LessonRoute,
    batch: Batch | None = None,
    *,
    now: float | None = None,
) -> None:
    _find_reversals(trainer, [it for it in claims if it.is_capped])
    _find_disputes(trainer, claims)
    now = time.time() if now is None else now
    voting = [(it, rank) for it in claims if (rank := _rank(it))]
    teachings = [
        (it.content, Vote(it.label, it.user, SOURCE, rank, now, it.is_capped))
        for it, rank in voting
    ]
    taught: Counter[Label] = Counter()
    for (claim, _), outcome in zip(voting, trainer.teach(teachings, batch), strict=True):
        claim.outcome = outcome
        taught[claim.label] += outcome in (Outcome.LEARNED, Outcome.RELABELLED)
    for label, count in taught.items():
        IMAP_LESSONS.labels(label, route).inc(count)


def agreements_spent(trainer: Trainer, user: str, now: float) -> int:
    with edit_ledger(trainer.ledger) as edit:
        return edit.capped_votes(user, VoteRank.AGREEMENT, now - DAY, now + DAY)


def _find_disputes(trainer: Trainer, claims: Sequence[Feedback]) -> None:
    """The ledger also knows what other people, `learn` and releases have said of a sender."""
    for label, opposite in ((Label.SPAM, Label.HAM), (Label.HAM, Label.SPAM)):
        left = [it for it in claims if it.reason in LEFT_ALONE and it.label is label]
        senders = [it.content.sender for it in left]
        known = senders_taught_as(trainer.ledger.database, opposite, senders)
        for claim in left:
            claim.is_disputed = claim.content.sender in known


def _find_reversals(trainer: Trainer, claims: Sequence[Feedback]) -> None:
    identities = [claim.content.identity for claim in claims]
    said = {
        (lesson.identity, vote.user): vote.label
        for lesson in trainer.queries.by_identity(identities)
        for vote in lesson.votes.values()
        if not vote.undone
    }
    for claim in claims:
        key = claim.content.identity, claim.user
        claim.reverses = said.get(key, claim.label) is not claim.label
        said[key] = claim.label


def _rank(claim: Feedback) -> VoteRank | None:
    if claim.is_disputed:
        return None
    # A digest quotes spam, so it is never ham. Spam can forge its header, so it may be spam.
    if claim.is_digest and claim.label is Label.HAM and not claim.reverses:
        return None
    # What staff keep in abuse@ is a report of spam, or the spam itself.
    is_asked_for = claim.reverses or claim.reason in REPORTS
    if claim.from_role_mailbox and claim.label is Label.HAM and not is_asked_for:
        return None
    if claim.reason in AGREEMENTS:
        return VoteRank.AGREEMENT
    if claim.reason is not VoteReason.CONFIRMED or claim.reverses:
        return VoteRank.CORRECTION
    # Mail programs file flagged mail, and mark the rest as not junk, with nobody looking.
    return VoteRank.AGREEMENT if claim.label is Label.HAM else None
