"""What is known, for `status`, the metrics and the page."""

import time

from msgspec import Struct

from nbmilter.bayes.adaptive import Adaptive
from nbmilter.bayes.calibration import spam_line
from nbmilter.bayes.table import FULL_WEIGHT
from nbmilter.config.values import DAY
from nbmilter.learning.damping import Damping, RefusedPerson, damping_of, often_refused
from nbmilter.learning.trainer import Trainer
from nbmilter.records import Label
from nbmilter.store.held import HeldStore
from nbmilter.store.ledger.queries import ErrorCounts
from nbmilter.store.ledger.state import LedgerState
from nbmilter.store.sql.database import Database

ERROR_WINDOW_DAYS = 30


class LineBasis(Struct, frozen=True):
    """The evidence that scores 5, and the ham lessons that put it there."""

    evidence: float
    usual_evidence: float
    ham: int
    mean_ham_weight: float
    recent_ham_weight: float


class Status(Struct):
    """The state of the model and of the quarantine."""

    ready: bool
    missing: str | None
    line: LineBasis | None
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
        line = _line_basis(trainer, state)
        held, held_bytes = HeldStore(database).totals()
    missing = trainer.model.lacks(trainer.indexer.bookmark_for(state).lesson_counts)
    if missing and not trainer.model.lacks(state.lesson_counts()):
        missing = "the refit that follows a batch of lessons"
    return Status(
        ready=missing is None,
        missing=missing,
        line=line,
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


def _line_basis(trainer: Trainer, state: LedgerState) -> LineBasis | None:
    model, counts = trainer.model, state.lesson_counts(weighed=True)
    is_in_use = trainer.indexer.can_use_weights(state) and not model.lacks(counts)
    if not (is_in_use and isinstance(model, Adaptive)):
        return None
    _, ham_weight = trainer.ledger.summed_weights(state.generation)
    return LineBasis(
        spam_line(counts, ham_weight, model.constants),
        model.constants.usual_line,
        counts.ham,
        ham_weight / FULL_WEIGHT / counts.ham,
        counts.recent_ham_weight / FULL_WEIGHT,
    )
