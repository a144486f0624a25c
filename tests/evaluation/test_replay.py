import pytest

from nbmilter.evaluation.corpus import Sample
from nbmilter.evaluation.replay import LoadOrder, ScoredSample, TeachingPlan, Then, replay
from nbmilter.records import Action, Label, Verdict


class Diary:
    """Takes capital letters for spam, and notes what is done to it."""

    def __init__(self):
        self.events = []
        self.wrong_labels = 0

    def judge(self, sample):
        self.events.append("?" + sample.name)
        verdict = Verdict.SPAM if sample.name.isupper() else Verdict.HAM
        return ScoredSample(sample.name, sample.label, 0, 0, verdict, Action.FORWARD)

    def teach(self, sample, label):
        self.events.append("+" + sample.name)
        self.wrong_labels += label is not sample.label

    def load(self, lessons):
        self.events.append("".join(sample.name for sample, _ in lessons))


def play(names, teaching):
    samples = [Sample(name, Label.SPAM if name in "sS" else Label.HAM, b"") for name in names]
    diary = Diary()
    list(replay(samples, teaching, diary))
    return diary


@pytest.mark.parametrize(
    ("teaching", "events"),
    [
        (TeachingPlan(), "?S +S ?h +h ?s +s ?H +H"),
        (TeachingPlan(then=Then.MISTAKES), "?S ?h ?s +s ?H +H"),
        (TeachingPlan(then=Then.SPAM), "?S +S ?h ?s +s ?H"),
        (TeachingPlan(then=Then.MISSED_SPAM), "?S ?h ?s +s ?H"),
        (TeachingPlan(ham_every=2), "?S +S ?h ?s +s ?H +H"),
        (TeachingPlan(spam_every=2), "?S ?h +h ?s +s ?H +H"),
        (TeachingPlan(3, then=Then.NOTHING), "Shs ?H"),
        (TeachingPlan(3, LoadOrder.SPAM_FIRST, Then.NOTHING), "Ss h ?H"),
        (TeachingPlan(3, LoadOrder.HAM_FIRST), "h Ss ?H +H"),
    ],
)
def test_each_way_of_teaching_scores_before_it_teaches(teaching, events):
    assert " ".join(play("ShsH", teaching).events).strip() == events


def test_the_given_share_of_labels_is_wrong():
    assert 150 < play("Sh" * 1000, TeachingPlan(wrong_labels=10)).wrong_labels < 250
