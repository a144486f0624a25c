import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from nbmilter.evaluation.measures import one_minus_roca, percent, rate, summarise
from nbmilter.evaluation.replay import ScoredSample, TeachingPlan
from nbmilter.evaluation.report import render_report
from nbmilter.records import Action, Label, Verdict


def result(label, score, verdict, name="m"):
    return ScoredSample(name, Label(label), score, score, Verdict(verdict), Action.FORWARD, name)


def draw(chance):
    return np.sort(chance.normal(0, 1, 300).round(1)), np.sort(chance.normal(2, 1, 200).round(1))


def test_one_minus_roca_is_scikit_learns_with_ties():
    ham, spam = draw(np.random.default_rng(1))

    area = roc_auc_score([0] * len(ham) + [1] * len(spam), np.concatenate((ham, spam)))

    assert one_minus_roca(ham, spam).percent == pytest.approx(100 * (1 - area))


def test_its_interval_holds_the_true_value_about_95_times_in_100():
    chance = np.random.default_rng(1)
    estimates = [one_minus_roca(*draw(chance)) for _ in range(400)]
    truth = np.mean([it.percent for it in estimates])

    assert 365 <= sum(it.low <= truth <= it.high for it in estimates) <= 392


def test_a_perfect_ranking_still_has_an_upper_bound():
    estimate = one_minus_roca(np.zeros(20), np.ones(30))

    assert estimate.percent == estimate.low == 0 < estimate.high


@pytest.mark.parametrize("count", [0, 3, 50])
def test_rates_have_wilsons_interval(count):
    expected = binomtest(count, 50).proportion_ci(method="wilson")

    found = rate(count, 50)

    assert (found.low / 100, found.high / 100) == pytest.approx(tuple(expected), abs=1e-6)


def test_unsure_and_untrained_spam_is_missed_and_the_warm_up_is_left_out():
    results = [
        result("ham", 20, "spam", "warming up"),
        result("spam", 1, "untrained"),
        result("spam", 4, "unsure"),
        result("spam", 11, "spam"),
        result("ham", 6, "spam", "mild"),
        result("ham", 12, "spam", "worst"),
        result("ham", -3, "ham"),
    ]

    summary = summarise(results, TeachingPlan(), warm_up=1)

    assert (summary.spam_missed.count, summary.spam_unsure.count, summary.untrained) == (2, 1, 1)
    assert (summary.ham_flagged.count, summary.ham_flagged.of, summary.ham_held.count) == (2, 3, 1)
    assert [it.name for it in summary.worst_ham] == ["worst", "mild"]


@pytest.mark.parametrize("warm_up", [0, 5])
def test_the_report_survives_one_class_and_keeps_mail_as_text(warm_up):
    results = [result("ham", 9, "spam", "<script>x</script>")]

    page = render_report("<b>", results, summarise(results, TeachingPlan(), warm_up), tag_at=5)

    assert page.count("<svg") == 3
    assert "<script" not in page
    assert "on &lt;b&gt;" in page


def test_small_percentages_keep_their_figures():
    assert list(map(percent, [0, 0.000234, 0.05, 98.924])) == ["0%", "0.00023%", "0.050%", "98.92%"]
