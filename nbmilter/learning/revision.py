"""One step of teaching: votes change, labels follow, and the ledger and the index move together."""

from collections.abc import Iterator
from contextlib import contextmanager

from nbmilter.bayes.index import Index
from nbmilter.bayes.table import Table, Tokens
from nbmilter.learning.indexer import Indexer, reweigh, signed
from nbmilter.learning.voting import tally
from nbmilter.records import Label
from nbmilter.store.ledger.edit import LedgerEdit, Lesson, edit_ledger


class Revision:
    """A transaction on the ledger, with the matching changes to this host's index."""

    def __init__(self, indexer: Indexer, edit: LedgerEdit, index: Index | None) -> None:
        self.edit = edit
        self.weighing = True
        """If unset, labels change but weights stay as they are until the refit that is then due."""
        self._indexer = indexer
        self._table = index.table if index else None
        self._applied: list[tuple[Table, Tokens, int, int]] = []

    def settle(self, lesson: Lesson) -> None:
        """Store a lesson whose votes have changed."""
        label = tally(lesson)
        if label is lesson.label:
            self.edit.save(lesson, label, lesson.weight)
        elif self.weighing and self._table:
            self.edit.save(lesson, label, self._weigh(self._table, lesson, label))
        else:
            self.edit.state.unweighed = True
            self.edit.save(lesson, label, lesson.weight)

    def roll_back(self) -> None:
        for table, tokens, old, new in reversed(self._applied):
            reweigh(table, tokens, new, old)

    def _weigh(self, table: Table, lesson: Lesson, label: Label | None) -> int:
        if label is None and not lesson.weight:
            return 0
        tokens = self._indexer.tokens_of(self.edit.packed_extract(lesson))
        # Subtracting first makes a relabel equal to the new lesson alone.
        self._apply(table, tokens, lesson.weight, 0)
        if label is None:
            return 0
        lesson_counts = self.edit.state.lesson_counts(weighed=True, without=lesson.label)
        weight = signed(label, self._indexer.model.weigh(table, tokens, label, lesson_counts))
        self._apply(table, tokens, 0, weight)
        return weight

    def _apply(self, table: Table, tokens: Tokens, old: int, new: int) -> None:
        if old != new:
            reweigh(table, tokens, old, new)
            self._applied.append((table, tokens, old, new))


@contextmanager
def revise(indexer: Indexer) -> Iterator[Revision]:
    """Under other settings than the weights were computed with, lessons are stored unweighed."""
    with indexer.lock():
        # A long catch-up or a rebuild must not happen inside the write transaction.
        with indexer.ledger.snapshot():
            if indexer.can_use_weights(state := indexer.ledger.state()):
                indexer.bring_to(state)
        index = revision = None
        try:
            with edit_ledger(indexer.ledger) as edit:
                if indexer.can_use_weights(edit.state):
                    edit.state.fingerprint = indexer.model.fingerprint
                    index = indexer.bring_to(edit.state)
                    start = indexer.bookmark_for(edit.state)
                    # Each lesson is weighed against those before it, so the table runs ahead of
                    # the commit. If we die in between, the flag has it rebuilt.
                    index.mark_dirty()
                revision = Revision(indexer, edit, index)
                yield revision
        except Exception:
            if index and revision:
                revision.roll_back()
                index.settle(start)
            raise
        if index:
            index.settle(indexer.bookmark_for(edit.state))
