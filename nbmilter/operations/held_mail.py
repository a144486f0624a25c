"""Reading, releasing and deleting held mail. Only the copies of `held.recipients` are touched."""

from typing import TYPE_CHECKING

from nbmilter.operations.actor import Actor
from nbmilter.records import Label
from nbmilter.store.audit import listed
from nbmilter.store.held import Held

if TYPE_CHECKING:  # It loads the model, which `quarantine list` does not need.
    from nbmilter.quarantine.release import Quarantine, Release


def read(actor: Actor, quarantine: "Quarantine", held: Held, *, download: bool = False) -> bytes:
    message = quarantine.message(held.id)
    actor.record("download" if download else "view", held.id)
    return message


def release(actor: Actor, quarantine: "Quarantine", held: Held, *, teach: bool = True) -> "Release":
    """Raises DeliveryError, with the next hop's words, if every copy is still held."""
    done = quarantine.release(held, actor.vote(Label.HAM, "release") if teach else None)
    if done.delivered:
        actor.record("release", held.id, listed(done.delivered))
    return done


def delete(actor: Actor, quarantine: "Quarantine", held: Held, *, as_spam: bool) -> None:
    quarantine.delete(held, actor.vote(Label.SPAM, "quarantine") if as_spam else None)
    actor.record("confirm-spam" if as_spam else "delete", held.id, listed(held.recipients))
