"""Which lessons a refit drops: the too old and the too many."""

from nbmilter.config.values import DAY
from nbmilter.records import Label
from nbmilter.store.ledger.queries import LessonQueries
from nbmilter.store.ledger.state import LedgerState

MOST_LESSONS_A_CLASS = 100_000
FEWEST_LEFT_BY_AGE = 1000
GRACE = 7 * DAY


def expired_lessons(queries: LessonQueries, state: LedgerState, before: float) -> list[int]:
    return [
        lesson
        for label, count in ((Label.SPAM, state.spam), (Label.HAM, state.ham))
        if count > FEWEST_LEFT_BY_AGE
        for lesson in queries.older_than(label, before, count - FEWEST_LEFT_BY_AGE)
    ]


def surplus_lessons(queries: LessonQueries, state: LedgerState) -> list[int]:
    return [
        lesson
        for label, count in ((Label.SPAM, state.spam), (Label.HAM, state.ham))
        if count > MOST_LESSONS_A_CLASS
        for lesson in queries.most_expendable(label, count - MOST_LESSONS_A_CLASS)
    ]
