"""Teaching from the history, when the message itself has gone on its way."""

from nbmilter.engine.material import material_from
from nbmilter.engine.trainer import Trainer
from nbmilter.engine.voting import Outcome
from nbmilter.errors import InputError
from nbmilter.mail.extract import unpack
from nbmilter.records import Verdict, Vote
from nbmilter.store.history import HistoryStore


def teach_from_history(trainer: Trainer, id: str, vote: Vote) -> Outcome:
    store = HistoryStore(trainer.ledger.database)
    passage, kept = store.get(id), store.extract_of(id)
    if passage is None or kept is None:
        raise InputError(f"no recent message has the id {id!r}; see `nbmilter history`")
    if passage.verdict == Verdict.ERROR:
        raise InputError(f"{id}: it could not be read; teach the message itself with `learn`")
    _, identity, packed = kept
    material = material_from(identity, unpack(packed), Verdict(passage.verdict))
    return trainer.teach([(material, vote)])[0]
