"""Replay the trials with the model's constants, and fit them. See README.md in this folder."""

import argparse
import re
from pathlib import Path

from msgspec.structs import asdict, replace

from nbmilter.bayes.constants import FITTED
from tests.benchmarks.accuracy import figures_of
from tests.benchmarks.tuning.memory_site import cached_corpus
from tests.benchmarks.tuning.search import descend, fit_line
from tests.benchmarks.tuning.trials import LIVES, TRIALS, Recording

CORPORA = [trial.corpus for trial in LIVES]


def read_options():
    parser = argparse.ArgumentParser(description=__doc__)
    for corpus in CORPORA:
        parser.add_argument(f"--{corpus}", type=Path, metavar="INDEX")
    parser.add_argument("--cache", type=Path, required=True, help="a folder to keep tokens in")
    parser.add_argument("--trials", default="", help="only those whose names match this pattern")
    parser.add_argument("--set", nargs="+", default=[], metavar="NAME=VALUE")
    parser.add_argument("--fit", nargs="+", default=[], metavar="NAME", help="by replays: slow")
    parser.add_argument("--fit-line", action="store_true", help="from one replay of each trial")
    parser.add_argument("--rotate", action="store_true", help="also fit without each corpus")
    options = parser.parse_args()
    if not any(getattr(options, corpus) for corpus in CORPORA):
        parser.error("give the index of at least one corpus")
    return options


def main():
    options = read_options()
    pairs = (it.partition("=") for it in options.set)
    start = replace(FITTED, **{name: float(value) for name, _, value in pairs})
    trials = [
        it for it in TRIALS if getattr(options, it.corpus) and re.search(options.trials, str(it))
    ]

    def record(trial, constants):
        corpus = cached_corpus(trial.corpus, getattr(options, trial.corpus), options.cache)
        return Recording(trial, corpus, constants)

    def report(trial, constants):
        recording = record(trial, constants)
        print(f"{figures_of(recording.summary):34}{trial}", flush=True)
        return recording

    def fit_on(recordings):
        def loss_of(tried):
            return sum(record(it.trial, tried).loss() for it in recordings)

        constants = descend(loss_of, start, options.fit, (1.3, 1.12)) if options.fit else start
        constants = fit_line(recordings, constants) if options.fit_line else constants
        print({name: it for name, it in asdict(constants).items() if it != getattr(FITTED, name)})
        return constants

    print("1-ROCA / ham flagged / spam missed / ham at 10 or more, in percent")
    recordings = [report(trial, start) for trial in trials]
    print(f"Loss: {sum(it.loss() for it in recordings):.1f}")
    if options.fit or options.fit_line:
        print("Fitted on all corpora:", end=" ")
        fit_on(recordings)
    for life in (it for it in LIVES if options.rotate and it in trials):
        print(f"Fitted without {life.corpus}:", end=" ")
        report(life, fit_on([it for it in recordings if it.trial.corpus != life.corpus]))


if __name__ == "__main__":
    main()
