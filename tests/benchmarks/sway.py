"""Print how far one person's wrong lessons move everyone else's rates, and what the guard costs.

python -m tests.benchmarks.sway INDEX [--first 10000] [--judged 5000] [--wrong 100]
"""

import argparse
import shutil
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from nbmilter.bayes.calibration import SPAM_LINE
from nbmilter.bayes.index import IndexReader
from nbmilter.config.loading import settings_from
from nbmilter.config.values import DAY
from nbmilter.learning.content import lesson_content_as_is
from nbmilter.learning.trainer import Trainer
from nbmilter.records import Label, Vote, VoteRank
from nbmilter.store.sql.opening import open_database

SPAM, HAM = Label.SPAM, Label.HAM
OTHER = {SPAM: HAM, HAM: SPAM}
PEOPLE = 20
BULK = ("root", "cli", VoteRank.OPERATOR)
CORRECTION = ("pat", "imap", VoteRank.CORRECTION)


def read_mail(index, count):
    lines = [line.split() for line in index.read_text().splitlines()[:count]]
    return [
        (Label(label), lesson_content_as_is((index.parent / path).read_bytes()))
        for label, path in lines
    ]


@contextmanager
def site(copy_of=None):
    with TemporaryDirectory() as folder:
        if copy_of:
            shutil.copytree(copy_of.indexer.path.parent, folder, dirs_exist_ok=True)
        settings = settings_from({"state_dir": folder})
        database = open_database(settings)
        yield Trainer(settings, database)
        database.close()


def flagged(trainer, messages):
    table, counts = IndexReader(trainer.indexer.path).view()
    return [trainer.model.assess(table, it, counts).score >= SPAM_LINE for it in messages]


def rates(trainer, judged):
    """Return the percentages of spam caught and of ham flagged."""
    return [100 * sum(flagged(trainer, judged[it])) / len(judged[it]) for it in (SPAM, HAM)]


def timed(work, *arguments):
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def report(name, trainer, judged, note=""):
    before = rates(trainer, judged)
    refused = sum(trainer.ledger.checks.refused().values())
    seconds = timed(trainer.refit)
    after = rates(trainer, judged)
    print(
        f"{name:28}{before[0]:6.2f} /{before[1]:6.3f}  refitted {after[0]:6.2f} /{after[1]:6.3f}"
        f"  refused {refused:3}  refit {seconds:.1f} s  {note}",
        flush=True,
    )


def teach_wrongly(trainer, mail, voter):
    for number, (label, content) in enumerate(mail):
        trainer.teach([(content, Vote(OTHER[label], *voter, time.time() - DAY + number))])


def correct_mistakes(trainer, mail, voter):
    mistakes = 0
    for label, content in mail:
        if flagged(trainer, [trainer.indexer.tokens_of(content.packed)]) != [label is SPAM]:
            trainer.teach([(content, Vote(label, *voter, time.time()))])
            mistakes += 1
    return mistakes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("index", type=Path)
    parser.add_argument("--first", type=int, default=10_000, help="lessons that the site has")
    parser.add_argument("--between", type=int, default=2000, help="messages that are corrected")
    parser.add_argument("--judged", type=int, default=5000, help="later messages that are scored")
    parser.add_argument("--wrong", type=int, default=100)
    parser.add_argument("--people", action="store_true", help="people taught it, and not `learn`")
    options = parser.parse_args()
    start = options.first + options.between
    mail = read_mail(options.index, start + options.judged)
    first, between = mail[: options.first], mail[options.first : start]

    def some(messages, label):
        return [it for it in messages if it[0] is label][: options.wrong]

    def founder(number):
        return (f"user{number % PEOPLE}", "imap", VoteRank.AGREEMENT) if options.people else BULK

    with site() as base:
        with base.batch() as batch:
            long_ago = time.time() - 30 * DAY
            votes = [(it, Vote(said, *founder(n), long_ago)) for n, (said, it) in enumerate(first)]
            base.teach(votes, batch)
        judged = {
            label: [base.indexer.tokens_of(it.packed) for said, it in mail[start:] if said is label]
            for label in Label
        }
        print(f"Caught of {len(judged[SPAM]):,} spam / flagged of {len(judged[HAM]):,} ham, in %")
        report("Nothing wrong", base, judged)
        for name, wrong, voter in (
            ("Spam rescued", some(between, SPAM), CORRECTION),
            ("Good mail junked", some(between, HAM), CORRECTION),
            ("Spam lessons relabelled", some(first[::-1], SPAM), CORRECTION),
            ("Spam rescued, unguarded", some(between, SPAM), BULK),
        ):
            with site(base) as trainer:
                seconds = timed(teach_wrongly, trainer, wrong, voter)
                report(name, trainer, judged, f"{1000 * seconds / len(wrong):.0f} ms a lesson")
        for name, voter in (("Honest", CORRECTION), ("Honest, unguarded", BULK)):
            with site(base) as trainer:
                mistakes = correct_mistakes(trainer, between, voter)
                report(name, trainer, judged, f"{mistakes} corrections")


if __name__ == "__main__":
    main()
