import pytest

from nbmilter.bayes.model import make_model
from nbmilter.bayes.textbook import MultinomialNB
from nbmilter.mail.extract import extract_text
from nbmilter.records import Label, LessonCounts
from tests.bayes.teaching import empty_table

LESSONS = [
    ("win cash win prize", Label.SPAM),
    ("cheap cash loan", Label.SPAM),
    ("lunch meeting today", Label.HAM),
    ("cash report meeting", Label.HAM),
    ("project report", Label.HAM),
]
CENSUS = LessonCounts(spam=2, ham=3)
MODEL = make_model("multinomial", ["en"], [])


@pytest.fixture(scope="module")
def table():
    table = empty_table()
    for text, label in LESSONS:
        table.add(MODEL.tokens(extract_text(text)), label, 1)
    return table


@pytest.mark.parametrize("text", ["win cash cash", "report meeting unheard", "cash", ""])
def test_the_filter_gives_the_textbook_posterior_and_class(table, text):
    textbook = MultinomialNB()
    for lesson, label in LESSONS:
        textbook.learn(lesson.split(), label)

    said = MODEL.assess(table, MODEL.tokens(extract_text(text)), CENSUS)

    assert said.probability == pytest.approx(textbook.posterior(text.split())[Label.SPAM], abs=1e-9)
    assert (said.score >= 5) == (textbook.predict(text.split()) is Label.SPAM)


def test_a_repeated_word_is_one_clue_with_all_its_points(table):
    (once,) = MODEL.clues(table, extract_text("win"), CENSUS)
    (twice,) = MODEL.clues(table, extract_text("win win"), CENSUS)

    assert (twice.text, twice.share) == ("win", pytest.approx(2 * once.share))


def test_it_needs_a_lesson_of_each_class():
    assert MODEL.lacks(LessonCounts(spam=9)) == "1 more ham"
    assert MODEL.lacks(CENSUS) is None
