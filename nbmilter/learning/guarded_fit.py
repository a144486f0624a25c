"""Weigh every lesson afresh, with people's lessons under the guard.

The result depends only on the standing votes and their order, so taking a vote back is exact.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

from nbmilter.bayes.fitting import interleave
from nbmilter.bayes.model import Model
from nbmilter.bayes.table import Table, Tokens
from nbmilter.learning.guard import Guard, Weighing
from nbmilter.learning.voting import Side
from nbmilter.learning.witnesses import FittedWitnesses
from nbmilter.records import Label, LessonCounts

SidesByLesson = Mapping[int, Sequence[Side]]
TokenLoader = Callable[[Sequence[int]], Iterable[Tokens]]


def guarded_fit(
    model: Model, table: Table, lessons: SidesByLesson, load: TokenLoader
) -> dict[int, Weighing]:
    """Fill an empty table from lessons in the order of teaching.

    A run of wrong lessons shifts how all the others are mixed, and its first ones meet a model
    that is too young to object. So if there is one, the fit is done again without it, and it is
    then tried against the finished model.
    """
    first = _FitPass(model, table, load)
    first.run(lessons, doubted=set())
    if not first.doubted:
        return first.weighings
    table.clear()
    second = _FitPass(model, table, load)
    second.run(lessons, first.doubted)
    return second.weighings


class _FitPass:
    def __init__(self, model: Model, table: Table, load: TokenLoader) -> None:
        self.weighings: dict[int, Weighing] = {}
        self.doubted: set[int] = set()
        self._witnesses = FittedWitnesses()
        self._guard = Guard(model, table, self._witnesses)
        self._table = table
        self._load = load
        self._counts: Counter[Label | None] = Counter()

    def run(self, lessons: SidesByLesson, doubted: set[int]) -> None:
        # A person's relabel comes last too, since the lesson that it overturns may be among the
        # first, with nothing before it to be tried against.
        last = {
            id: sides
            for id, sides in lessons.items()
            if id in doubted or (len(sides) > 1 and sides[0].people)
        }
        mixed = {id: sides[1:] if id in last else sides for id, sides in lessons.items()}
        spam, ham = (
            [id for id, sides in mixed.items() if sides and sides[0].label is label]
            for label in (Label.SPAM, Label.HAM)
        )
        self._add([id for id, _ in interleave(spam, ham)], mixed, set())
        if not doubted:
            self._screen(last)
        self._add(list(last), last, doubted)

    def _screen(self, relabels: SidesByLesson) -> None:
        """Try each before any is added, or the first wrong ones would make the rest look right."""
        for id, tokens in zip(relabels, self._load(list(relabels)), strict=True):
            before = self.weighings[id]
            self._table.reweigh(tokens, before.weight, 0)
            self._guard.weigh(id, tokens, relabels[id], self._lesson_counts(), before)
            self._table.reweigh(tokens, 0, before.weight)
            self.doubted.update(self._guard.doubted_lessons_of(relabels[id][0]))

    def _lesson_counts(self) -> LessonCounts:
        spam, ham = self._counts[Label.SPAM], self._counts[Label.HAM]
        return LessonCounts(spam, ham, spam, ham)

    def _add(self, ids: Sequence[int], lessons: SidesByLesson, doubted: set[int]) -> None:
        for id, tokens in zip(ids, self._load(ids), strict=True):
            sides = lessons[id]
            if before := self.weighings.get(id):
                self._witnesses.discard(id)
                self._table.reweigh(tokens, before.weight, 0)
                self._counts[before.label_in_model] -= 1
            so_far = self._lesson_counts()
            weighing = self._guard.weigh(id, tokens, sides, so_far, before, doubted=id in doubted)
            self.weighings[id] = weighing
            self._table.reweigh(tokens, 0, weighing.weight)
            self._counts[weighing.label_in_model] += 1
            if weighing.check:
                self.doubted.update(self._guard.doubted_lessons_of(sides[0]))
            if not (before or (weighing.check and weighing.check.is_cut)):
                self._witnesses.add(id, sides[0], tokens)
