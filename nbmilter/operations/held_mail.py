"""Reading, releasing and deleting held mail. Only the copies of `held.recipients` are touched."""

from typing import TYPE_CHECKING

from nbmilter.errors import InputError, UnconfirmedError
from nbmilter.operations.actor import Actor
from nbmilter.records import Label
from nbmilter.store.audit import listed
from nbmilter.store.held import Held

if TYPE_CHECKING:  # It loads the model, which `quarantine list` does not need.
    from nbmilter.quarantine.release import Quarantine, Release

_DELETE_SECONDS = 60


def read(actor: Actor, quarantine: "Quarantine", held: Held, *, download: bool = False) -> bytes:
    message = quarantine.message(held.id)
    actor.record("download" if download else "view", held.id)
    return message


def release(actor: Actor, quarantine: "Quarantine", held: Held, *, teach: bool = True) -> "Release":
    """Raises DeliveryError, with the next hop's words, if every copy is still held.

    If that is an UnconfirmedError, the message may have arrived as well.
    """
    try:
        done = quarantine.release(held, actor.vote(Label.HAM, "release") if teach else None)
    except UnconfirmedError as error:
        actor.record("release-unconfirmed", held.id, listed(held.recipients))
        raise UnconfirmedError(f"it may have arrived, so check before a retry: {error}") from None
    if done.delivered:
        actor.record("release", held.id, listed(done.delivered))
    return done


def delete(actor: Actor, quarantine: "Quarantine", held: Held, *, as_spam: bool) -> None:
    """Delete at once and for good, unless a copy is on its way to its recipient."""
    store = quarantine.store
    with store.database.transaction():
        if len(store.lock_free_copies(held.id, held.recipients)) < len(held.recipients):
            raise InputError(f"{held.id}: not deleted: someone else is releasing it, or just has")
        store.claim(held.id, held.recipients, _DELETE_SECONDS)
    try:
        quarantine.delete(held, actor.vote(Label.SPAM, "quarantine") if as_spam else None)
    except BaseException:
        store.unclaim(held.id, held.recipients)
        raise
    actor.record("confirm-spam" if as_spam else "delete", held.id, listed(held.recipients))
