"""Weighing every lesson again, as a new generation.

The long part reads a snapshot and holds no lock that mail or teaching needs. Only the switch,
which adds the lessons that came meanwhile, takes the ledger's lock.
"""

import secrets
from collections import Counter

from nbmilter.bayes.index import Index
from nbmilter.bayes.tokens import TOKENIZER_VERSION
from nbmilter.errors import StoreError
from nbmilter.learning.guard import Guard, Weighing
from nbmilter.learning.indexer import Indexer
from nbmilter.learning.voting import sides_of
from nbmilter.records import Label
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
        self._weighings: dict[int, Weighing] = {}

    def run(self, tombstones_before: float) -> None:
        draft_path = self._indexer.path.with_name("refit.draft")
        self._indexer.verify()  # Also frees the old index's pages, to make room for the new.
        self._draft = Index.create(draft_path)
        try:
            fitted = self._fit()
            for _ in range(_MOST_ROUNDS):
                with self._ledger.snapshot():
                    late = self._add_late_lessons(self._ledger.state())
                self._save(late)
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
            self._weighings = self._indexer.fit_into(self._draft.table)
        self._save({id: it for id, it in self._weighings.items() if it.weight or it.check})
        self._fitted_counts = Counter(it.label_in_model for it in self._weighings.values())
        return state

    def _save(self, weighings: dict[int, Weighing]) -> None:
        generation = self._generation
        self._ledger.save_weights(generation, {id: it.weight for id, it in weighings.items()})
        self._ledger.checks.save(generation, {id: it.check for id, it in weighings.items()})

    def _add_late_lessons(self, state: LedgerState) -> dict[int, Weighing]:
        """Bring the draft up to `state`, and return the weighings that this changed."""
        changes = self._ledger.changes_after(self._position)
        self._position = state.position
        ids = list(dict.fromkeys(change.lesson for change in changes))
        lessons = {it.id: it for it in self._queries.by_id(ids)}
        table, lesson_counts = self._draft.table, state.lesson_counts()
        witnesses = self._indexer.witnesses()
        witnesses.disputed.update(ids)
        guard = Guard(self._model, table, witnesses)
        late = {}
        for id, packed in zip(ids, self._ledger.packed_extracts(ids), strict=True):
            tokens, lesson = self._indexer.tokens_of(packed), lessons[id]
            before, after = self._weighings.get(id, Weighing()), Weighing()
            table.reweigh(tokens, before.weight, 0)
            if lesson.label:
                sides = sides_of(lesson, lesson.label)
                was_refused = lesson.check is not None and not lesson.check.percent
                after = guard.weigh(id, tokens, sides, lesson_counts, before, doubted=was_refused)
            table.reweigh(tokens, 0, after.weight)
            late[id] = self._weighings[id] = after
        return late

    def _is_all_staged(self) -> bool:
        weights = sum(bool(it.weight) for it in self._weighings.values())
        checks = sum(bool(it.check) for it in self._weighings.values())
        ledger, generation = self._ledger, self._generation
        return (weights, checks) == (
            ledger.count_weights(generation),
            ledger.checks.count(generation),
        )

    def _switch(self, fitted: LedgerState) -> LedgerState:
        with self._ledger.transaction():
            state = self._ledger.state(lock=True)
            # A database restart frees the refit lock while we still work.
            if state.generation != fitted.generation or not self._is_all_staged():
                raise StoreError("another host refitted at the same time; this refit is dropped")
            self._save(self._add_late_lessons(state))
            state.generation = self._generation
            state.fitted_spam = self._fitted_counts[Label.SPAM]
            state.fitted_ham = self._fitted_counts[Label.HAM]
            state.uncounted_spam = state.uncounted_ham = 0
            for weighing in self._weighings.values():
                if weighing.check:
                    state.count_refusal(weighing.label, weighing.label_in_model)
            state.weighed_spam, state.weighed_ham = state.counts_in_model()
            state.recent_ham_weight = self._ledger.recent_ham_weight(self._generation)
            state.unweighed = state.refits_asked != fitted.refits_asked
            state.tokenizer, state.fingerprint = TOKENIZER_VERSION, self._model.fingerprint
            self._ledger.save_state(state)
            return state
