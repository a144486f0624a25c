"""Making this host's snapshot of corrections equal to the ledger.

The snapshot depends on nothing but the ledger, the settings and the day, so every host has the
same one, and a vote that is undone or erased leaves no trace in it.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbmilter.bayes.model import Model
from nbmilter.bayes.table import distinct
from nbmilter.config.settings import Settings
from nbmilter.config.values import DAY
from nbmilter.files import file_lock
from nbmilter.mail.addresses import mailbox_of
from nbmilter.mail.extract import Extract, unpack
from nbmilter.memories import corrections as layout
from nbmilter.memories.array_file import Arrays
from nbmilter.memories.choices import SenderFacts, choices_among, facts_of, short_identity
from nbmilter.memories.corrections import LABEL_CODES, NO_LABEL, REPEAT_DAYS, SEVERAL, key_of
from nbmilter.memories.near_copies import (
    MOST_SHORT_WORDS,
    band_keys,
    band_pairs,
    exact_key,
    layout_key,
    links_key,
    outline_of,
)
from nbmilter.memories.senders import author_of
from nbmilter.people.names import people_of
from nbmilter.records import Label, VoteRank
from nbmilter.store.clock import trusted_now
from nbmilter.store.corrections import CorrectionStore, StandingVote
from nbmilter.store.ledger.state import Ledger
from nbmilter.store.sql.database import Database

MOST_MESSAGES = 100_000
# Most of a large `learn` is no correction, and reading it all again would double its time.
MOST_OPERATOR_LESSONS_A_CLASS = 500

_Numbers = NDArray[Any]
_time = attrgetter("time")


def refresh_memories(
    settings: Settings, database: Database, model: Model, now: float | None = None
) -> None:
    day = int((trusted_now(database) if now is None else now) // DAY)
    store, file = (
        CorrectionStore(database),
        layout.corrections_file(settings.state_dir, model.fingerprint),
    )

    def version() -> str:
        return f"{store.revision()} {day} {key_of(repr(settings.local_domains))}"

    if file.read()[0] == version():
        return
    with file_lock(settings.state_dir / "memory.lock"), database.snapshot():
        written, former = file.read()
        if written != (current := version()):
            builder = _SnapshotBuilder(settings, store, Ledger(database), model, former)
            file.write(current, builder.build(since=(day - REPEAT_DAYS) * DAY))


class _SnapshotBuilder:
    """Reads only those lessons that the former snapshot did not have."""

    def __init__(
        self,
        settings: Settings,
        store: CorrectionStore,
        ledger: Ledger,
        model: Model,
        former: Arrays,
    ) -> None:
        self._settings = settings
        self._store = store
        self._ledger = ledger
        self._model = model
        self._former = former
        self._person_key = cache(lambda user: key_of(mailbox_of(user)))

    def build(self, since: float) -> Arrays:
        votes = self._store.on_corrected_lessons()
        corrections = [vote for vote in votes if vote.rank == VoteRank.CORRECTION]
        taught = self._operators_lessons(since)
        votes += self._store.on_lessons(list(taught.difference(vote.lesson for vote in votes)))
        by_lesson: dict[int, list[StandingVote]] = defaultdict(list)
        for vote in sorted(votes, key=_time):
            by_lesson[vote.lesson].append(vote)
        recent = sorted((it for it in corrections if it.time >= since), key=_time)
        lessons = sorted(taught.union(vote.lesson for vote in recent[-MOST_MESSAGES:]))
        people = {user: key_of(it) for user, it in people_of({it.user for it in recent}).items()}
        site_votes = [_site_votes(by_lesson[lesson], people, since) for lesson in lessons]
        return {
            "site_votes": np.array(site_votes, layout.SITE_VOTES),
            **self._messages(lessons, [by_lesson[lesson] for lesson in lessons]),
            **self._opinions(recent, {lesson: row for row, lesson in enumerate(lessons)}),
            **self._choices(corrections),
        }

    def _operators_lessons(self, since: float) -> set[int]:
        if self._settings.classifier.model != "adaptive":
            return set()  # The textbook model's verdicts stay the textbook's.
        most = MOST_OPERATOR_LESSONS_A_CLASS
        return {
            id for label in Label for id in self._store.misjudged_by_operator(label, since, most)
        }

    def _messages(self, lessons: list[int], votes: list[list[StandingVote]]) -> Arrays:
        identities = [each[0].identity for each in votes]
        former, tokenizer = self._former, self._model.tokenizer
        row_of = {short_identity(identity): row for row, identity in enumerate(identities)}
        gone = len(lessons)
        moved_to = np.array(
            [row_of.get(it, gone) for it in former["outlines"]["identity"].tolist()], "u4"
        )
        outlines = np.zeros(gone + 1, layout.OUTLINE)
        outlines[moved_to] = former["outlines"]
        new_rows = np.setdiff1d(np.arange(gone), moved_to).tolist()
        bands, exact = [], []
        for row, extract in zip(
            new_rows, self._extracts([lessons[it] for it in new_rows]), strict=True
        ):
            outlines[row] = (
                short_identity(identities[row]),
                *outline_of(extract, tokenizer.vocabulary),
                layout.domain_key(author_of(extract.sender)),
                links_key(extract),
            )
            keys = band_keys(band_pairs(tokenizer.tokens(extract)))
            if len(outlines[row]["text"]) <= MOST_SHORT_WORDS and layout_key(extract):
                keys = np.append(keys, np.uint32(layout_key(extract)))
            bands.append(keys)
            exact.append(np.array([exact_key(extract)], "u4"))

        def keys_and_rows(kind: str, new: list[_Numbers]) -> tuple[_Numbers, _Numbers]:
            added = np.repeat(np.array(new_rows, "u4"), list(map(len, new)))
            rows = np.concatenate([moved_to[former[f"{kind}_messages"]], added])
            return np.concatenate([former[f"{kind}_keys"], *new]), rows

        keys, rows = keys_and_rows("band", bands)
        by_label = []
        for label, code in LABEL_CODES.items():
            was_said = [any(vote.label == label for vote in each) for each in votes]
            wanted = np.array([*was_said, False])[rows]
            by_label.append((layout.filed_under(keys[wanted], code), rows[wanted]))
        keys, rows = keys_and_rows("exact", exact)
        return {
            "outlines": outlines[:gone],
            **_postings("band", by_label),
            **_postings("exact", [(keys[rows != gone], rows[rows != gone])]),
        }

    def _opinions(self, recent: list[StandingVote], row_of: dict[int, int]) -> Arrays:
        keyed = [
            (self._person_key(vote.user), (row_of[vote.lesson], LABEL_CODES[vote.label], vote.time))
            for vote in recent
            if vote.lesson in row_of
        ]
        return _sorted_by_key("opinion", keyed, layout.OPINION)

    def _choices(self, corrections: list[StandingVote]) -> Arrays:
        facts = self._sender_facts({vote.lesson: vote.identity for vote in corrections})
        chosen: dict[int, tuple[int, int, float]] = {}
        domains = set()
        good_senders = self._store.senders_of_good_mail
        for vote in choices_among(corrections, facts, self._settings.own_domains, good_senders):
            about, label = facts[vote.lesson], LABEL_CODES[vote.label]
            domains.add(about.domain)
            for name in filter(None, (about.closest_name, about.wider_name)):
                key = layout.choice_key(self._person_key(vote.user), name)
                # Unsigned junk may have been forged, and says nothing of the sender's signed mail.
                covers_signed = about.is_signed or vote.label == Label.HAM
                if_signed = label if covers_signed else chosen.get(key, (NO_LABEL,))[0]
                chosen[key] = if_signed, label, vote.time
        return {
            **_sorted_by_key("choice", chosen.items(), layout.CHOICE),
            "chosen_domains": np.array(sorted(domains), "u4"),
            "sender_facts": np.array(sorted(facts.values()), layout.SENDER_FACTS),
        }

    def _sender_facts(self, identities: dict[int, bytes]) -> dict[int, SenderFacts]:
        former = {
            it.identity: it for it in map(SenderFacts._make, self._former["sender_facts"].tolist())
        }
        facts = {
            id: known for id, it in identities.items() if (known := former.get(short_identity(it)))
        }
        unread = [lesson for lesson in identities if lesson not in facts]
        trusted_ids = self._settings.classifier.trusted_authserv_ids
        for lesson, extract in zip(unread, self._extracts(unread), strict=True):
            facts[lesson] = facts_of(identities[lesson], extract, trusted_ids)
        return facts

    def _extracts(self, lessons: Sequence[int]) -> Iterator[Extract]:
        return map(unpack, self._ledger.packed_extracts(lessons))


def _postings(kind: str, parts: list[tuple[_Numbers, _Numbers]]) -> Arrays:
    both = distinct(np.concatenate([keys.astype("u8") << 32 | rows for keys, rows in parts]))
    return {f"{kind}_keys": (both >> 32).astype("u4"), f"{kind}_messages": both.astype("u4")}


def _site_votes(votes: list[StandingVote], people: dict[str, int], since: float) -> tuple[Any, ...]:
    """Sum up the votes on one message, which are in their order, as a row of SITE_VOTES."""
    operator = NO_LABEL, 0.0
    later: list[StandingVote] = []
    for vote in votes:
        if vote.rank == VoteRank.OPERATOR:
            operator, later = (
                (LABEL_CODES[vote.label] if vote.time >= since else NO_LABEL, vote.time),
                [],
            )
        else:
            later.append(vote)
    corrections = [it for it in later if it.rank == VoteRank.CORRECTION and it.time >= since]
    if not corrections:
        return *operator, NO_LABEL, 0, SEVERAL, False
    last = corrections[-1]
    is_one_person = all(people[vote.user] == people[last.user] for vote in corrections)
    is_contested = any(vote.label != last.label for vote in later)
    return (
        *operator,
        LABEL_CODES[last.label],
        last.time,
        people[last.user] if is_one_person else SEVERAL,
        is_contested,
    )


def _sorted_by_key(
    name: str, keyed: Iterable[tuple[int, tuple[Any, ...]]], row: np.dtype[Any]
) -> Arrays:
    ordered = sorted(keyed)
    return {
        f"{name}_keys": np.array([key for key, _ in ordered], "u8"),
        f"{name}s": np.array([it for _, it in ordered], row),
    }
