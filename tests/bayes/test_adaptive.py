import math

import pytest

from nbmilter.bayes.model import make_model
from nbmilter.bayes.table import FULL_WEIGHT
from nbmilter.mail.extract import extract_message, extract_text
from nbmilter.records import Label, LessonCounts
from tests import samples
from tests.bayes.teaching import Pupil, empty_table

UNSEEN = range(samples.UNSEEN, samples.UNSEEN + 50)


def taught(spam=samples.LESSONS_A_CLASS, ham=samples.LESSONS_A_CLASS):
    return Pupil(list(map(samples.spam, range(spam))), list(map(samples.ham, range(ham))))


@pytest.fixture(scope="module")
def pupil():
    return taught()


def test_unseen_mail_falls_on_its_side_of_the_line(pupil):
    assert max(pupil.score(samples.ham(number)) for number in UNSEEN) < 2.5
    assert min(pupil.score(samples.spam(number)) for number in UNSEEN) >= 5
    assert pupil.assess(samples.spam(samples.UNSEEN)).probability > 0.9
    assert pupil.assess(samples.ham(samples.UNSEEN)).probability < 0.1


@pytest.mark.parametrize(("spam", "ham"), [(1200, 60), (60, 1200), (60, 60)])
def test_lopsided_or_scant_teaching_flags_no_ham_and_no_stranger(spam, ham):
    pupil = taught(spam, ham)
    stranger = samples.message(b"Tomorrow's rehearsal moves upstairs.\r\n", subject="Choir")

    assert max(pupil.score(it) for it in [stranger, *map(samples.ham, range(2000, 2050))]) < 5


def test_a_lesson_that_is_already_known_adds_nothing(pupil):
    known = pupil.tokens(samples.spam(samples.UNSEEN))

    assert len(pupil.weights) < samples.LESSONS_A_CLASS
    assert pupil.model.weigh(pupil.table, known, Label.HAM, pupil.lesson_counts) > 100


def test_it_says_what_it_lacks(pupil):
    tokens = pupil.tokens(samples.spam(0))

    assert pupil.model.lacks(LessonCounts(spam=500, ham=10)).endswith("more ham")
    assert "spam and" in pupil.model.lacks(LessonCounts())
    assert not pupil.model.assess(pupil.table, tokens, LessonCounts(spam=500, ham=10)).ready
    assert pupil.model.lacks(pupil.lesson_counts) is None


@pytest.mark.parametrize(
    "lesson_counts", [LessonCounts(), LessonCounts(spam=100_000), LessonCounts(ham=100_000)]
)
def test_the_score_is_a_number_with_nothing_to_go_on(pupil, lesson_counts):
    said = pupil.model.assess(empty_table(), pupil.model.tokens(extract_text("")), lesson_counts)

    assert math.isfinite(said.score)
    assert said.score < 5


@pytest.mark.parametrize("lessons", [(400, 400), (60, 2400)])
def test_the_clues_add_up_to_the_score(lessons):
    pupil = taught(*lessons)
    extract = extract_message(samples.spam(samples.UNSEEN))

    clues = pupil.model.clues(pupil.table, extract, pupil.lesson_counts)

    baseline = pupil.model.assess(
        pupil.table, pupil.model.tokens(extract_text("")), pupil.lesson_counts
    )
    score = pupil.score(samples.spam(samples.UNSEEN))
    assert baseline.score + sum(clue.share for clue in clues) == pytest.approx(score)
    assert clues == sorted(clues, key=lambda clue: -abs(clue.share))
    words = [clue.text for clue in clues if clue.group == "word"]
    assert words
    assert all(word in f"{extract.subject} {extract.text}".lower() for word in words)


def test_image_only_spam_is_learned_and_its_sibling_caught():
    def picture(number):
        return (
            f"From: Deals <u{number}@pixel-post.test>\nSubject: \nX-Mailer: BlastMaster 2\n"
            "Content-Type: multipart/related; boundary=r\n\n--r\nContent-Type: text/html\n\n"
            f'<a href="http://s{number}.pillpix.test/"><img src="cid:1"></a>\n--r\n'
            f"Content-Type: image/gif; name=p{number}.gif\n\nGIF89a\n--r--\n"
        ).encode()

    pupil = taught()
    assert pupil.score(picture(9)) < 5

    for number in range(3):
        pupil.teach(picture(number), Label.SPAM)

    assert pupil.score(picture(9)) >= 5


def test_hidden_good_words_do_not_rescue_spam(pupil):
    spam = extract_message(samples.spam(samples.UNSEEN))
    padding = " ".join(extract_message(samples.ham(number)).text for number in range(9))

    def page(hidden):
        head = f"From: {spam.sender}\nSubject: {spam.subject}\nContent-Type: text/html\n\n"
        return f'{head}<div style="display:none">{hidden}</div>{spam.text}'.encode()

    assert pupil.score(page(padding)) == pytest.approx(pupil.score(page("")), abs=0.5)


def test_an_untrained_score_starts_at_zero_and_rises_but_never_to_spam():
    pupil = taught(0, 0)
    scores = [pupil.score(samples.spam(0))]

    for count in range(1, 4):
        pupil.lesson_counts = LessonCounts(spam=count)
        pupil.teach(samples.spam(count - 1), Label.SPAM)
        scores.append(pupil.score(samples.spam(0)))

    assert scores[0] == 0
    assert 1 < scores[1] <= scores[-1] < 5


def weight_of_a_stranger(label, lesson_counts, spam_weight=40, ham_weight=40):
    model, table = make_model("adaptive", ["en"], []), empty_table()
    table.add(model.tokens(extract_text("lottery")), Label.SPAM, spam_weight * FULL_WEIGHT)
    table.add(model.tokens(extract_text("minutes")), Label.HAM, ham_weight * FULL_WEIGHT)
    return model.weigh(table, model.tokens(extract_text("choir rehearsal")), label, lesson_counts)


def test_spam_counts_for_less_once_it_outweighs_the_ham_but_never_for_nothing():
    lesson_counts = LessonCounts(1000, 1000, 1000, 1000)

    even, allowed, over, far_over = (
        weight_of_a_stranger(Label.SPAM, lesson_counts, weight) for weight in (40, 47, 55, 4000)
    )

    assert even == allowed > over > far_over > 0
    assert weight_of_a_stranger(Label.HAM, lesson_counts, 4000) == weight_of_a_stranger(
        Label.HAM, lesson_counts
    )


def test_a_run_of_spam_takes_small_steps_until_ham_answers():
    usual, alone, answered = (
        weight_of_a_stranger(Label.SPAM, LessonCounts(1200, 1010, *fitted))
        for fitted in ((1200, 1010), (1000, 1010), (1000, 1000))
    )

    assert 0 < alone < usual / 5
    assert answered == usual


def test_an_old_model_takes_smaller_steps_but_still_learns():
    young, old, ancient = (
        weight_of_a_stranger(Label.HAM, LessonCounts(*[lessons] * 4))
        for lessons in (100, 10**4, 10**5)
    )

    assert young > old == ancient > FULL_WEIGHT / 4


def test_a_refit_weighs_the_first_lessons_as_a_young_model_does():
    small, large = taught(60, 60), taught(1200, 1200)

    assert small.weights[0] == large.weights[0]
    assert small.weights[60] == large.weights[1200]
