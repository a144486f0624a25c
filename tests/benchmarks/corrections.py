"""Do corrections take effect, and what do the memories cost?

python -m tests.benchmarks.corrections INDEX
"""

import argparse
import random
import re
import shutil
import tempfile
import time
from contextlib import closing
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from nbmilter.config.loading import settings_from
from nbmilter.evaluation.corpus import from_index
from nbmilter.filtering.filter import Filter
from nbmilter.learning.content import lesson_content_from
from nbmilter.learning.trainer import Trainer
from nbmilter.mail.addresses import envelope_path
from nbmilter.mail.extract import extract_message
from nbmilter.memories.refresh import refresh_memories
from nbmilter.records import Envelope, Label, Verdict, Vote, VoteRank
from nbmilter.store.sql.sqlite import Sqlite

FIRST, REPORTS, COPIES_EACH, HAM = 10_000, 60, 5, 5000
PEOPLE, REMEMBERED = 10_000, 100_000
REPORTER = "alice@example.org"


def to(address):
    return Envelope(envelope_path(b"<>"), [envelope_path(f"<{address}>".encode())])


def rewritten(extract, chance, words):
    """Other names, numbers and links, and a tenth of the words."""

    def name():
        return "".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=7))

    def rewrite(text):
        text = re.sub(r"://\S+", lambda _: f"://{name()}.example/{name()}", text)
        text = re.sub(r"\S+@\S+", lambda _: f"{name()}@{name()}.example", text)
        text = re.sub(r"\d", lambda _: str(chance.randrange(10)), text)
        return re.sub(
            r"(?<!\S)[A-Za-z]+",
            lambda it: chance.choice(words) if chance.random() < 0.1 else it[0],
            text,
        )

    sender, subject = f"{name().title()} <{name()}@{name()}.example>", rewrite(extract.subject)
    new = {"from": sender, "subject": subject, "message-id": f"<{name()}@{name()}.example>"}
    fields = (line.partition(": ") for line in extract.headers.split("\n"))
    headers = "\n".join(f"{field}: {new.get(field.lower(), value)}" for field, _, value in fields)
    links = [f"{name()}.example" for _ in extract.links]
    text = rewrite(extract.text)
    return replace(extract, sender=sender, subject=subject, headers=headers, text=text, links=links)


class Site:
    def __init__(self, folder):
        self.settings = settings_from({"state_dir": str(folder)})
        self.database = Sqlite(folder, durable=False)
        self.trainer = Trainer(self.settings, self.database)
        self._chance = random.Random(2)

    def teach(self, lessons, rank):
        teachings = [
            (
                lesson_content_from(self._chance.randbytes(16), extract),
                Vote(label, user, "cli", rank, time.time()),
            )
            for extract, label, user in lessons
        ]
        with self.trainer.batch() as batch:
            self.trainer.teach(teachings, batch)

    def filter(self):
        refresh_memories(self.settings, self.database, self.trainer.model)
        return Filter(self.settings)


def flagged(filter, extracts, address=REPORTER):
    return sum(filter.judge(it, to(address)).verdict is Verdict.SPAM for it in extracts)


def measure_repeats(site, later, words):
    chance, filter = random.Random(1), site.filter()
    missed = (it for it, label in later if label is Label.SPAM and not flagged(filter, [it]))
    reports = list(islice(missed, REPORTS))
    copies = [rewritten(it, chance, words) for it in reports for _ in range(COPIES_EACH)]
    ham = list(islice((it for it, label in later if label is Label.HAM), HAM))
    before = flagged(filter, copies), flagged(filter, ham)
    site.teach([(it, Label.SPAM, REPORTER) for it in reports], VoteRank.CORRECTION)
    filter = site.filter()
    print(f"Of {len(reports)} reported spams, flagged for the reporter: {flagged(filter, reports)}")
    print(f"Of {len(copies)} rewritten copies: {before[0]}, then {flagged(filter, copies)}")
    print(f"  for someone else: {flagged(filter, copies, 'bob@example.org')}")
    print(f"Of {len(ham)} ham: {before[1]}, then {flagged(filter, ham)}")


def measure_cost(site, folder, earlier, raw, words):
    """Both filters have the same index, and take turns."""
    chance = random.Random(3)
    people = [f"person{number}@example.org" for number in range(PEOPLE)]
    for _ in range(REMEMBERED // PEOPLE):
        some = zip(chance.choices(earlier, k=PEOPLE), people, strict=True)
        lessons = [(rewritten(it, chance, words), label, who) for (it, label), who in some]
        site.teach(lessons, VoteRank.CORRECTION)
    started = time.process_time()
    remembering = site.filter()
    print(f"A new host's memories: {time.process_time() - started:.1f} s of CPU")
    site.teach([(earlier[0][0], earlier[0][1], REPORTER)], VoteRank.CORRECTION)
    started = time.process_time()
    site.filter()
    print(f"After one more correction: {time.process_time() - started:.1f} s")
    size = sum(file.stat().st_size for file in site.settings.state_dir.glob("memory-*"))
    folder.mkdir()
    shutil.copy(site.trainer.indexer.path, folder)
    filters = {"without": Filter(settings_from({"state_dir": str(folder)})), "with": remembering}
    seconds = dict.fromkeys(filters, 0.0)
    for start in range(0, len(raw), 200):
        envelopes = [to(chance.choice(people)) for _ in range(200)]
        for name, filter in chance.sample(list(filters.items()), 2):
            started = time.process_time()
            for message, envelope in zip(raw[start : start + 200], envelopes, strict=False):
                filter.judge(message, envelope)
            seconds[name] += time.process_time() - started
    costs = ", ".join(f"{1000 * it / len(raw):.3f} ms {name}" for name, it in seconds.items())
    print(f"Memories: {size / 1e6:.1f} MB. Judging a message: {costs}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("index", type=Path)
    parser.add_argument("--no-cost", action="store_true", help="Leave out the large memories.")
    arguments = parser.parse_args()
    samples = list(islice(from_index(arguments.index).samples, 4 * FIRST))
    read = [(extract_message(it.content), it.label) for it in samples]
    words = [word for it, _ in read[:500] for word in re.findall(r"[a-z]{3,10}", it.text)]
    with tempfile.TemporaryDirectory() as folder:
        site = Site(Path(folder) / "site")
        with closing(site.database):
            site.teach([(it, label, "root") for it, label in read[:FIRST]], VoteRank.OPERATOR)
            measure_repeats(site, read[FIRST:], words)
            if not arguments.no_cost:
                raw = [it.content for it in samples[-6000:]]
                measure_cost(site, Path(folder) / "bare", read[:-6000], raw, words)


if __name__ == "__main__":
    main()
