"""Print the rates of a site's life, for nbmilter and for its peers.

python -m tests.benchmarks.life --lists INDEX --trec07p INDEX --trec06c INDEX --spamassassin INDEX
"""

import argparse
from contextlib import contextmanager
from itertools import islice, product
from pathlib import Path

from msgspec.structs import replace

from nbmilter.bayes.constants import FITTED
from nbmilter.config.settings import Settings
from nbmilter.evaluation.corpus import from_index
from nbmilter.evaluation.life import NO_RESCUES, USUAL_HABITS, live
from nbmilter.evaluation.measures import summarise
from nbmilter.evaluation.replay import ScoredSample
from nbmilter.evaluation.scratch import scratch_site
from nbmilter.records import Action, Verdict
from tests.benchmarks.accuracy import bogofilter, figures_of
from tests.benchmarks.peers import Rspamd
from tests.benchmarks.tuning.memory_site import cached_corpus
from tests.benchmarks.tuning.trials import LIVES, Recording


class RspamdLearner:
    def __init__(self, rspamd):
        self._rspamd = rspamd

    def load(self, lessons):
        for sample, label in lessons:
            self._rspamd.learn(label, sample.content)

    def judge(self, sample):
        said = self._rspamd.check(sample.content)
        verdict = Verdict.HAM if said["action"] == "no action" else Verdict.SPAM
        return ScoredSample(sample.name, sample.label, said["score"], 0, verdict, Action.FORWARD)


class PeerSite:
    """Another filter, taught whatever the mailbox rules find."""

    def __init__(self, learner):
        self._learner = learner
        self.load = learner.load

    def judge_for(self, sample, recipient):
        return self._learner.judge(sample)

    def teach_evening(self, lessons, now):
        self.load((it.sample, it.label) for it in lessons)


@contextmanager
def site_of(name):
    if name == "nbmilter":
        with scratch_site(Settings()) as site:
            yield site
    elif name == "bogofilter":
        with bogofilter() as learner:
            yield PeerSite(learner)
    else:
        with Rspamd() as rspamd:
            yield PeerSite(RspamdLearner(rspamd))


def measure(name, trial, index, habits, cache):
    if name == "model":
        return Recording(trial, cached_corpus(trial.corpus, index, cache), FITTED, habits).summary
    samples = islice(from_index(index).samples, trial.messages)
    with site_of(name) as site:
        results = list(live(samples, trial.teaching, site, Settings(), habits))
    return summarise(results, trial.teaching, warm_up=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for trial in LIVES:
        parser.add_argument(f"--{trial.corpus}", type=Path, metavar="INDEX")
    names = ["nbmilter", "bogofilter", "rspamd"]
    parser.add_argument("--filters", nargs="+", choices=[*names, "model"], default=names)
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3, 4, 5])
    parser.add_argument("--no-rescues", action="store_true")
    parser.add_argument("--whole", action="store_true", help="not just the start of a large corpus")
    parser.add_argument("--cache", type=Path, help="the tuner's, for its quick `model` filter")
    options = parser.parse_args()
    trials = [it for it in LIVES if getattr(options, it.corpus)]
    if not trials:
        parser.error("give the index of at least one corpus")
    if "model" in options.filters and not options.cache:
        parser.error("the `model` filter needs --cache")
    habits = NO_RESCUES if options.no_rescues else USUAL_HABITS
    print("1-ROCA / ham flagged / spam missed / ham at 10 or more, in percent")
    for name, seed, life in product(options.filters, options.seeds, trials):
        trial = life._replace(
            teaching=replace(life.teaching, seed=seed),
            messages=None if options.whole else life.messages,
        )
        summary = measure(name, trial, getattr(options, trial.corpus), habits, options.cache)
        print(f"{figures_of(summary):34}{name}, {trial.corpus}, seed {seed}", flush=True)


if __name__ == "__main__":
    main()
