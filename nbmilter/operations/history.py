"""Teaching from the history, when the message itself has gone on its way."""

from nbmilter.errors import InputError
from nbmilter.learning.content import lesson_content_from
from nbmilter.learning.trainer import Trainer
from nbmilter.learning.voting import Outcome
from nbmilter.mail.extract import unpack
from nbmilter.records import Verdict, Vote
from nbmilter.store.history import HistoryStore


def teach_from_history(store: HistoryStore, trainer: Trainer, id: str, vote: Vote) -> Outcome:
    entry, kept = store.get(id), store.extract_of(id)
    if entry is None or kept is None:
        raise InputError(f"no recent message has the id {id!r}; see `nbmilter history`")
    if entry.verdict == Verdict.ERROR:
        raise InputError(f"{id}: it could not be read; teach the message itself with `learn`")
    content = lesson_content_from(kept.identity, unpack(kept.packed), Verdict(entry.verdict))
    return trainer.teach([(content, vote)])[0]
