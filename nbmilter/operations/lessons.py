"""Teaching a past message, and taking lessons back."""

from collections.abc import Sequence

from msgspec.structs import asdict

from nbmilter.learning.trainer import Trainer
from nbmilter.learning.voting import Outcome
from nbmilter.operations.actor import Actor
from nbmilter.operations.history import teach_from_history
from nbmilter.records import Label
from nbmilter.store.history import HistoryStore
from nbmilter.store.ledger.queries import VoteFilter
from nbmilter.text import counted


def teach(actor: Actor, history: HistoryStore, trainer: Trainer, id: str, label: Label) -> Outcome:
    outcome = teach_from_history(history, trainer, id, actor.vote(label, "history"))
    actor.record("teach", id, label)
    return outcome


def undo(actor: Actor, trainer: Trainer, chosen: VoteFilter) -> int:
    if undone := trainer.undo(chosen):
        which = (f"{name}={it}" for name, it in asdict(chosen).items() if it is not None)
        actor.record("undo", counted(undone, "vote"), " ".join(which))
    return undone


def forget(actor: Actor, trainer: Trainer, identities: Sequence[bytes]) -> int:
    forgotten = trainer.forget(identities)
    actor.record("forget", counted(forgotten, "lesson"))
    return forgotten
