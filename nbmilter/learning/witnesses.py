"""Where the guard finds earlier lessons: in the ledger, or among those that a refit has passed."""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from functools import cache
from itertools import islice

from nbmilter.bayes.table import Tokens
from nbmilter.learning.guard import WITNESSES_A_CLASS, Record
from nbmilter.learning.voting import Side
from nbmilter.people.names import is_login_of
from nbmilter.records import Label
from nbmilter.store.ledger.state import Ledger


class StoredWitnesses:
    """The ledger's lessons as one transaction found them."""

    def __init__(self, ledger: Ledger, tokens_of: Callable[[bytes], Tokens]) -> None:
        self._ledger = ledger
        self._tokens_of = tokens_of
        self._latest: dict[tuple[Label, frozenset[str]], dict[int, Tokens]] = {}
        self._records: dict[str, Record] = {}
        self.disputed: set[int] = set()
        """The lessons that are being relabelled, which cannot speak for their old label."""

    def of_others(self, label: Label, people: frozenset[str]) -> Sequence[Tokens]:
        if (label, people) not in self._latest:
            ids = self._ledger.checks.latest_of_others(label, people, WITNESSES_A_CLASS)
            tokens = map(self._tokens_of, self._ledger.packed_extracts(ids))
            self._latest[label, people] = dict(zip(ids, tokens, strict=True))
        return [it for id, it in self._latest[label, people].items() if id not in self.disputed]

    def record_of(self, person: str) -> Record:
        if person not in self._records:
            self._records[person] = self._ledger.checks.by_person(person).get(person, {})
        return self._records[person]


class FittedWitnesses:
    """The latest lessons of a refit. Nobody's fill more than half, so the others' remain."""

    def __init__(self) -> None:
        self._latest: dict[Label, dict[int, tuple[frozenset[str], Tokens]]] = defaultdict(dict)
        self._ids: dict[Side, deque[int]] = defaultdict(deque)
        self._records: dict[str, Record] = defaultdict(dict)

    def add(self, lesson: int, side: Side, tokens: Tokens) -> None:
        latest, own = self._latest[side.label], self._ids[side]
        latest[lesson] = side.people, tokens
        own.append(lesson)
        if len(own) > WITNESSES_A_CLASS:
            del latest[own.popleft()]
        elif len(latest) > 2 * WITNESSES_A_CLASS:
            people, _ = latest.pop(next(iter(latest)))
            self._ids[Side(side.label, people)].popleft()

    def discard(self, lesson: int) -> None:
        for label, latest in self._latest.items():
            if lesson in latest:
                people, _ = latest.pop(lesson)
                self._ids[Side(label, people)].remove(lesson)

    def of_others(self, label: Label, people: frozenset[str]) -> Sequence[Tokens]:
        @cache
        def is_other(name: str) -> bool:
            return not any(
                name == it or is_login_of(name, it) or is_login_of(it, name) for it in people
            )

        others = (
            tokens
            for teachers, tokens in reversed(self._latest[label].values())
            if not teachers or any(map(is_other, teachers))
        )
        return list(islice(others, WITNESSES_A_CLASS))

    def record_of(self, person: str) -> Record:
        return self._records[person]
