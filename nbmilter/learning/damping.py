"""Whether lessons count for less than usual just now, why, and whose."""

from collections.abc import Sequence
from enum import StrEnum

from msgspec import Struct

from nbmilter.bayes.adaptive import Adaptive
from nbmilter.bayes.model import Model
from nbmilter.learning.guard import doubted_lessons
from nbmilter.store.ledger.state import Ledger, LedgerState


class DampingCause(StrEnum):
    """Why learning is damped, as `status` and the metrics spell it."""

    SPAM_OUTWEIGHS_HAM = "spam-outweighs-ham"
    SPAM_WITHOUT_HAM = "spam-without-ham"
    OFTEN_REFUSED = "often-refused"


class Damping(Struct, frozen=True):
    """One reason why lessons count for less than usual."""

    why: DampingCause
    explanation: str


class RefusedPerson(Struct, frozen=True):
    """Someone of whose latest checked lessons half would have harmed other people's."""

    user: str
    refused: int
    checked: int


def often_refused(ledger: Ledger) -> list[RefusedPerson]:
    people = [
        RefusedPerson(user, sum(not it.percent for it in record.values()), len(record))
        for user, record in ledger.checks.by_person().items()
        if doubted_lessons(record)
    ]
    return sorted(people, key=lambda it: (-it.refused, it.user))


def damping_of(
    model: Model, ledger: Ledger, state: LedgerState, people: Sequence[RefusedPerson]
) -> list[Damping]:
    if not isinstance(model, Adaptive):
        return []
    damped = []
    for why, factor, reason in (
        (
            DampingCause.SPAM_OUTWEIGHS_HAM,
            model.damping_for_weight(*ledger.summed_weights(state.generation)),
            "the spam lessons outweigh the ham; teach ham that the filter was unsure of",
        ),
        (
            DampingCause.SPAM_WITHOUT_HAM,
            model.damping_for_run(state.lesson_counts(weighed=True)),
            "spam has been taught without ham since the last refit; teach some ham",
        ),
    ):
        if (share := round(max(factor, model.constants.smallest_step), 2)) < 1:
            damped.append(Damping(why, f"new spam lessons shrink to {share:.0%}, as {reason}"))
    if people:
        whose = "one person's" if len(people) == 1 else f"{len(people):,} people's"
        explanation = f"{whose} lessons are often refused, as they would harm other people's"
        damped.append(Damping(DampingCause.OFTEN_REFUSED, explanation))
    return damped
