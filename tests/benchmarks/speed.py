"""nbmilter beside Rspamd and bogofilter, in one run: `make bench INDEX=path/to/index`.

The daemons learn from the start of the index and are timed on its end, with default settings.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path

from nbmilter.mail.extract import extract_message
from tests.benchmarks import load
from tests.benchmarks.peers import Rspamd, bogofilter, smtp_sink
from tests.benchmarks.todays_mail import TodaysMail
from tests.samples import on_the_wire
from tests.servers.daemon import CHECKOUT, Site
from tests.servers.milter_client import MilterClient
from tests.servers.ports import free_port
from tests.servers.postgres import PostgresServer

ROUNDS = 3
CLIENTS = 4
TODAYS_MESSAGES = 900


def row(work, ours, peer="", result=""):
    print(f"| {work} | {ours} | {peer} | {result} |", flush=True)


def read_index(index):
    lines = map(str.split, index.read_text().splitlines())
    return [(label, (index.parent / path).resolve()) for label, path in lines]


class Bench:
    def __init__(self, scratch, corpus, sizes):
        self.scratch, self.corpus, self.sizes = scratch, corpus, sizes
        self.taught = corpus[: sizes.taught]
        self.unseen = [on_the_wire(path) for _, path in corpus[-sizes.messages :]]
        self._numbers = count()

    def folders(self, labelled):
        """Put mail in spam/ and ham/, and return the options that teach it."""
        folder = self.scratch / f"mail{next(self._numbers)}"
        for label in ("spam", "ham"):
            (folder / label).mkdir(parents=True)
        for number, (label, path) in enumerate(labelled):
            shutil.copyfile(path, folder / label / f"{number:06}")
        os.sync()
        return ["--spam", folder / "spam", "--ham", folder / "ham"]

    def site(self, **settings):
        milter = {"listen": f"127.0.0.1:{free_port()}"}
        return Site(self.scratch / f"site{next(self._numbers)}", milter=milter, **settings)

    @contextmanager
    def serving(self, lessons=None, **settings):
        with smtp_sink() as sink:
            site = self.site(smtp={"next_hop": sink}, **settings)
            site.run("learn", *self.folders(lessons or self.taught))
            try:
                yield site.start()
            finally:
                site.kill()

    def cpu(self):
        with Rspamd() as rspamd, self.serving(workers=None) as site:
            learned = sum(rspamd.learn(label, on_the_wire(path)) for label, path in self.taught)
            assert learned > len(self.taught) / 2, "Rspamd did not learn"
            with MilterClient(rspamd.milter_port) as client:
                answers = [client.send(message) for message in self.unseen[:100]]
            assert any(b"X-Spam" in it for answer in answers for _, it in answer), "no verdicts"
            texts = (extract_message(message).text for message in self.unseen[:TODAYS_MESSAGES])
            today = TodaysMail([word for text in texts for word in text.split() if word.isalpha()])
            for kind, messages in (
                ("the corpus", self.unseen),
                ("newsletters", [today.newsletter() for _ in range(TODAYS_MESSAGES)]),
                ("attachments", [today.with_attachment() for _ in range(TODAYS_MESSAGES)]),
            ):
                _compare_cpu(rspamd, site, kind, messages)
            assert site.metric("history_dropped_total") == 0

    def bulk(self):
        size = self.sizes.bulk
        taught, checked = self.folders(self.corpus[:size]), self.folders(self.corpus[-size:])
        spam, ham = (sorted(folder.iterdir()) for folder in taught[1::2])
        files = [file for folder in checked[1::2] for file in sorted(folder.iterdir())]
        seconds = {key: [] for key in ("learn", "their learn", "check", "their check")}
        for _ in range(ROUNDS):
            site = self.site()
            theirs = partial(bogofilter, site.folder / "bogofilter")
            steps = {
                "learn": [partial(site.run, "learn", *taught)],
                "their learn": [
                    partial(theirs, "-s", paths=spam),
                    partial(theirs, "-n", paths=ham),
                ],
                "check": [partial(site.run, "check", *checked[1::2])],
                "their check": [partial(theirs, "-T", paths=files)],
            }
            for key, works in steps.items():
                seconds[key].append(sum(map(load.wall_of, works)))
        for command in ("check", "learn"):
            ours, peer = (statistics.median(seconds[key]) for key in (command, f"their {command}"))
            work = f"`{command}`, {len(files):,} messages, wall time"
            row(work, f"{ours:.2f} s", f"bogofilter {peer:.2f} s", f"{peer / ours:.1f}x")

    def load(self):
        lessons = self.corpus[: -self.sizes.messages]
        with self.serving(lessons, workers=1) as single, self.serving(lessons, workers=2) as site:
            prepared = load.prepare_for_milter(site.port("milter"), self.unseen)
            rates = {single: [], site: []}
            for each in [single, site] * 3 * ROUNDS:
                seconds = load.wall_of(partial(load.flood, each.port("milter"), prepared))
                rates[each].append(len(prepared) / seconds)
            alone, peak = map(statistics.median, rates.values())
            ratio = f"{peak / alone:.2f}x"
            row("Two workers, messages a second", f"{peak:,.0f}", f"one worker {alone:,.0f}", ratio)
            with _lessons_arriving(site, self.corpus[-self.sizes.messages :]):
                delays = load.latencies(site.port("milter"), prepared * 3, peak / 2)
            median, p99 = (1000 * delays[int(len(delays) * part)] for part in (0.5, 0.99))
            work = f"Latency at {peak / 2:,.0f} a second, with 10 lessons a second"
            row(work, f"median {median:.1f} ms, p99 {p99:.1f} ms")
            status = site.json("status")[0]
            memory = max(worker.memory_info().rss for worker in site.workers())
            index = max(file.stat().st_size for file in site.state_dir.glob("index-*"))
            work = f"Memory after {status['spam'] + status['ham']:,} lessons"
            row(work, f"{memory / 1e6:.0f} MB a worker (RSS); index {index / 1e6:.0f} MB")

    def postgres(self):
        server = PostgresServer(durable=True).start()
        try:
            with (
                self.serving(workers=None) as local,
                self.serving(workers=None, database=server.new_database()) as shared,
            ):
                rates = {local: [], shared: []}
                for site in [local, shared] * ROUNDS:
                    send = partial(load.through_proxy, site.port())
                    seconds = load.wall_of(partial(load.in_parallel, send, self.unseen, CLIENTS))
                    rates[site].append(len(self.unseen) / seconds)
        finally:
            server.remove()
        sqlite, postgres = map(statistics.median, rates.values())
        work = "Proxy on PostgreSQL, messages a second"
        row(work, f"{postgres:,.0f}", f"SQLite {sqlite:,.0f}", f"{postgres / sqlite:.0%}")


def _compare_cpu(rspamd, site, kind, messages):
    spent = {"rspamd": 0, "milter": 0, "proxy": 0}
    # Short turns, so that a change in the machine's speed falls on all alike.
    for turn in (messages[start::ROUNDS] for start in range(ROUNDS)):
        for name, server, port in (
            ("rspamd", rspamd, rspamd.milter_port),
            ("milter", site, site.port("milter")),
        ):
            send = partial(load.through_milter, port)
            work = partial(load.in_parallel, send, load.prepare_for_milter(port, turn))
            spent[name] += load.cpu_of(server, partial(work, CLIENTS))
        send = partial(load.through_proxy, site.port())
        spent["proxy"] += load.cpu_of(site, partial(load.in_parallel, send, turn, CLIENTS))
    each = {name: f"{1000 * seconds / len(messages):.2f} ms" for name, seconds in spent.items()}
    size = statistics.mean(map(len, messages)) / 1000
    for name, door in (("milter", "Milter"), ("proxy", "SMTP proxy")):
        work = f"{door}, CPU per message, {kind} ({size:.0f} kB)"
        row(work, each[name], f"Rspamd {each['rspamd']}", f"{spent['rspamd'] / spent[name]:.1f}x")


_TEACHER = """
import sys, time
from pathlib import Path
from nbmilter.cli.context import Context
from nbmilter.learning.content import lesson_content_of
from nbmilter.records import Label
context = Context(Path(sys.argv[1]), None)
context.trainer
print(flush=True)
for label, path in zip(sys.argv[2::2], sys.argv[3::2]):
    content = lesson_content_of(Path(path).read_bytes())
    context.trainer.teach([(content, context.vote(Label(label), "cli"))])
    time.sleep(0.1)
"""


@contextmanager
def _lessons_arriving(site, labelled):
    lessons = [str(part) for lesson in labelled[:1000] for part in lesson]
    command = [sys.executable, "-c", _TEACHER, site.config, *lessons]
    with subprocess.Popen(command, cwd=CHECKOUT, stdout=subprocess.PIPE) as teacher:
        teacher.stdout.readline()
        yield
        assert teacher.poll() is None, "the lessons ran out"
        teacher.kill()


def main():
    parts = ("cpu", "bulk", "load", "postgres")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("index", type=Path, help="a line for each message: spam PATH, or ham PATH")
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--taught", type=int, default=3000, help="lessons for the daemons")
    parser.add_argument("--messages", type=int, default=6000, help="messages sent to the daemons")
    parser.add_argument("--bulk", type=int, default=20_000, help="messages for check and learn")
    options = parser.parse_args()
    corpus = read_index(options.index)
    options.messages = min(options.messages, len(corpus) // 2)
    options.taught = min(options.taught, len(corpus) // 2)
    options.bulk = min(options.bulk, len(corpus) // 2)
    print("| Work | nbmilter | Peer | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), corpus, options)
        for part in options.only or parts:
            getattr(bench, part)()


if __name__ == "__main__":
    main()
