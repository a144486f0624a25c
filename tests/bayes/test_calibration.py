import pytest

from nbmilter.bayes import calibration
from nbmilter.bayes.calibration import lessons_lacking, probability_at, score_of, spam_line
from nbmilter.bayes.constants import FITTED
from nbmilter.bayes.table import FULL_WEIGHT
from nbmilter.records import LessonCounts


def line(spam, ham, ham_weight, recent=0.0):
    counts = LessonCounts(spam, ham, spam, ham, round(recent * FULL_WEIGHT))
    return spam_line(counts, ham_weight * FULL_WEIGHT, FITTED)


def test_the_line_falls_only_for_plentiful_ham_that_seldom_surprises():
    usual = line(5000, 5000, ham_weight=150)

    assert usual == pytest.approx(FITTED.usual_line)
    assert line(80, 15_000, ham_weight=20) < -2
    assert line(80, 15_000, ham_weight=400) > 1


def test_the_line_rises_for_a_little_ham_that_is_all_alike():
    assert line(800, 170, ham_weight=11) > line(800, 170, ham_weight=40) + 2


def test_the_line_rises_while_the_latest_ham_lessons_are_mistakes():
    assert line(2000, 1300, 70, recent=0.5) > line(2000, 1300, 70, recent=0.02) + 0.5


def test_wrong_labels_that_swell_the_ham_weight_cannot_drive_the_line_up():
    assert line(5000, 5000, ham_weight=3000) == pytest.approx(line(5000, 5000, ham_weight=150))


def test_only_a_long_run_of_spam_without_ham_raises_the_line():
    before, short, long = (
        spam_line(LessonCounts(spam, 2500, 7500, 2500), 70 * FULL_WEIGHT, FITTED)
        for spam in (7500, 7560, 9000)
    )

    assert short == pytest.approx(before, abs=0.15)
    assert long > before + 1


@pytest.mark.parametrize("spam", [0, 5, 10**5])
@pytest.mark.parametrize("ham", [0, 50, 10**5])
@pytest.mark.parametrize("ham_weight", [0, 10, 10**5])
def test_the_line_is_bounded_and_mail_without_evidence_is_never_held(spam, ham, ham_weight):
    found = line(spam, ham, ham_weight)

    assert calibration.LOWEST_LINE <= found <= calibration.HIGHEST_LINE
    assert score_of(found, found) == 5
    assert score_of(1.9, found) < 10 < score_of(8.1, found)


def test_the_same_score_is_less_likely_spam_where_spam_is_rare():
    rare, even = (probability_at(0, LessonCounts(spam, 10_000), FITTED) for spam in (50, 10_000))

    assert 0.3 < rare < 0.8 < even


@pytest.mark.parametrize(
    ("spam", "ham", "missing"),
    [
        (50, 50, None),
        (5, 500, None),
        (4, 5000, "1 more spam"),
        (5, 499, "45 more spam, or 1 more ham"),
        (5000, 49, "1 more ham"),
        (0, 0, "50 more spam and 50 more ham"),
    ],
)
def test_plenty_of_ham_makes_a_few_spams_enough(spam, ham, missing):
    assert lessons_lacking(LessonCounts(spam, ham)) == missing


def test_the_constants_stay_few():
    assert len(FITTED.__struct_fields__) <= 25
