"""Print the accuracy table: every way of teaching, for nbmilter and for bogofilter.

python -m tests.benchmarks.accuracy --trec07p INDEX --trec06c INDEX --spamassassin INDEX
"""

import argparse
import base64
import email
import email.policy
import quopri
import random
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from nbmilter.config.settings import Settings
from nbmilter.evaluation.corpus import Sample, from_index
from nbmilter.evaluation.measures import Summary, default_warm_up, percent, summarise
from nbmilter.evaluation.replay import (
    LabelledSample,
    LoadOrder,
    ScoredSample,
    TeachingPlan,
    Then,
    replay,
)
from nbmilter.evaluation.scratch import scratch_learner
from nbmilter.mail.extract import extract_message
from nbmilter.records import Action, Label, Verdict

HELD_TARGET = 0.01
PADDED_SPAMS = 4000
PADDING_WORDS = 150


class Row(NamedTuple):
    corpus: str
    name: str
    teaching: TeachingPlan
    targets: tuple[float | None, float | None, float]  # 1-ROCA, ham flagged, spam missed.
    padded: bool = False


def only_first(count: int, order: LoadOrder = LoadOrder.MIXED) -> TeachingPlan:
    return TeachingPlan(count, order, Then.NOTHING)


ROWS = (
    Row("trec07p", "every message", TeachingPlan(), (0.005, 0.05, 0.4)),
    Row("trec07p", "first 1,000 only", only_first(1000), (0.05, 0.1, 20)),
    *(
        Row("trec07p", f"first 3,000 only, {order}", only_first(3000, order), (0.02, 0.1, 10))
        for order in LoadOrder
    ),
    Row("trec07p", "first 10,000 only", only_first(10_000), (0.01, 0.1, 3)),
    Row(
        "trec07p",
        "first 1,000, then mistakes",
        TeachingPlan(1000, then=Then.MISTAKES),
        (0.012, 0.1, 1),
    ),
    Row("trec07p", "first 3,000, then spam", TeachingPlan(3000, then=Then.SPAM), (0.025, 0.1, 5)),
    Row(
        "trec07p",
        "first 3,000, then missed spam",
        TeachingPlan(3000, then=Then.MISSED_SPAM),
        (0.04, 0.2, 5),
    ),
    Row("trec07p", "2% of labels wrong", TeachingPlan(wrong_labels=2), (0.01, 0.1, 1.5)),
    Row("trec07p", "all spam, one ham in 20", TeachingPlan(ham_every=20), (0.01, 0.1, 8)),
    Row("trec07p", "all ham, one spam in 20", TeachingPlan(spam_every=20), (0.008, 0.1, 2)),
    Row("trec07p", "first 10,000, padded spam", only_first(10_000), (None, None, 4), padded=True),
    Row("trec06c", "every message", TeachingPlan(), (0.0005, 0.02, 0.3)),
    Row("trec06c", "first 1,000 only", only_first(1000), (0.25, 0.2, 20)),
    Row("spamassassin", "every message", TeachingPlan(), (0.05, 0.1, 6)),
)


def with_padded_spam(samples: Iterator[Sample], first: int) -> Iterator[Sample]:
    """Yield the opening, then only spam, each with an entry from a ham that was taught."""
    entries = []
    for sample in islice(samples, first):
        yield sample
        if sample.label is Label.HAM:
            words = extract_message(sample.content).text.split()
            if len(words) >= PADDING_WORDS:
                entries.append(words)
    chance = random.Random(1)
    for sample in islice((it for it in samples if it.label is Label.SPAM), PADDED_SPAMS):
        words = chance.choice(entries)
        start = chance.randrange(len(words) - PADDING_WORDS + 1)
        padding = " ".join(words[start : start + PADDING_WORDS]).encode("ascii", "ignore")
        yield Sample(sample.name, sample.label, pad(sample.content, padding))


def pad(raw: bytes, padding: bytes) -> bytes:
    """Add visible text to the end of every text part."""
    message = email.message_from_bytes(raw, policy=email.policy.compat32.clone(max_line_length=0))
    for part in message.walk():
        if part.get_content_maintype() == "text":
            text = part.get_payload(decode=True) + b"\n" + padding + b"\n"
            encoding = str(part["Content-Transfer-Encoding"]).strip().lower()
            encode = {"base64": base64.encodebytes, "quoted-printable": quopri.encodestring}
            part.set_payload(encode.get(encoding, bytes)(text).decode("ascii", "surrogateescape"))
    return message.as_bytes()


