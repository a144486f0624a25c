"""The metrics that describe the stored state."""

from nbmilter import metrics
from nbmilter.learning.damping import DampingCause
from nbmilter.learning.trainer import Trainer
from nbmilter.operations.status import read_status
from nbmilter.records import Label
from nbmilter.store.sql.database import Database


def measure_state(database: Database, trainer: Trainer) -> None:
    status = read_status(database, trainer)
    errors = status.labelled
    for label, lessons, labelled, misjudged in (
        (Label.SPAM, status.spam, errors.spam, errors.spam_missed),
        (Label.HAM, status.ham, errors.ham, errors.ham_flagged),
    ):
        metrics.LESSONS.labels(label).set(lessons)
        metrics.LABELLED.labels(label).set(labelled)
        metrics.MISJUDGED.labels(label).set(misjudged)
        metrics.LESSONS_REFUSED.labels(label).set(status.refused[label])
    for why in DampingCause:
        metrics.LEARNING_DAMPED.labels(why).set(any(it.why is why for it in status.damped))
    metrics.LAST_LESSON.set(status.last_lesson or 0)
    metrics.QUARANTINE_MESSAGES.set(status.held)
    metrics.QUARANTINE_BYTES.set(status.held_bytes)
