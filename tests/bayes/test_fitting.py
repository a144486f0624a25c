import pytest

from nbmilter.bayes.fitting import interleave, refit_is_due
from nbmilter.records import Label, LessonCounts


@pytest.mark.parametrize(
    ("lesson_counts", "is_due"),
    [
        (LessonCounts(), False),
        (LessonCounts(1, 0, 0, 0), True),
        (LessonCounts(124, 76, 100, 100), False),
        (LessonCounts(126, 100, 100, 100), True),
        (LessonCounts(100, 74, 100, 100), True),
    ],
)
def test_a_refit_is_due_when_a_class_has_changed_by_a_quarter(lesson_counts, is_due):
    assert refit_is_due(lesson_counts) is is_due


def test_the_smaller_class_is_spread_over_the_larger():
    order = interleave(spam=[10, 11], ham=[0, 1, 2, 3])

    assert [lesson for lesson, _ in order] == [0, 10, 1, 2, 11, 3]
    assert all((label is Label.SPAM) == (lesson >= 10) for lesson, label in order)
