"""Deleting held mail so that it can be undone for a minute. Nothing is taught before that ends."""

import secrets
import time
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from nbmilter.config.settings import Settings
from nbmilter.errors import InputError
from nbmilter.operations.actor import Actor
from nbmilter.quarantine.release import Quarantine
from nbmilter.records import Label
from nbmilter.store.audit import listed
from nbmilter.store.deletions import Deletion, DeletionStore
from nbmilter.store.fates import Fate, FateStore
from nbmilter.store.held import Held
from nbmilter.store.sql.database import Database, batches

UNDO_SECONDS = 60
# Few enough that the mail being held meanwhile does not wait for the database.
_MESSAGES_A_TRANSACTION = 100


class Deletions:
    """Deletes, restores, and removes for good what nobody has restored."""

    def __init__(self, settings: Settings, database: Database, quarantine: Quarantine) -> None:
        self._database = database
        self._quarantine = quarantine
        self._store = DeletionStore(database)
        self._fates = FateStore(database, keeps_history=settings.history.keep_days > 0)

    def delete(
        self, actor: Actor, messages: Sequence[Held], *, as_spam: bool
    ) -> tuple[str, list[Held]]:
        """Return what `undo` takes, and the copies deleted. Those being released are left alone."""
        vote = actor.vote(Label.SPAM, "quarantine") if as_spam else None
        deletion = Deletion(secrets.token_hex(16), _name(actor), time.time() + UNDO_SECONDS, vote)
        deleted = []
        for some in batches(sorted(messages, key=lambda it: it.id), _MESSAGES_A_TRANSACTION):
            with self._database.transaction():
                for held in some:
                    if hidden := self._store.hide(deletion, held.id, held.recipients):
                        self._fates.note(held.id, hidden, Fate.DELETED)
                        actor.record("confirm-spam" if vote else "delete", held.id, listed(hidden))
                        deleted.append(replace(held, recipients=hidden))
        return deletion.id, deleted

    def undo(self, actor: Actor, deletion: str) -> list[Held]:
        """Return the copies that are held again: none, if it is too late."""
        with self._database.transaction():
            restored = self._store.restore(deletion, _name(actor))
            for id, recipients in restored.items():
                self._fates.note(id, recipients, Fate.HELD)
                actor.record("undo-delete", id, listed(recipients))
        messages = self._quarantine.store.get_many(list(restored))
        return [replace(held, recipients=restored[held.id]) for held in messages]

    def undoable(self, actor: Actor) -> list[tuple[str, int]]:
        return self._store.undoable(_name(actor))

    def purge(self, now: float) -> None:
        """Teach and remove the copies whose time for an undo ended before `now`."""
        if not self._store.any_due(now):
            return
        with self._database.exclusive("deletions") as alone:
            for copies in self._store.make_final(now) if alone else ():
                if copies.vote:
                    with suppress(InputError):  # It has expired or been erased since.
                        self._quarantine.teach(copies.id, copies.vote)
                self._quarantine.store.remove(copies.id, copies.recipients)


def _name(actor: Actor) -> str:
    """An operator's name can look like a recipient's address."""
    return actor.name if actor.is_recipient else f"operator {actor.name}"
