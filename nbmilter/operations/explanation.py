"""Why a message in the history got its verdicts."""

from msgspec import Struct
from msgspec.structs import replace

from nbmilter.config.web import WebSettings
from nbmilter.errors import InputError
from nbmilter.filtering.filter import NO_ENVELOPE, Filter
from nbmilter.mail.addresses import envelope_path, mailbox_of, split_address
from nbmilter.mail.extract import Extract, unpack
from nbmilter.operations.actor import Actor
from nbmilter.operations.privacy import may_show_text, quotes_text
from nbmilter.operations.reasons import Reasons, past_reasons
from nbmilter.records import Envelope, Verdict
from nbmilter.store.fates import (
    Fate,
    FateStore,
    RecipientFate,
    RecordedVerdict,
    recorded_verdicts,
    shared_verdict,
)
from nbmilter.store.held import Held
from nbmilter.store.history import HistoryEntry, HistoryStore
from nbmilter.store.sql.database import Database
from nbmilter.store.sql.search import search_words


class Explanation(Struct):
    """What was recorded, and each recipient's reasons, if the message could be read."""

    entry: HistoryEntry
    recipients: list[RecipientFate]
    model_score_now: float | None = None
    reasons: dict[str, Reasons] = {}


def explain(
    actor: Actor,
    settings: WebSettings,
    database: Database,
    filter: Filter,
    id: str,
    recipient: str | None = None,
) -> Explanation:
    entry = _entry(database, id)
    fates = FateStore(database).of(entry)
    shows_text = may_show_text(settings, entry, is_held=any(it.fate is Fate.HELD for it in fates))
    if recipient:
        fates = [it for it in fates if mailbox_of(it.recipient) == mailbox_of(recipient)]
        if not fates:
            raise InputError(f"{entry.id}: it was not sent to {recipient}")
    actor.record("view", entry.id)
    kept = HistoryStore(database).extract_of(entry.id)
    if kept is None or entry.verdict == Verdict.ERROR:
        return Explanation(entry, fates)
    extract, verdicts = unpack(kept.packed), dict(recorded_verdicts(entry))
    # Most recipients share their reasons, and naming the clues takes milliseconds.
    known: dict[object, Reasons] = {}
    reasons = {}
    for to in (it.recipient for it in fates):
        if (key := (verdicts[to], filter.thresholds_for(to))) not in known:
            known[key] = reasons_in_history(filter, entry, extract, to, shows_text)
        reasons[to] = known[key]
    return Explanation(entry, fates, filter.judge(extract).assessment.score, reasons)


def reasons_in_history(
    filter: Filter, entry: HistoryEntry, extract: Extract, recipient: str | None, shows_text: bool
) -> Reasons:
    recorded = dict(recorded_verdicts(entry)).get(recipient or "") or shared_verdict(entry)
    reasons = past_reasons(filter, extract, recipient, recorded, entry.model_score)
    public = [clue for clue in reasons.clues if shows_text or not quotes_text(clue, extract)]
    return replace(reasons, clues=public)


def reasons_for_holding(
    filter: Filter, database: Database, held: Held, extract: Extract, recipient: str
) -> Reasons:
    """Mail is held for longer than the history is kept. Then only its score is known."""
    if entry := HistoryStore(database).get(held.id):
        return reasons_in_history(filter, entry, extract, recipient, shows_text=True)
    recorded = RecordedVerdict(Verdict.SPAM, held.score, "", Verdict.SPAM, Fate.HELD)
    return past_reasons(filter, extract, recipient, recorded, None)


def envelope_to(recipient: str | None) -> Envelope:
    """Make the envelope with which to judge a saved message for one person, or for nobody."""
    if recipient is None:
        return NO_ENVELOPE
    path = envelope_path(f"<{recipient}>".encode(errors="replace"))
    if not all(split_address(path.address)):
        raise InputError(f"expected a recipient such as name@domain, got {recipient!r}")
    return Envelope(NO_ENVELOPE.sender, [path])


def _entry(database: Database, pasted: str) -> HistoryEntry:
    """Postfix reuses its short queue ids, so the newest message with one is meant."""
    if len(words := search_words(pasted)) == 1:
        for entry in HistoryStore(database).search(pasted):
            if words[0] in (entry.id, entry.queue_id.lower(), *search_words(entry.reply)[-1:]):
                return entry
    raise InputError(f"no recent message has the id {pasted!r}; see `nbmilter history`")
