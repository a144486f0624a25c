"""Teaching a past message, and taking lessons back."""

from collections.abc import Sequence

from msgspec.structs import asdict

from nbmilter.learning.trainer import Trainer
from nbmilter.learning.voting import Outcome
from nbmilter.operations.actor import Actor
from nbmilter.operations.history import teach_from_history
from nbmilter.records import Label
from nbmilter.store.audit import listed
from nbmilter.store.history import HistoryStore
from nbmilter.store.ledger.queries import VoteFilter
from nbmilter.text import counted


def teach(actor: Actor, history: HistoryStore, trainer: Trainer, id: str, label: Label) -> Outcome:
    outcome = teach_from_history(history, trainer, id, actor.required_vote(label, "history"))
    actor.record("teach", id, label)
    return outcome


def undo(actor: Actor, trainer: Trainer, chosen: VoteFilter) -> int:
    actor.require_teaching()
    if undone := trainer.undo(chosen):
        actor.record("undo", counted(undone, "vote"), _described(chosen))
    return undone


def forget(actor: Actor, trainer: Trainer, identities: Sequence[bytes]) -> int:
    forgotten = trainer.forget(identities)
    actor.record("forget", counted(forgotten, "lesson"))
    return forgotten


def _described(chosen: VoteFilter) -> str:
    """The audit log holds no text from mail, so a search is given by how many lessons it found."""
    given = asdict(chosen) | {
        "users": listed(sorted(chosen.users)) if chosen.users else None,
        "lessons": len(chosen.lessons) if chosen.lessons else None,
        "by_operators": None,
    }
    return " ".join(f"{name}={it}" for name, it in given.items() if it is not None)
