"""Hourly counts of messages by verdict, outcome and score, for charts."""

import math
from collections import Counter
from collections.abc import Iterable
from enum import StrEnum

from nbmilter.records import Action
from nbmilter.store.fates import Fate, recorded_verdicts, unaccepted_fate
from nbmilter.store.history import HOUR, HistoryEntry
from nbmilter.store.sql.database import Database

CHARTED_SCORES = range(-20, 21)


class Disposal(StrEnum):
    """What became of a message when it arrived. It is stored in the column `action`."""

    PASSED_ON = Action.FORWARD.value
    HELD_FOR_SOME = "held-for-some"
    HELD = Action.QUARANTINE.value
    REJECTED = Action.REJECT.value
    DEFERRED = "deferred"
    REFUSED = "refused"


_UNACCEPTED = {
    Fate.REJECTED: Disposal.REJECTED,
    Fate.DEFERRED: Disposal.DEFERRED,
    Fate.REFUSED: Disposal.REFUSED,
}


def disposal_of(entry: HistoryEntry) -> Disposal:
    if fate := unaccepted_fate(entry):
        return _UNACCEPTED[fate]
    if entry.action == Action.QUARANTINE:
        return Disposal.HELD
    if entry.by_recipient and any(it.fate is Fate.HELD for _, it in recorded_verdicts(entry)):
        return Disposal.HELD_FOR_SOME
    return Disposal.PASSED_ON


def tally_traffic(entries: Iterable[HistoryEntry]) -> Counter[tuple[int, str, str, int]]:
    """Count incoming mail by hour, verdict, disposal and charted score."""
    low, high = CHARTED_SCORES[0], CHARTED_SCORES[-1]
    return Counter(
        (int(it.received_at // HOUR), it.verdict, disposal_of(it).value, score)
        for it in entries
        if not it.login
        for score in [min(max(math.floor(it.score), low), high)]
    )


def count_traffic(database: Database, entries: Iterable[HistoryEntry]) -> None:
    database.execute_many(
        "INSERT INTO traffic (hour, verdict, action, score, messages) VALUES (?, ?, ?, ?, ?) "
        "ON CONFLICT (hour, verdict, action, score) "
        "DO UPDATE SET messages = traffic.messages + excluded.messages",
        # Hosts that lock rows in the same order cannot deadlock.
        [(*key, messages) for key, messages in sorted(tally_traffic(entries).items())],
    )
