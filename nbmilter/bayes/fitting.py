"""Weigh every lesson afresh, with spam and ham evenly mixed.

Which class was taught first then makes no difference. The order within a class still does.
"""

from collections.abc import Callable, Iterable, Sequence

from nbmilter.bayes.calibration import REFIT_CHANGE
from nbmilter.bayes.model import Model
from nbmilter.bayes.table import Table, Tokens
from nbmilter.records import Label, LessonCounts


def refit_is_due(lesson_counts: LessonCounts) -> bool:
    """Tell whether either class has grown or shrunk by a quarter since the last refit."""
    classes = (
        (lesson_counts.spam, lesson_counts.fitted_spam),
        (lesson_counts.ham, lesson_counts.fitted_ham),
    )
    return any(abs(now - then) > REFIT_CHANGE * then for now, then in classes)


def fit(
    model: Model,
    table: Table,
    spam: Sequence[int],
    ham: Sequence[int],
    load: Callable[[Sequence[int]], Iterable[Tokens]],
) -> dict[int, int]:
    """Fill an empty table from lesson ids, oldest first, and return the non-zero weights by id.

    `load` streams the tokens of the ids that it is given, in that order.
    """
    lessons = interleave(spam, ham)
    weights = {}
    spams = hams = 0
    for (lesson, label), tokens in zip(
        lessons, load([lesson for lesson, _ in lessons]), strict=True
    ):
        # Counting only the lessons so far lets the first ones take a young model's large steps.
        if weight := model.weigh(table, tokens, label, LessonCounts(spams, hams, spams, hams)):
            table.add(tokens, label, weight)
            weights[lesson] = weight
        if label is Label.SPAM:
            spams += 1
        else:
            hams += 1
    return weights


def interleave(spam: Sequence[int], ham: Sequence[int]) -> list[tuple[int, Label]]:
    """Spread each class evenly over the whole run, keeping its own order."""
    placed = [
        ((rank + 0.5) / len(lessons), label, lesson)
        for label, lessons in ((Label.SPAM, spam), (Label.HAM, ham))
        for rank, lesson in enumerate(lessons)
    ]
    return [(lesson, label) for _, label, lesson in sorted(placed)]
