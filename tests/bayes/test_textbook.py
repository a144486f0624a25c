import csv
import doctest
from pathlib import Path

import numpy as np
import pytest
from sklearn import naive_bayes

from nbmilter.bayes.textbook import BernoulliNB, CategoricalNB, MultinomialNB

CLASSES = ["a", "b", "c"]


def as_counts(row):
    return dict(enumerate(row.tolist()))


MODELS = [
    (MultinomialNB, naive_bayes.MultinomialNB, as_counts),
    (BernoulliNB, naive_bayes.BernoulliNB, as_counts),
    (CategoricalNB, naive_bayes.CategoricalNB, np.ndarray.tolist),
]


@pytest.fixture
def data():
    chance = np.random.default_rng(1)
    return chance.integers(0, 4, (120, 9)), chance.choice(CLASSES, 120, p=[0.6, 0.3, 0.1]).tolist()


@pytest.mark.parametrize("alpha", [1.0, 0.3])
@pytest.mark.parametrize(("ours", "theirs", "example"), MODELS)
def test_posteriors_are_scikit_learns_also_after_unlearning(ours, theirs, example, alpha, data):
    rows, labels = data
    model = ours(alpha)
    for row, label in zip(rows, labels, strict=True):
        model.learn(example(row), label)
    for row, label in zip(rows[100:], labels[100:], strict=True):
        model.unlearn(example(row), label)

    posteriors = [[model.posterior(example(row))[it] for it in CLASSES] for row in rows[100:]]

    expected = theirs(alpha=alpha).fit(rows[:100], labels[:100]).predict_proba(rows[100:])
    np.testing.assert_allclose(posteriors, expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("kind", [MultinomialNB, BernoulliNB, CategoricalNB])
def test_unlearning_removes_a_class_and_its_words(kind):
    model = kind()
    model.learn(["cheap", "pills"], "spam")
    model.learn(["cheap", "lunch"], "ham")
    before = model.posterior(["cheap", "pills"])

    model.learn(["new", "words"], "other")
    model.unlearn(["new", "words"], "other")

    assert model.posterior(["cheap", "pills"]) == before
    assert model.predict(["cheap", "pills"]) == "spam"


@pytest.mark.parametrize(
    ("example", "label"), [(["pills"], "ham"), (["lunch"], "spam"), (["cheap"], "spam")]
)
def test_unlearning_what_was_never_learned_is_refused(example, label):
    model = MultinomialNB()
    model.learn(["cheap", "pills"], "spam")

    with pytest.raises(ValueError, match="not"):
        model.unlearn(example, label)

    assert model.posterior(["pills"]) == {"spam": 1.0}


def test_misuse_is_named():
    model = MultinomialNB(alpha=0)
    with pytest.raises(ValueError, match="nothing has been learned"):
        model.posterior(["x"])
    with pytest.raises(TypeError, match="split the string"):
        model.learn("cheap pills", "spam")
    with pytest.raises(ValueError, match="negative"):
        model.learn({"x": -1}, "spam")
    model.learn(["x"], "spam")
    model.learn(["y"], "ham")
    with pytest.raises(ValueError, match="alpha above 0"):
        model.posterior(["x", "y"])


def test_the_buying_table_gives_its_worked_answer(shared_data):
    with (shared_data / "buy-table.tsv").open() as file:
        _, *rows = csv.reader(file, delimiter="\t")
    model = CategoricalNB(alpha=0)
    for *row, bought in rows:
        model.learn(row, bought)

    assert round(model.posterior(["Holiday", "Yes", "Yes"])["Yes"], 4) == 0.9654


def test_the_documented_examples_run_as_shown():
    page = Path(__file__).parents[2] / "docs/python-api.md"
    examples = doctest.DocTestParser().get_doctest(
        page.read_text().replace("```", ""), {}, page.name, None, 0
    )

    failed, attempted = doctest.DocTestRunner().run(examples)

    assert attempted > 0
    assert failed == 0
