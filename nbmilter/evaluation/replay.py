"""The ways in which a site may teach its filter, played against any learner."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator
from enum import StrEnum
from itertools import islice
from typing import Protocol

from msgspec import Struct

from nbmilter.evaluation.corpus import Sample
from nbmilter.records import Action, Label, Verdict

LabelledSample = tuple[Sample, Label]


class Then(StrEnum):
    """Which messages are taught after they have been scored."""

    ALL = "all"
    NOTHING = "nothing"
    MISTAKES = "mistakes"
    SPAM = "spam"
    MISSED_SPAM = "missed-spam"
    PEOPLE = "people"  # A site's life, which `life.live` plays.


class LoadOrder(StrEnum):
    """The order in which the opening lessons are taught."""

    MIXED = "mixed"
    SPAM_FIRST = "spam-first"
    HAM_FIRST = "ham-first"


class TeachingPlan(Struct, frozen=True):
    """Which messages of a corpus are taught, and how."""

    first: int = 0
    """This many opening messages are taught without being scored."""
    order: LoadOrder = LoadOrder.MIXED
    then: Then = Then.ALL
    wrong_labels: float = 0.0
    """The percentage of lessons that get the wrong label."""
    spam_every: int = 1
    ham_every: int = 1
    seed: int = 1
    day: int = 500
    """The messages in one day of a site's life."""

    def describe(self) -> str:
        then = {
            Then.ALL: "every message",
            Then.NOTHING: "nothing",
            Then.PEOPLE: f"what people do with {self.day:,} messages a day",
        }.get(self.then, f"only {self.then.replace('-', ' ')}")
        opening = f"the first {self.first:,} ({self.order.replace('-', ' ')}), then "
        clauses = [opening + then if self.first else then]
        for label, every in ((Label.SPAM, self.spam_every), (Label.HAM, self.ham_every)):
            if every > 1:
                clauses.append(f"one {label} in {every}")
        if self.wrong_labels:
            clauses.append(f"{self.wrong_labels:g}% of labels wrong")
        return ", ".join(clauses)


class ScoredSample(Struct, frozen=True):
    """What a learner said of a message before it was taught."""

    name: str
    label: Label
    evidence: float
    score: float
    verdict: Verdict
    action: Action
    subject: str = ""
    reason: str = ""

    @property
    def is_mistake(self) -> bool:
        return (self.verdict is Verdict.SPAM) != (self.label is Label.SPAM)


class Learner(Protocol):
    """A filter that a corpus can be replayed against."""

    def judge(self, sample: Sample) -> ScoredSample: ...

    def teach(self, sample: Sample, label: Label) -> None:
        """Learn the message that was judged last."""

    def load(self, lessons: Iterable[LabelledSample]) -> None:
        """Learn many messages as one command would."""


def replay(
    samples: Iterable[Sample], teaching: TeachingPlan, learner: Learner
) -> Iterator[ScoredSample]:
    chance = random.Random(teaching.seed)
    offered: Counter[Label] = Counter()

    def is_picked(sample: Sample) -> bool:
        offered[sample.label] += 1
        every = teaching.spam_every if sample.label is Label.SPAM else teaching.ham_every
        return offered[sample.label] % every == 0

    def label_for(sample: Sample) -> Label:
        if chance.random() * 100 >= teaching.wrong_labels:
            return sample.label
        return Label.HAM if sample.label is Label.SPAM else Label.SPAM

    remaining = iter(samples)
    opening = ((it, label_for(it)) for it in islice(remaining, teaching.first) if is_picked(it))
    for lessons in loads(opening, teaching.order):
        learner.load(lessons)
    for sample in remaining:
        result = learner.judge(sample)
        yield result
        if _is_reported(result, teaching.then) and is_picked(sample):
            learner.teach(sample, label_for(sample))


def loads(opening: Iterable[LabelledSample], order: LoadOrder) -> list[Iterable[LabelledSample]]:
    if order is LoadOrder.MIXED:
        return [opening]
    lessons = list(opening)
    labels = (Label.SPAM, Label.HAM) if order is LoadOrder.SPAM_FIRST else (Label.HAM, Label.SPAM)
    return [[lesson for lesson in lessons if lesson[1] is label] for label in labels]


def _is_reported(result: ScoredSample, then: Then) -> bool:
    is_spam = result.label is Label.SPAM
    return {
        Then.ALL: True,
        Then.NOTHING: False,
        Then.MISTAKES: result.is_mistake,
        Then.SPAM: is_spam,
        Then.MISSED_SPAM: is_spam and result.is_mistake,
    }[then]
