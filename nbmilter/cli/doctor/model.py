"""Checks of what the model has been taught."""

from collections.abc import Iterator

from nbmilter.config.settings import Settings
from nbmilter.learning.trainer import Trainer
from nbmilter.operations.status import read_status
from nbmilter.records import Finding
from nbmilter.store.sql.opening import open_database


def check_model(settings: Settings) -> Iterator[Finding]:
    database = open_database(settings)
    trainer = Trainer(settings, database)
    trainer.catch_up()
    status = read_status(database, trainer)
    if status.ready:
        yield Finding("ok", "model", f"ready, with {status.spam:,} spam and {status.ham:,} ham")
    else:
        fix = "Run `nbmilter learn --spam PATH --ham PATH`, or `nbmilter imap sync`."
        yield Finding("warn", "model", f"untrained; it needs {status.missing}", fix)
