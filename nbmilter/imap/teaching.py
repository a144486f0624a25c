"""Turning opinions into one user's votes."""

import time
from collections import Counter
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from nbmilter.engine.material import material_of
from nbmilter.engine.trainer import Batch, Trainer
from nbmilter.engine.voting import Outcome
from nbmilter.imap.forwarded import attached_messages
from nbmilter.mail.stamp import DIGEST_HEADER
from nbmilter.mail.wire import raw_values
from nbmilter.metrics import IMAP_LESSONS
from nbmilter.records import Label, Standing, Vote
from nbmilter.store.imap_state import Reason
from nbmilter.store.ledger_edit import Material, load_lessons

Route = Literal["poll", "push"]

SOURCE = "imap"
FIRST_SYNC = (Reason.FOUND, Reason.FOUND_REPORTED)
AGREEMENTS = (Reason.FOUND, Reason.AGREED)
_REPORTS = (Reason.REPORTED, Reason.FOUND_REPORTED)


class Claim(Struct):
    """What a user's act says of one message. `teach` fills in the rest."""

    user: str
    material: Material
    label: Label
    reason: Reason
    is_digest: bool = False
    reverses: bool = False  # The user's standing vote says the opposite.
    outcome: Outcome | None = None  # None if the act was no vote.

    @property
    def is_capped(self) -> bool:
        return self.reason not in FIRST_SYNC


class Tally(Struct):
    spam: int = 0
    ham: int = 0
    known: int = 0
    capped: int = 0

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
        return ", ".join(notes)


def claims_on(message: bytes, user: str, label: Label, reason: Reason) -> list[Claim]:
    attached = attached_messages(message) if reason in _REPORTS else []
    return [
        Claim(user, material_of(each), label, reason, bool(raw_values(each, DIGEST_HEADER)))
        for each in attached or [message]
    ]


def teach(
    trainer: Trainer, claims: Sequence[Claim], route: Route, batch: Batch | None = None
) -> None:
    _find_reversals(trainer, [it for it in claims if it.is_capped])
    now = time.time()
    voting = [(it, standing) for it in claims if (standing := _standing(it))]
    teachings = [
        (it.material, Vote(it.label, it.user, SOURCE, standing, now, it.is_capped))
        for it, standing in voting
    ]
    taught: Counter[Label] = Counter()
    for (claim, _), outcome in zip(voting, trainer.teach(teachings, batch), strict=True):
        claim.outcome = outcome
        taught[claim.label] += outcome in (Outcome.LEARNED, Outcome.RELABELLED)
    for label, count in taught.items():
        IMAP_LESSONS.labels(label, route).inc(count)


def _find_reversals(trainer: Trainer, claims: Sequence[Claim]) -> None:
    identities = [claim.material.identity for claim in claims]
    said = {
        (lesson.identity, vote.user): vote.label
        for lesson in load_lessons(trainer.ledger.database, "identity", identities)
        for vote in lesson.votes.values()
        if not vote.undone
    }
    for claim in claims:
        key = claim.material.identity, claim.user
        claim.reverses = said.get(key, claim.label) is not claim.label
        said[key] = claim.label


def _standing(claim: Claim) -> Standing | None:
    # A digest lists spam's subjects. The header can be forged, so it cannot stop a spam report.
    if claim.is_digest and claim.label is Label.HAM and not claim.reverses:
        return None
    if claim.reason in AGREEMENTS:
        return Standing.AGREEMENT
    if claim.reason is not Reason.CONFIRMED or claim.reverses:
        return Standing.CORRECTION
    # Mail programs file flagged mail, and mark the rest as not junk, with nobody looking.
    return Standing.AGREEMENT if claim.label is Label.HAM else None
