"""Retrying and deleting the copies that the release route has not taken."""

from nbmilter.config.settings import Settings
from nbmilter.errors import InputError
from nbmilter.mail.addresses import mailbox_of
from nbmilter.operations.actor import Actor
from nbmilter.store.audit import listed
from nbmilter.store.fates import Fate, FateStore
from nbmilter.store.outbox import OutboxStore
from nbmilter.store.sql.database import Database


def retry(actor: Actor, settings: Settings, database: Database, id: str) -> None:
    """The daemon makes the attempt, within a second or two."""
    with database.transaction():
        recipients = _recipients(database, id, None)
        OutboxStore(database).retry(id)
        _fates(settings, database).note(id, recipients, Fate.WAITING)
        actor.record("retry-copy", id, listed(recipients))


def delete(
    actor: Actor, settings: Settings, database: Database, id: str, recipient: str | None = None
) -> None:
    with database.transaction():
        recipients = _recipients(database, id, recipient)
        OutboxStore(database).remove(id, recipients)
        _fates(settings, database).note(id, recipients, Fate.DELETED)
        actor.record("delete-copy", id, listed(recipients))


def _recipients(database: Database, id: str, only: str | None) -> list[str]:
    entry = OutboxStore(database).get(id)
    if entry is None:
        raise InputError(f"no message in the outbox has the id {id!r}; see `nbmilter outbox list`")
    recipients = [it.recipient for it in entry.copies]
    chosen = [to for to in recipients if only is None or mailbox_of(to) == mailbox_of(only)]
    if not chosen:
        raise InputError(f"{id}: the outbox has no copy for {only}")
    return chosen


def _fates(settings: Settings, database: Database) -> FateStore:
    return FateStore(database, keeps_history=settings.history.keep_days > 0)
