"""Each recipient's verdict on a message in the history, and what has become of their copy."""

import time
from collections.abc import Iterable, Sequence
from enum import StrEnum

from msgspec import Struct, json

from nbmilter.mail.addresses import mailbox_of
from nbmilter.records import Action
from nbmilter.store.history import HistoryEntry
from nbmilter.store.sql.database import Database


class Fate(StrEnum):
    """Where a recipient's copy is."""

    DELIVERED = "delivered"  # Postfix has it.
    WAITING = "waiting"  # It is in the outbox.
    REFUSED = "refused"  # By the next hop or the release route.
    DEFERRED = "deferred"  # The sender was asked to try again.
    REJECTED = "rejected"
    HELD = "held"
    RELEASED = "released"
    DELETED = "deleted"
    EXPIRED = "expired"


class RecordedSignal(Struct, frozen=True, array_like=True):
    """A signal's word for a recipient. One that settled the verdict comes last, without points."""

    reason: str
    points: float | None
    detail: str = ""


class RecordedVerdict(Struct, frozen=True, array_like=True):
    """What was decided for a recipient, and where their copy went if the message was accepted."""

    verdict: str
    score: float
    reason: str
    stamped: str  # The verdict in their headers. It is milder if no copy could be made.
    fate: Fate
    signals: tuple[RecordedSignal, ...] = ()


class RecipientFate(Struct, frozen=True):
    """One recipient's part in the history of a message. `since` is when `fate` came about."""

    recipient: str
    verdict: str
    score: float
    reason: str
    stamped: str
    fate: Fate
    since: float | None


def pack_verdicts(verdicts: Iterable[RecordedVerdict]) -> str:
    """Write `HistoryEntry.by_recipient`: each distinct verdict, with its recipients' places."""
    places: dict[RecordedVerdict, list[int]] = {}
    for place, verdict in enumerate(verdicts):
        places.setdefault(verdict, []).append(place)
    return json.encode(list(places.items())).decode()


def shared_verdict(entry: HistoryEntry) -> RecordedVerdict:
    fate = Fate.HELD if entry.action == Action.QUARANTINE else Fate.DELIVERED
    return RecordedVerdict(entry.verdict, entry.score, entry.reason, entry.verdict, fate)


def recorded_verdicts(entry: HistoryEntry) -> list[tuple[str, RecordedVerdict]]:
    """Pair each recipient with their own verdict. It takes no query."""
    recipients = entry.recipients.split("\n") if entry.recipients else []
    if not entry.by_recipient:
        shared = shared_verdict(entry)
        return [(recipient, shared) for recipient in recipients]
    groups = json.decode(entry.by_recipient, type=list[tuple[RecordedVerdict, list[int]]])
    by_place = {place: verdict for verdict, places in groups for place in places}
    return [(recipient, by_place[place]) for place, recipient in enumerate(recipients)]


class FateStore:
    """What happens to copies after their arrival. It expires with the history."""

    def __init__(self, database: Database, *, keeps_history: bool = True) -> None:
        self._database = database
        self._keeps_history = keeps_history

    def note(self, id: str, recipients: Sequence[str], fate: Fate) -> None:
        if self._keeps_history:
            self._database.insert(
                "history_fates",
                "id, recipient, mailbox, fate, done_at",
                [(id, to, mailbox_of(to), fate.value, time.time()) for to in recipients],
                "ON CONFLICT (id, recipient) "
                "DO UPDATE SET fate = excluded.fate, done_at = excluded.done_at",
            )

    def of(self, entry: HistoryEntry) -> list[RecipientFate]:
        """List the recipients in the envelope's order."""
        return self.of_each([entry])[entry.id]

    def of_each(self, entries: Sequence[HistoryEntry]) -> dict[str, list[RecipientFate]]:
        database, ids = self._database, [entry.id for entry in entries]
        with database.snapshot():
            noted = database.rows_in(
                "SELECT id, recipient, fate, done_at FROM history_fates WHERE id IN", ids
            )
            held = set(database.rows_in("SELECT id, recipient FROM held_copies WHERE id IN", ids))
        later = {(id, recipient): (Fate(fate), at) for id, recipient, fate, at in noted}

        def fate_of(entry: HistoryEntry, to: str, it: RecordedVerdict) -> RecipientFate:
            at_first = unaccepted_fate(entry) or it.fate, entry.received_at
            since: float | None
            fate, since = later.get((entry.id, to), at_first)
            if fate is Fate.HELD and (entry.id, to) not in held:
                fate, since = Fate.EXPIRED, None
            elif fate is Fate.DELIVERED and (entry.id, to) in held:
                fate = Fate.HELD  # Schema 1 did not record whose copies were held.
            return RecipientFate(to, it.verdict, it.score, it.reason, it.stamped, fate, since)

        return {
            entry.id: [fate_of(entry, *each) for each in dict(recorded_verdicts(entry)).items()]
            for entry in entries
        }

    def erase(self, mailbox: str) -> None:
        self._database.execute("DELETE FROM history_fates WHERE mailbox = ?", (mailbox,))


def unaccepted_fate(entry: HistoryEntry) -> Fate | None:
    """Return every recipient's fate, if the sender was not told 250."""
    if entry.action == Action.REJECT:
        return Fate.REJECTED
    return {"4": Fate.DEFERRED, "5": Fate.REFUSED}.get(entry.reply[:1])