class Bogofilter:
    """Bogofilter with its default settings.

    It cannot score and learn in one process, so lessons wait until they are half a percent of
    those already taught.
    """

    _VERDICTS = (("S", Verdict.SPAM), ("H", Verdict.HAM), ("U", Verdict.UNSURE))

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._command = ["bogofilter", "-C", "-d", str(directory), "-b"]
        self._scorer: subprocess.Popen[str] | None = None
        self._waiting: dict[Label, list[Path]] = {label: [] for label in Label}
        self._taught = 0

    def judge(self, sample: Sample) -> ScoredSample:
        if not self._taught:
            return ScoredSample(
                sample.name, sample.label, 0.5, 0, Verdict.UNTRAINED, Action.FORWARD
            )
        self._scorer = self._scorer or subprocess.Popen(
            [*self._command, "-T", "--spamicity-formats=%0.17g"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        print(self._write("scored", sample), file=self._scorer.stdin, flush=True)
        _, letter, spamicity = self._scorer.stdout.readline().split()
        verdict = dict(self._VERDICTS)[letter]
        return ScoredSample(sample.name, sample.label, float(spamicity), 0, verdict, Action.FORWARD)

    def teach(self, sample: Sample, label: Label) -> None:
        self._queue(sample, label)
        if sum(map(len, self._waiting.values())) > self._taught // 200:
            self._register()

    def load(self, lessons: Iterable[LabelledSample]) -> None:
        for sample, label in lessons:
            self._queue(sample, label)
        self._register()

    def stop_scorer(self) -> None:
        if self._scorer:
            self._scorer.communicate()
            self._scorer = None

    def _queue(self, sample: Sample, label: Label) -> None:
        self._waiting[label].append(self._write(f"{label}{len(self._waiting[label])}", sample))

    def _register(self) -> None:
        self.stop_scorer()
        for label, paths in self._waiting.items():
            if paths:
                flag = "-s" if label is Label.SPAM else "-n"
                names = "".join(f"{path}\n" for path in paths)
                subprocess.run([*self._command, flag], input=names, text=True, check=True)
                self._taught += len(paths)
                paths.clear()

    def _write(self, name: str, sample: Sample) -> Path:
        path = self._directory / name
        path.write_bytes(sample.content)
        return path


@contextmanager
def bogofilter() -> Iterator[Bogofilter]:
    with TemporaryDirectory() as directory:
        learner = Bogofilter(Path(directory))
        try:
            yield learner
        finally:
            learner.stop_scorer()


LEARNERS = {"nbmilter": lambda: scratch_learner(Settings()), "bogofilter": bogofilter}


def measure(row: Row, index: Path, name: str) -> str:
    corpus = from_index(index)
    samples = with_padded_spam(corpus.samples, row.teaching.first) if row.padded else corpus.samples
    with LEARNERS[name]() as learner:
        results = list(replay(samples, row.teaching, learner))
    summary = summarise(results, row.teaching, default_warm_up(row.teaching, corpus.size))
    figures = [summary.one_minus_roca, summary.ham_flagged, summary.spam_missed]
    if name != "nbmilter":
        return " / ".join(percent(it.percent)[:-1] if it else "-" for it in figures)
    cells = zip([*figures, summary.ham_held], [*row.targets, HELD_TARGET], strict=True)
    return " | ".join(cell(it.percent, target) if it else "" for it, target in cells)


def figures_of(summary: Summary) -> str:
    figures = summary.one_minus_roca, summary.ham_flagged, summary.spam_missed, summary.ham_held
    return " / ".join(percent(it.percent)[:-1] if it else "-" for it in figures)


def cell(value: float, target: float) -> str:
    return f"{percent(value)[:-1]} ({target:g}){' **missed**' if value > target else ''}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for corpus in dict.fromkeys(row.corpus for row in ROWS):
        parser.add_argument(f"--{corpus}", type=Path, metavar="INDEX")
    parser.add_argument("--only", choices=list(LEARNERS), help="run one filter")
    parser.add_argument("--rows", default="", help="run the rows whose names match this pattern")
    parser.add_argument("--jobs", type=int, default=1, help="rows to run at a time")
    options = parser.parse_args()
    names = [options.only] if options.only else list(LEARNERS)
    rows = [it for it in ROWS if getattr(options, it.corpus) and re.search(options.rows, it.name)]
    if not rows:
        parser.error("give the index of at least one corpus")
    if "bogofilter" in names and not shutil.which("bogofilter"):
        parser.error("install bogofilter (Debian: bogofilter-bdb), or give --only nbmilter")

    headings = ["Corpus and teaching"]
    if "nbmilter" in names:
        headings += ["1-ROCA", "Ham flagged", "Spam missed", "Ham at 10 or more"]
    if "bogofilter" in names:
        headings += ["bogofilter: 1-ROCA / flagged / missed"]
    print(f"| {' | '.join(headings)} |\n|{'---|' * len(headings)}", flush=True)
    with ProcessPoolExecutor(options.jobs) as pool:
        running = [
            [pool.submit(measure, row, getattr(options, row.corpus), name) for name in names]
            for row in rows
        ]
        for row, parts in zip(rows, running, strict=True):
            cells = " | ".join(part.result() for part in parts)
            print(f"| {row.corpus}, {row.name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
