"""Why a message in the history got its verdicts."""

from msgspec import Struct

from nbmilter.config.web import WebSettings
from nbmilter.errors import InputError
from nbmilter.filtering.filter import Filter
from nbmilter.mail.addresses import mailbox_of
from nbmilter.mail.extract import unpack
from nbmilter.operations.actor import Actor
from nbmilter.operations.privacy import may_show_text, quotes_text
from nbmilter.records import Clue, Verdict
from nbmilter.store.fates import Fate, FateStore, RecipientFate
from nbmilter.store.history import HistoryEntry, HistoryStore
from nbmilter.store.sql.database import Database

_CLUES_EACH_WAY = 10


class Explanation(Struct):
    """What was recorded, and what today's model sees in the message, if it could be read."""

    entry: HistoryEntry
    recipients: list[RecipientFate]
    model_score_now: float | None = None
    clues: list[Clue] = []


def explain(
    actor: Actor,
    settings: WebSettings,
    database: Database,
    filter: Filter,
    id: str,
    recipient: str | None = None,
) -> Explanation:
    history = HistoryStore(database)
    entry = _entry(history, id)
    fates = FateStore(database).of(entry)
    is_held = any(it.fate is Fate.HELD for it in fates)
    if recipient:
        fates = [it for it in fates if mailbox_of(it.recipient) == mailbox_of(recipient)]
        if not fates:
            raise InputError(f"{entry.id}: it was not sent to {recipient}")
    actor.record("view", entry.id)
    kept = history.extract_of(entry.id)
    if kept is None or entry.verdict == Verdict.ERROR:
        return Explanation(entry, fates)
    extract = unpack(kept.packed)
    clues = filter.clues(extract)
    if not may_show_text(settings, entry, is_held=is_held):
        clues = [clue for clue in clues if not quotes_text(clue, extract)]
    spam = [clue for clue in clues if round(clue.share, 2) > 0][:_CLUES_EACH_WAY]
    ham = [clue for clue in clues if round(clue.share, 2) < 0][:_CLUES_EACH_WAY]
    return Explanation(entry, fates, filter.judge(extract).assessment.score, spam + ham)


def _entry(history: HistoryStore, id: str) -> HistoryEntry:
    """Postfix reuses its short queue ids, so the newest message with one is meant."""
    entry = history.get(id.lower()) or history.newest_with_queue_id(id)
    if entry is None:
        raise InputError(f"no recent message has the id {id!r}; see `nbmilter history`")
    return entry
