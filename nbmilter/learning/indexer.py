"""Keeping this host's index equal to the ledger: by the change log, or else by a rebuild.

Weights computed under other settings are of no use to this model. Its index is then fitted from
the lessons alone, and the ledger's weights are left as they are.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import lru_cache
from pathlib import Path

from nbmilter.bayes.index import Bookmark, Index, index_path
from nbmilter.bayes.model import Model
from nbmilter.bayes.table import Table, Tokens
from nbmilter.files import file_lock
from nbmilter.learning.guard import WITNESSES_A_CLASS, Weighing
from nbmilter.learning.guarded_fit import guarded_fit
from nbmilter.learning.voting import Side, sides_of
from nbmilter.learning.witnesses import StoredWitnesses
from nbmilter.mail.extract import unpack
from nbmilter.parallel import ordered_map
from nbmilter.records import Label, LessonCounts
from nbmilter.store.ledger.edit import load_lessons
from nbmilter.store.ledger.state import Ledger, LedgerState
from nbmilter.store.sql.database import batches

log = logging.getLogger(__name__)


class Indexer:
    """The writer of this host's index."""

    def __init__(self, ledger: Ledger, model: Model, state_dir: Path, processes: int) -> None:
        self.ledger = ledger
        self.model = model
        self.path = index_path(state_dir, model.fingerprint)
        self.watch: Callable[[Iterator[Tokens], int], Iterator[Tokens]] = lambda tokens, _: tokens
        """Wraps each long read of lessons, given its length, so that a caller can show progress."""
        self._processes = processes
        self._index: Index | None = None
        self._witness_tokens = lru_cache(4 * WITNESSES_A_CLASS)(self.tokens_of)

    def lock(self) -> AbstractContextManager[bool]:
        """Be this host's one writer. Always taken before the ledger's lock."""
        return file_lock(self.path.with_name("index.lock"))

    def catch_up(self) -> LedgerState:
        with self.lock(), self.ledger.snapshot():
            state = self.ledger.state()
            self.bring_to(state)
            return state

    def verify(self) -> None:
        """Check every byte of the index. If it is damaged, the next catch-up rebuilds it."""
        with self.lock():
            self._index = None
            self._sound_index()

    def bring_to(self, state: LedgerState) -> Index:
        """Needs the lock, and the transaction in which `state` was read."""
        index = self._sound_index()
        mark = index and index.bookmark()
        goal = self.bookmark_for(state)
        if index and mark == goal:
            return index
        is_behind = mark and mark.generation == goal.generation and mark.position <= goal.position
        if index and mark and is_behind and self.can_use_weights(state):
            self._apply_changes(index, mark.position)
            index.settle(goal)
            return index
        return self._rebuild(state)

    def can_use_weights(self, state: LedgerState) -> bool:
        return state.position == 0 or state.fingerprint == self.model.fingerprint

    def bookmark_for(self, state: LedgerState) -> Bookmark:
        if self.can_use_weights(state):
            return Bookmark(state.generation, state.position, state.lesson_counts(weighed=True))
        # No generation is negative, so such an index never passes for one made from the weights.
        just_fitted = LessonCounts(
            state.spam, state.ham, state.spam, state.ham, state.recent_ham_weight
        )
        return Bookmark(~state.generation, state.position, just_fitted)

    def fit_into(self, table: Table) -> dict[int, Weighing]:
        """Weigh every lesson into an empty table."""
        on_trust = {label: [Side(label)] for label in Label}
        sides = {id: on_trust[label] for id, label in self.ledger.labels().items()}
        for some in batches(self.ledger.checks.guarded_lessons()):
            for lesson in load_lessons(self.ledger.database, "id", some):
                if lesson.label:
                    sides[lesson.id] = sides_of(lesson, lesson.label)
        return guarded_fit(self.model, table, sides, self.load_tokens)

    def witnesses(self) -> StoredWitnesses:
        return StoredWitnesses(self.ledger, self._witness_tokens)

    def install(self, draft: Index, draft_path: Path, state: LedgerState) -> Index:
        draft.settle(self.bookmark_for(state))
        draft_path.replace(self.path)
        self._index = draft
        return draft

    def tokens_of(self, packed: bytes) -> Tokens:
        return self.model.tokens(unpack(packed))

    def load_tokens(self, lessons: Sequence[int]) -> Iterator[Tokens]:
        tokens = ordered_map(self.tokens_of, self.ledger.packed_extracts(lessons), self._processes)
        return self.watch(tokens, len(lessons))

    def _sound_index(self) -> Index | None:
        if not (self._index and self._index.is_at(self.path)):
            self._index = Index.open(self.path, writable=True)
            if self._index and not self._index.is_intact():
                # A killed writer leaves at most part of a lesson, so readers may go on using it.
                if not self._index.is_dirty:
                    log.warning("%s is damaged; it will be rebuilt from the ledger", self.path)
                    self._index.invalidate()
                self._index = None
        return None if self._index is None or self._index.is_dirty else self._index

    def _apply_changes(self, index: Index, position: int) -> None:
        changes = [
            it for it in self.ledger.changes_after(position) if it.old_weight != it.new_weight
        ]
        index.mark_dirty()
        tokens = self.load_tokens([change.lesson for change in changes])
        for change, lesson_tokens in zip(changes, tokens, strict=True):
            index.table.reweigh(lesson_tokens, change.old_weight, change.new_weight)

    def _rebuild(self, state: LedgerState) -> Index:
        draft_path = self.path.with_name("rebuild.draft")
        draft = Index.create(draft_path)
        if self.can_use_weights(state):
            weights = self.ledger.weights(state.generation)
            for weight, tokens in zip(
                weights.values(), self.load_tokens(list(weights)), strict=True
            ):
                draft.table.reweigh(tokens, 0, weight)
        else:
            self.fit_into(draft.table)
        return self.install(draft, draft_path, state)
