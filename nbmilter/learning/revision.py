"""One step of teaching: votes change, labels follow, and the ledger and the index move together."""

from collections.abc import Iterator
from contextlib import contextmanager

from nbmilter.bayes.index import Index
from nbmilter.bayes.table import Table, Tokens
from nbmilter.learning.guard import Guard, Weighing
from nbmilter.learning.indexer import Indexer
from nbmilter.learning.voting import Side, sides_of, tally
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
        self._witnesses = indexer.witnesses()
        self._applied: list[tuple[Table, Tokens, int, int]] = []

    def settle(self, lesson: Lesson) -> None:
        """Store a lesson whose votes have changed."""
        label = tally(lesson)
        # What the guard cut gets a new hearing when someone else votes on it.
        if label is lesson.label and not (lesson.check and lesson.check.is_cut):
            self.edit.save(lesson, label, lesson.weight, lesson.check)
        elif self.weighing and self._table:
            self._weigh(self._table, lesson, label)
        else:
            self.edit.state.unweighed = True
            self.edit.save(lesson, label, lesson.weight, None)

    def roll_back(self) -> None:
        for table, tokens, old, new in reversed(self._applied):
            table.reweigh(tokens, new, old)

    def _weigh(self, table: Table, lesson: Lesson, label: Label | None) -> None:
        if label is None:
            if lesson.weight:
                self._apply(table, self._tokens_of(lesson), lesson.weight, 0)
            self.edit.save(lesson, None, 0, None)
            return
        guard = Guard(self._indexer.model, table, self._witnesses)
        sides = sides_of(lesson, label)
        self._reweigh(table, guard, lesson, sides)
        if lesson.check and lesson.check.harmful:
            # The first lessons of a run of wrong ones got the benefit of the doubt.
            for earlier in self.edit.by_id(guard.doubted_lessons_of(sides[0])):
                if earlier.label and earlier.check and earlier.check.percent:
                    its_sides = sides_of(earlier, earlier.label)
                    if its_sides[0].people <= sides[0].people:
                        self._reweigh(table, guard, earlier, its_sides, doubted=True)

    def _reweigh(
        self,
        table: Table,
        guard: Guard,
        lesson: Lesson,
        sides: list[Side],
        *,
        doubted: bool = False,
    ) -> None:
        tokens = self._tokens_of(lesson)
        before = Weighing(lesson.label, lesson.weight, lesson.check)
        # Subtracting first makes a relabel equal to the new lesson alone.
        self._apply(table, tokens, before.weight, 0)
        lesson_counts = self.edit.state.lesson_counts(weighed=True, without=before.label_in_model)
        self._witnesses.disputed.add(lesson.id)
        after = guard.weigh(lesson.id, tokens, sides, lesson_counts, before, doubted=doubted)
        self._apply(table, tokens, 0, after.weight)
        self.edit.save(lesson, after.label, after.weight, after.check)

    def _tokens_of(self, lesson: Lesson) -> Tokens:
        return self._indexer.tokens_of(self.edit.packed_extract(lesson))

    def _apply(self, table: Table, tokens: Tokens, old: int, new: int) -> None:
        if old != new:
            table.reweigh(tokens, old, new)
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
