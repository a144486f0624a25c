"""Checks of what the model has been taught."""

from collections.abc import Iterator

from nbmilter.config.settings import Settings
from nbmilter.learning.ownership import may_refit
from nbmilter.learning.separation import separating_clues
from nbmilter.learning.trainer import Trainer
from nbmilter.operations.status import read_status
from nbmilter.records import Finding
from nbmilter.store.sql.opening import open_database


def check_model(settings: Settings) -> Iterator[Finding]:
    database = open_database(settings)
    trainer = Trainer(settings, database)
    state = trainer.catch_up()
    status = read_status(database, trainer)
    if status.ready:
        yield Finding("ok", "model", f"ready, with {status.spam:,} spam and {status.ham:,} ham")
    else:
        fix = "Run `nbmilter learn --spam PATH --ham PATH`, or `nbmilter imap sync`."
        yield Finding("warn", "model", f"untrained; it needs {status.missing}", fix)
    if not may_refit(state, trainer.model.fingerprint):
        problem = "the daemon that started last has other classifier settings than these"
        yield Finding("warn", "model", problem, "Give all hosts the same ones, and reload.")
    if clues := separating_clues(trainer.ledger, trainer.model.tokenizer):
        problem = f"single clues tell the lessons apart: {'; '.join(map(str, clues))}"
        if any(clue.in_passage for clue in clues):
            fix = (
                "If that wording is another filter's report, `nbmilter learn` the mail again, "
                "which replaces known wrappers, or `nbmilter undo` it."
            )
            yield Finding("warn", "lessons", problem, fix)
        else:
            yield Finding("ok", "lessons", problem)
