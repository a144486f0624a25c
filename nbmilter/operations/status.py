"""What is known, for `status`, the metrics and the page."""

import time

from msgspec import Struct

from nbmilter.config.values import DAY
from nbmilter.learning.damping import Damping, RefusedPerson, damping_of, often_refused
from nbmilter.learning.trainer import Trainer
from nbmilter.records import Label
from nbmilter.store.held import HeldStore
from nbmilter.store.ledger.queries import ErrorCounts
from nbmilter.store.sql.database import Database

ERROR_WINDOW_DAYS = 30


class Status(Struct):
    """The state of the model and of the quarantine."""

    ready: bool
    missing: str | None
    spam: int
    ham: int
    last_lesson: float | None
    position: int
    held: int
    held_bytes: int
    labelled: ErrorCounts
    ham_flagged_rate: float | None
    spam_missed_rate: float | None
    damped: list[Damping]
    refused: dict[Label, int]
    often_refused: list[RefusedPerson]

    def summary(self) -> str:
        readiness = f"still needs {self.missing}" if self.missing else "is ready"
        return f"The model has {self.spam:,} spam and {self.ham:,} ham, and {readiness}."


def read_status(database: Database, trainer: Trainer) -> Status:
    with database.snapshot():
        state = trainer.ledger.state()
        errors = trainer.queries.error_counts(time.time() - ERROR_WINDOW_DAYS * DAY)
        last_lesson = trainer.queries.last_taught()
        refused = trainer.ledger.checks.refused()
        people = often_refused(trainer.ledger)
        damped = damping_of(trainer.model, trainer.ledger, state, people)
        held, held_bytes = HeldStore(database).totals()
    missing = trainer.model.lacks(trainer.indexer.bookmark_for(state).lesson_counts)
    if missing and not trainer.model.lacks(state.lesson_counts()):
        missing = "the refit that follows a batch of lessons"
    return Status(
        ready=missing is None,
        missing=missing,
        spam=state.spam,
        ham=state.ham,
        last_lesson=last_lesson,
        position=state.position,
        held=held,
        held_bytes=held_bytes,
        labelled=errors,
        ham_flagged_rate=errors.ham_flagged / errors.ham if errors.ham else None,
        spam_missed_rate=errors.spam_missed / errors.spam if errors.spam else None,
        damped=damped,
        refused=refused,
        often_refused=people,
    )
