"""A person's lesson enters the shared model only as far as it does no harm to other people's.

A lesson that the model disagrees with is tried against the latest lessons of everyone else, and
halved until its harm is within bounds. docs/learning.md has the rules and the measurements.
"""

import math
from collections.abc import Sequence
from itertools import islice
from typing import Protocol, TypeAlias

from msgspec import Struct

from nbmilter.bayes.adaptive import Adaptive
from nbmilter.bayes.calibration import FEWEST_LESSONS, shortfall
from nbmilter.bayes.constants import FITTED
from nbmilter.bayes.harm import HarmTrial
from nbmilter.bayes.model import Model
from nbmilter.bayes.table import Table, Tokens
from nbmilter.learning.taste import is_a_matter_of_taste, weight_that_keeps_it_ham
from nbmilter.learning.voting import Side
from nbmilter.records import Label, LessonCounts
from nbmilter.store.ledger.checks import WHOLE, GuardCheck, label_in_model

WITNESSES_A_CLASS = 200
# A person is judged by this many of their latest checks, and a lesson by no fewer witnesses.
RECORD_LENGTH = 20


Record: TypeAlias = dict[int, GuardCheck]
"""The checks of one person's lessons, by lesson and oldest first."""


class Weighing(Struct, frozen=True):
    """What a lesson adds to the model."""

    label: Label | None = None  # What the votes say.
    weight: int = 0  # Positive for spam, negative for ham.
    check: GuardCheck | None = None

    @property
    def label_in_model(self) -> Label | None:
        return label_in_model(self.label, self.check)


class Witnesses(Protocol):
    """The earlier lessons and checks that a new lesson is judged by."""

    def of_others(self, label: Label, people: frozenset[str]) -> Sequence[Tokens]:
        """Return the latest lessons of a class that do not rest on these people alone."""

    def record_of(self, person: str) -> Record:
        """Return the same record each time. The guard adds to it."""


def signed(label: Label, weight: int) -> int:
    return weight if label is Label.SPAM else -weight


def doubted_lessons(record: Record) -> list[int]:
    """Return a person's latest checked lessons if half of them, and at least five, did harm."""
    latest = list(islice(reversed(record), RECORD_LENGTH))
    harmful = sum(record[lesson].harmful for lesson in latest)
    return latest if 2 * harmful >= max(len(latest), RECORD_LENGTH // 2) else []


class Guard:
    """Weighs lessons that the table does not hold. It leaves the table as it is."""

    def __init__(self, model: Model, table: Table, witnesses: Witnesses) -> None:
        self._model = model
        self._table = table
        self._witnesses = witnesses

    def weigh(
        self,
        lesson: int,
        tokens: Tokens,
        sides: Sequence[Side],
        lesson_counts: LessonCounts,
        before: Weighing | None = None,
        *,
        doubted: bool = False,
    ) -> Weighing:
        """If the winning side is refused, the outvoted one stands, with any weight that it had.

        A lesson that is `doubted`, or whose people are, is refused. It is still tried, so that
        harmless lessons clear a person's record.
        """
        winner, *outvoted = sides
        kept = (
            before if before and outvoted and before.label_in_model is outvoted[0].label else None
        )
        displaced = abs(kept.weight) if kept else 0
        weighing = self._weigh_side(tokens, winner, lesson_counts, doubted, displaced)
        if weighing.check is None:
            return weighing
        for person in winner.people:
            self._witnesses.record_of(person)[lesson] = weighing.check
        if weighing.label_in_model or not outvoted:
            return weighing
        kept = kept or self._weigh_side(tokens, outvoted[0], lesson_counts, False, 0)
        check = GuardCheck(0, weighing.check.harmful, kept.label_in_model)
        return Weighing(winner.label, kept.weight, check)

    def doubted_lessons_of(self, side: Side) -> list[int]:
        """Return the latest lessons of a side's people, if every one of them is doubted."""
        each = [doubted_lessons(self._witnesses.record_of(person)) for person in side.people]
        return sorted({lesson for lessons in each for lesson in lessons}) if all(each) else []

    def _weigh_side(
        self, tokens: Tokens, side: Side, lesson_counts: LessonCounts, doubted: bool, displaced: int
    ) -> Weighing:
        model, table, label = self._model, self._table, side.label
        weight = model.weigh(table, tokens, label, lesson_counts)
        unchecked = Weighing(label, signed(label, weight))
        # In the textbook model every lesson counts once, by definition.
        if not ((weight or displaced) and side.people and isinstance(model, Adaptive)):
            return unchecked
        doubted = doubted or bool(self.doubted_lessons_of(side))
        margin = model.constants.spam_margin
        if not (doubted or displaced) and model.evidence_for(table, tokens, label) > margin:
            return unchecked
        others = {it: self._witnesses.of_others(it, side.people) for it in Label}
        too_few = [it for it in Label if len(others[it]) < RECORD_LENGTH]
        # A site's only reporter of spam must be able to get a young model going.
        if too_few and (too_few != [label] or shortfall(lesson_counts, FEWEST_LESSONS)):
            return unchecked
        trial = HarmTrial(table, tokens, label, others[Label.SPAM], others[Label.HAM], displaced)
        # A damped lesson would pass for harmless, and many of them would add up.
        undamped = model.undamped_weight(table, tokens, label, lesson_counts)
        check = _check(trial, undamped, doubted)
        weight = min(weight, undamped * check.percent // WHOLE)
        if label is Label.SPAM and len(side.people) == 1:
            score = model.assess(table, tokens, lesson_counts).score
            if is_a_matter_of_taste(tokens, score):
                weight = weight_that_keeps_it_ham(trial, score, weight)
        return Weighing(label, signed(label, weight), check)


def _check(trial: HarmTrial, weight: int, doubted: bool) -> GuardCheck:
    # A true lesson does some harm too, as a new campaign is like no earlier spam, so the allowance
    # is in proportion to the odds that the model gives the label.
    allowed = FITTED.harm_allowed * math.exp(trial.evidence_for_label)
    harmful = trial.harm(weight) > allowed
    if doubted or not harmful:
        return GuardCheck(0 if doubted else WHOLE, harmful)
    smaller = (it for it in (WHOLE // 2, WHOLE // 4) if trial.harm(weight * it // WHOLE) <= allowed)
    return GuardCheck(next(smaller, 0), harmful)
