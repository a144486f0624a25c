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


class RecordedVerdict(Struct, frozen=True, array_like=True):
    """What was decided for a recipient, and where their copy went if the message was accepted."""

    verdict: str
    score: float
    reason: str
    stamped: str  # The verdict in their headers. It is milder if no copy could be made.
    fate: Fate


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


def recorded_verdicts(entry: HistoryEntry) -> list[tuple[str, RecordedVerdict]]:
    """Pair each recipient with their own verdict. It takes no query."""
    recipients = entry.recipients.split("\n") if entry.recipients else []
    if not entry.by_recipient:
        fate = Fate.HELD if entry.action == Action.QUARANTINE else Fate.DELIVERED
        shared = RecordedVerdict(entry.verdict, entry.score, entry.reason, entry.verdict, fate)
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
        database, id = self._database, (entry.id,)
        with database.snapshot():
            noted = database.rows(
                "SELECT recipient, fate, done_at FROM history_fates WHERE id = ?", id
            )
            held = set(database.column("SELECT recipient FROM held_copies WHERE id = ?", id))
        later = {recipient: (Fate(fate), at) for recipient, fate, at in noted}
        fates = []
        for to, it in dict(recorded_verdicts(entry)).items():
            fate, since = later.get(to) or (_unaccepted(entry) or it.fate, entry.received_at)
            if fate is Fate.HELD and to not in held:
                fate, since = Fate.EXPIRED, None
            fates.append(
                RecipientFate(to, it.verdict, it.score, it.reason, it.stamped, fate, since)
            )
        return fates

    def erase(self, mailbox: str) -> None:
        self._database.execute("DELETE FROM history_fates WHERE mailbox = ?", (mailbox,))


def _unaccepted(entry: HistoryEntry) -> Fate | None:
    if entry.action == Action.REJECT:
        return Fate.REJECTED
    return {"4": Fate.DEFERRED, "5": Fate.REFUSED}.get(entry.reply[:1])
