"""Weighing every lesson again, as a new generation.

The long part reads a snapshot and holds no lock that mail or teaching needs. Only the switch,
which adds the lessons that came meanwhile, takes the ledger's lock.
"""

import secrets

from nbmilter.bayes.index import Index
from nbmilter.bayes.tokens import TOKENIZER_VERSION
from nbmilter.errors import StoreError
from nbmilter.learning.indexer import Indexer, reweigh, signed
from nbmilter.store.ledger.queries import LessonQueries
from nbmilter.store.ledger.state import LedgerState

_FEW_ENOUGH_TO_ADD_UNDER_LOCK = 50
_MOST_ROUNDS = 5


class Refit:
    """One refit. The caller holds the ledger's refit lock."""

    def __init__(self, indexer: Indexer, queries: LessonQueries) -> None:
        self._queries = queries
        self._indexer = indexer
        self._ledger = indexer.ledger
        self._model = indexer.model
        # Random, so that an index never passes for that of another database or a restored one.
        self._generation = secrets.randbits(62)
        self._weights: dict[int, int] = {}

    def run(self, tombstones_before: float) -> None:
        draft_path = self._indexer.path.with_name("refit.draft")
        self._indexer.verify()  # Also frees the old index's pages, to make room for the new.
        self._draft = Index.create(draft_path)
        try:
            fitted = self._fit()
            for _ in range(_MOST_ROUNDS):
                with self._ledger.snapshot():
                    late = self._add_late_lessons(self._ledger.state())
                self._ledger.save_weights(self._generation, late)
                if len(late) <= _FEW_ENOUGH_TO_ADD_UNDER_LOCK:
                    break
            with self._indexer.lock():
                state = self._switch(fitted)
                self._indexer.install(self._draft, draft_path, state)
        finally:
            draft_path.unlink(missing_ok=True)
        self._ledger.drop_history_before(state)
        self._ledger.drop_unused_lessons(tombstones_before)
        self._indexer.catch_up()

    def _fit(self) -> LedgerState:
        with self._ledger.snapshot():
            state = self._ledger.state()
            self._position = state.position
            self._weights = self._indexer.fit_into(self._draft.table)
        self._ledger.save_weights(self._generation, self._weights)
        return state

    def _add_late_lessons(self, state: LedgerState) -> dict[int, int]:
        """Bring the draft up to `state`, and return the weights that this changed."""
        changes = self._ledger.changes_after(self._position)
        self._position = state.position
        ids = list(dict.fromkeys(change.lesson for change in changes))
        labels = {it.id: it.label for it in self._queries.by_id(ids)}
        table, lesson_counts = self._draft.table, state.lesson_counts()
        late = {}
        for id, packed in zip(ids, self._ledger.packed_extracts(ids), strict=True):
            tokens = self._indexer.tokens_of(packed)
            reweigh(table, tokens, self._weights.get(id, 0), 0)
            label = labels[id]
            weight = (
                signed(label, self._model.weigh(table, tokens, label, lesson_counts))
                if label
                else 0
            )
            reweigh(table, tokens, 0, weight)
            late[id] = self._weights[id] = weight
        return late

    def _switch(self, fitted: LedgerState) -> LedgerState:
        with self._ledger.transaction():
            state = self._ledger.state(lock=True)
            staged = sum(map(bool, self._weights.values()))
            # A database restart frees the refit lock while we still work.
            if state.generation != fitted.generation or staged != self._ledger.count_weights(
                self._generation
            ):
                raise StoreError("another host refitted at the same time; this refit is dropped")
            self._ledger.save_weights(self._generation, self._add_late_lessons(state))
            state.generation = self._generation
            state.fitted_spam, state.fitted_ham = fitted.spam, fitted.ham
            state.weighed_spam, state.weighed_ham = state.spam, state.ham
            state.unweighed = state.refits_asked != fitted.refits_asked
            state.tokenizer, state.fingerprint = TOKENIZER_VERSION, self._model.fingerprint
            self._ledger.save_state(state)
            return state
