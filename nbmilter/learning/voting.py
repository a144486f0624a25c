"""How the votes on one message settle its label."""

import time
from collections.abc import Collection
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from nbmilter.people.names import is_login_of
from nbmilter.records import Label, Vote, VoteRank
from nbmilter.store.ledger.checks import is_bulk
from nbmilter.store.ledger.edit import Lesson

_CLOCK_SKEW_SECONDS = 60


class Outcome(StrEnum):
    """What came of a vote."""

    LEARNED = "learned"
    RELABELLED = "relabelled"
    KNOWN = "known"  # The lesson already had this label.
    OUTVOTED = "outvoted"
    UNDONE = "undone"  # This vote was taken back before, and only the operator may cast it again.
    CAPPED = "capped"  # The user's daily allowance is spent. Nothing was recorded.


class Side(Struct, frozen=True):
    """A label, and the people who gave it to a message."""

    label: Label
    people: frozenset[str] = frozenset()  # Empty if the operator's `learn` vouches for it.


def deciding_vote(votes: Collection[Vote]) -> Vote | None:
    """The operator overrules every earlier vote; corrections beat agreement; ham wins a tie."""
    standing = [vote for vote in votes if not vote.undone]
    if len(standing) < 2:
        return standing[0] if standing else None
    standing = [vote for vote in standing if not _was_taken_back(vote, standing)]
    operators = [vote for vote in standing if vote.rank is VoteRank.OPERATOR]
    operator = max(operators, key=lambda vote: vote.time, default=None)
    if operator:
        standing = [v for v in standing if v.rank is VoteRank.CORRECTION]
        standing = [v for v in standing if v.time > operator.time]
    return max(standing, key=lambda v: (v.rank, v.label is Label.HAM, v.time), default=operator)


def _was_taken_back(vote: Vote, votes: Collection[Vote]) -> bool:
    return any(
        is_login_of(it.user, vote.user) and it.rank is vote.rank and it.time > vote.time
        for it in votes
    )


def tally(lesson: Lesson) -> Label | None:
    """Return the label that the lesson's votes give it, and note whether it is a correction."""
    decision = deciding_vote(lesson.votes.values())
    lesson.corrects = decision is not None and decision.rank is VoteRank.CORRECTION
    return decision.label if decision else None


def sides_of(lesson: Lesson, winner: Label) -> list[Side]:
    """Return the winning side, and then the outvoted one if there is any."""
    standing = [vote for vote in lesson.votes.values() if not vote.undone]
    standing = [vote for vote in standing if not _was_taken_back(vote, standing)]
    # A click on the page replaces the same operator's `learn`, and may be a slip.
    standing += [
        earlier
        for vote in standing
        for earlier in lesson.replaced.get(vote.user, [])
        if is_bulk(earlier)
    ]
    sides = []
    for label in sorted(Label, key=lambda it: it is not winner):
        if votes := [vote for vote in standing if vote.label is label]:
            people = () if any(map(is_bulk, votes)) else (vote.user for vote in votes)
            sides.append(Side(label, frozenset(people)))
    return sides


def redate_future_votes(lesson: Lesson, latest: Vote) -> None:
    """Move votes that a wrong clock dated in the future to just before `latest`, in their order.

    They would otherwise overrule every vote until that date.
    """
    horizon = max(time.time(), latest.time) + _CLOCK_SKEW_SECONDS
    future = [vote for vote in lesson.votes.values() if vote.time > horizon]
    for steps, vote in enumerate(sorted(future, key=lambda it: -it.time), 1):
        lesson.votes[vote.user] = replace(vote, time=latest.time - steps / 1000)


def refusal_of(lesson: Lesson, vote: Vote) -> Outcome | None:
    """Say why `vote` should not replace the same user's earlier one, if it should not."""
    earlier = lesson.votes.get(vote.user)
    if earlier is None:
        return None
    same_label = earlier.label is vote.label
    if vote.rank is VoteRank.OPERATOR:
        is_repeat = same_label and not earlier.undone and earlier.rank is VoteRank.OPERATOR
        return Outcome.KNOWN if is_repeat and lesson.label is vote.label else None
    if earlier.undone:
        return Outcome.UNDONE if same_label else None
    if same_label:
        adds_nothing = vote.rank <= earlier.rank
    else:
        adds_nothing = vote.rank is VoteRank.AGREEMENT < earlier.rank
    return outcome_of(vote, lesson.label, lesson.label) if adds_nothing else None


def outcome_of(vote: Vote, before: Label | None, after: Label | None) -> Outcome:
    if after is not vote.label:
        return Outcome.OUTVOTED
    if before is after:
        return Outcome.KNOWN
    return Outcome.LEARNED if before is None else Outcome.RELABELLED
