"""The ways of teaching that constants are judged by, and what a replay of one leaves behind."""

from typing import NamedTuple

import numpy as np

from nbmilter.bayes.calibration import spam_line
from nbmilter.config.settings import Settings
from nbmilter.evaluation.life import USUAL_HABITS, live
from nbmilter.evaluation.measures import default_warm_up, summarise, untrained_stretch
from nbmilter.evaluation.replay import TeachingPlan, Then, replay
from nbmilter.records import Label
from tests.benchmarks.accuracy import only_first
from tests.benchmarks.tuning.memory_site import MemorySite

# What the line rests on is noted once in this many messages.
_STRETCH = 100
# A message this close to the line counts partly on both sides, so that no fit rests on one message.
_BLUR = 0.15


class Trial(NamedTuple):
    corpus: str
    teaching: TeachingPlan
    targets: tuple[float, float]  # Percent of ham flagged, and of spam missed.
    messages: int | None = None
    spam_kept: int = 1  # One spam in this many arrives at all, as on a quiet site.
    importance: float = 1

    def __str__(self):
        quiet = f", with a {self.spam_kept}th of the spam" if self.spam_kept > 1 else ""
        return f"{self.corpus}, {self.teaching.describe()}{quiet}"

    def loss(self, ham_flagged, spam_missed):
        return self.importance * (ham_flagged / self.targets[0] + spam_missed / self.targets[1])


def people(first, day):
    return TeachingPlan(first, then=Then.PEOPLE, day=day)


LIVES = (
    Trial("lists", people(8000, 400), (0.05, 10), importance=3),
    Trial("trec07p", people(3000, 500), (0.05, 0.5), 33_000, importance=3),
    Trial("trec06c", people(3000, 500), (0.03, 0.3), 23_000, importance=3),
    Trial("spamassassin", people(1000, 100), (0.1, 5), importance=3),
)
TRIALS = (
    *LIVES,
    Trial("lists", only_first(8000), (0.05, 20)),
    Trial("lists", TeachingPlan(1000), (0.1, 20), 7000),
    Trial("lists", TeachingPlan(3000, then=Then.MISTAKES), (0.1, 20)),
    Trial("trec07p", TeachingPlan(), (0.05, 0.4)),
    Trial("trec07p", only_first(1000), (0.1, 20)),
    Trial("trec07p", only_first(3000), (0.1, 10)),
    Trial("trec07p", TeachingPlan(1000, then=Then.MISTAKES), (0.1, 1)),
    Trial("trec07p", TeachingPlan(3000, then=Then.SPAM), (0.1, 5)),
    Trial("trec07p", TeachingPlan(3000, then=Then.MISSED_SPAM), (0.2, 5)),
    Trial("trec07p", TeachingPlan(wrong_labels=2), (0.1, 1.5), 15_000),
    Trial("trec07p", TeachingPlan(ham_every=20), (0.1, 8), 25_000),
    Trial("trec07p", TeachingPlan(spam_every=20), (0.1, 2)),
    Trial("trec07p", TeachingPlan(500), (0.1, 20), 23_000, spam_kept=100),
    Trial("trec06c", only_first(1000), (0.2, 20), 23_000),
    Trial("trec06c", TeachingPlan(3000, then=Then.MISTAKES), (0.1, 1), 23_000),
    Trial("trec06c", TeachingPlan(spam_every=20), (0.1, 2), 23_000),
    Trial("trec06c", people(500, 100), (0.1, 20), 12_000, spam_kept=100),
    Trial("spamassassin", TeachingPlan(), (0.1, 6)),
    Trial("spamassassin", only_first(300), (0.2, 20)),
    Trial("spamassassin", TeachingPlan(1000, then=Then.MISTAKES), (0.25, 4)),
    Trial("spamassassin", TeachingPlan(1000, then=Then.MISSED_SPAM), (0.4, 6)),
    Trial("spamassassin", TeachingPlan(500), (0.1, 20), spam_kept=20),
)


class Recording:
    """One replay: its summary, and enough of it to try other lines without replaying."""

    def __init__(self, trial, corpus, constants, habits=USUAL_HABITS):
        arriving = [
            it
            for n, it in enumerate(corpus[: trial.messages])
            if it[0] == Label.HAM or n % trial.spam_kept == 0
        ]
        site, plan = MemorySite(arriving, constants), trial.teaching
        if plan.then is Then.PEOPLE:
            scored = live(site.samples, plan, site, Settings(), habits)
        else:
            scored = replay(site.samples, plan, site)
        results, self._states = [], []
        for result in scored:
            if len(results) % _STRETCH == 0:
                self._states.append((site.counts, site.table.weight(Label.HAM)))
            results.append(result)
        warm_up = max(default_warm_up(plan, len(arriving)), untrained_stretch(results))
        self.trial, self.summary = trial, summarise(results, plan, warm_up)
        self._evidence = np.array([it.evidence for it in results[warm_up:]])
        self._is_spam = np.array([it.label is Label.SPAM for it in results[warm_up:]])
        self._stretches = np.arange(warm_up, len(results)) // _STRETCH

    def loss(self):
        return self.trial.loss(self.summary.ham_flagged.percent, self.summary.spam_missed.percent)

    def loss_with_line(self, constants):
        """Return the loss if the line had been another, and the lessons the same."""
        lines = np.array([spam_line(*state, constants) for state in self._states])
        flagged = 50 + 50 * np.tanh((self._evidence - lines[self._stretches]) / (2 * _BLUR))
        return self.trial.loss(flagged[~self._is_spam].mean(), 100 - flagged[self._is_spam].mean())
