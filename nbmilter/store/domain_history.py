"""The history as an operator of some domains sees it."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from nbmilter.records import Action
from nbmilter.store.domains import Domains
from nbmilter.store.fates import Fate, pack_verdicts, recorded_verdicts
from nbmilter.store.history import HistoryEntry, HistoryStore, searchable_text
from nbmilter.store.sql.search import has_words, search_words

_STATUS = re.compile(r"\d*(?: \d\.\d+\.\d+)?")


def search_within(
    domains: Domains,
    store: HistoryStore,
    query: str = "",
    verdict: str | None = None,
    since: float | None = None,
) -> Iterator[HistoryEntry]:
    if not domains.is_limited:
        return store.search(query, verdict, since)
    words = search_words(query)
    # A match on another domain's recipient would give that recipient away.
    return (
        it
        for entry in store.search(query, verdict, since, domains=domains.names)
        if (it := within(domains, entry))
        and (not words or has_words(f"{searchable_text(it)} {it.reply}", words))
        and (not verdict or any(own.verdict == verdict for _, own in recorded_verdicts(it)))
    )


def within(domains: Domains, entry: HistoryEntry) -> HistoryEntry | None:
    """Return the entry as if the message had had no recipients in other domains."""
    if not domains.is_limited:
        return entry
    everyone = recorded_verdicts(entry)
    theirs = [(to, own) for to, own in everyone if domains.covers(to)]
    if not theirs:
        return None
    if entry.login and not domains.covers(entry.login):
        entry = replace(entry, login="")
    if len(theirs) == len(everyone):
        return entry
    entry = replace(entry, recipients="\n".join(to for to, _ in theirs))
    if "@" in entry.reply and (status := _STATUS.match(entry.reply)):
        entry.reply = status[0]  # A refusal may name any of the recipients.
    if entry.by_recipient:
        verdicts = [own for _, own in theirs]
        mildest = min(verdicts, key=lambda it: (it.fate is Fate.HELD, it.score))
        entry.verdict, entry.score, entry.reason = mildest.verdict, mildest.score, mildest.reason
        entry.by_recipient = pack_verdicts(verdicts)
        if mildest.fate is Fate.HELD:
            entry.action = Action.QUARANTINE
    return entry
