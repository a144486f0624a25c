from collections import Counter

import pytest

from nbmilter.config.loading import settings_from
from nbmilter.config.settings import Settings
from nbmilter.config.values import DAY
from nbmilter.evaluation.corpus import Sample
from nbmilter.evaluation.life import NO_RESCUES, live
from nbmilter.evaluation.people import Habits, Handling, People
from nbmilter.evaluation.replay import ScoredSample, TeachingPlan, Then
from nbmilter.evaluation.scratch import scratch_site
from nbmilter.records import Action, Label, Verdict
from tests.samples import UNSEEN, ham, message, spam

DILIGENT = Habits(1, junk_missed_spam=1, rescue_flagged_ham=1, read_passed_ham=1)


class Diary:
    """Flags the messages that are named in capitals, and notes each evening's lessons."""

    def __init__(self):
        self.evenings = []
        self.times = []

    def load(self, lessons):
        self.opening = [sample.name for sample, _ in lessons]

    def judge_for(self, sample, recipient):
        verdict = Verdict.SPAM if sample.name.isupper() else Verdict.HAM
        return ScoredSample(sample.name, sample.label, 0, 0, verdict, Action.FORWARD)

    def teach_evening(self, lessons, now):
        self.evenings.append({(it.sample.name, it.label, it.reason) for it in lessons})
        self.times.append(now)


def play(names, habits, day=4):
    samples = [
        Sample(name, Label.SPAM if name in "sS" else Label.HAM, message(author=f"{n}@a.example"))
        for n, name in enumerate(names)
    ]
    diary = Diary()
    list(live(samples, TeachingPlan(1, then=Then.PEOPLE, day=day), diary, Settings(), habits))
    return diary


def test_corrections_teach_that_evening_and_the_rest_after_three_days():
    diary = play("o" + "SsHh" + "x" * 13, DILIGENT)

    assert diary.opening == ["o"]
    assert diary.evenings == [
        {("s", "spam", "corrected"), ("H", "ham", "corrected")},
        set(),
        set(),
        {("h", "ham", "agreed"), ("S", "spam", "left")},
    ]
    assert diary.times[3] - diary.times[0] == 3 * DAY


def test_without_rescues_flagged_ham_is_let_stand():
    diary = play("o" + "Hx" * 200, NO_RESCUES, day=40)

    taught = {it[1:] for evening in diary.evenings for it in evening if it[0] == "H"}
    assert taught == {("spam", "left")}


def test_a_mailbox_that_nobody_reads_teaches_nothing():
    assert not any(play("o" + "Sh" * 20, Habits(1, read_passed_ham=0)).evenings)


@pytest.mark.parametrize(
    ("label", "flagged", "shares"),
    [
        (Label.SPAM, False, {Handling.JUNK: 0.5, Handling.READ: 0.025, Handling.IGNORE: 0.475}),
        (Label.SPAM, True, {Handling.IGNORE: 1}),
        (Label.HAM, True, {Handling.RESCUE: 0.7, Handling.IGNORE: 0.3}),
        (Label.HAM, False, {Handling.READ: 0.6, Handling.IGNORE: 0.4}),
    ],
)
def test_people_act_on_their_share_of_the_mail(label, flagged, shares):
    people = People(Habits(), 1, "example.org")

    done = Counter(people.handle(label, flagged=flagged) for _ in range(20_000))

    assert {it: count / 20_000 for it, count in done.items()} == pytest.approx(shares, abs=0.008)


def test_the_from_address_chooses_one_of_twenty_people():
    recipient_of = People(Habits(), 1, "example.org").recipient_of

    assert len({recipient_of(message(author=f"{n}@a.example")) for n in range(500)}) == 20
    assert recipient_of(message(author="A <B@c.example>")) == recipient_of(
        message(author="b@c.example")
    )


def test_the_real_filter_follows_a_persons_correction_from_the_next_day():
    opening = [
        Sample(f"{label}{n}", label, write(n))
        for n in range(100)
        for label, write in ((Label.SPAM, spam), (Label.HAM, ham))
    ]
    missed = [
        Sample(f"missed{n}", Label.SPAM, ham(UNSEEN).replace(b"office.example", b"%d.example" % n))
        for n in range(3)
    ]
    settings = settings_from({"policy": {"tag_at": 90}})  # The model alone flags nothing.
    plan = TeachingPlan(len(opening), then=Then.PEOPLE, day=2)

    with scratch_site(settings) as site:
        results = list(live(opening + missed, plan, site, settings, DILIGENT))

    assert [it.reason for it in results] == ["", "", "reported"]
