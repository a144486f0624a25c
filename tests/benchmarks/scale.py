"""Other work, at its usual size and ten times that: `python -m tests.benchmarks.scale INDEX`."""

import argparse
import itertools
import re
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import psutil
from msgspec.structs import replace

from nbmilter.learning.content import lesson_content_of
from nbmilter.learning.trainer import Trainer
from nbmilter.parallel import ordered_map
from nbmilter.records import Label, Vote, VoteRank
from nbmilter.store.sql.opening import open_database
from tests.benchmarks import load
from tests.benchmarks.speed import Bench, read_index
from tests.samples import message, on_the_wire
from tests.servers.client import SmtpClient
from tests.servers.milter_client import MilterClient
from tests.servers.ports import wait_for
from tests.servers.postgres import PostgresServer

COMMANDS = ("--help", "status", "check -", "learn --ham -", "lessons --limit 1", "quarantine list")
PARTS = ("messages", "commands", "evaluate", "ledger", "postgres")


def show(work, seconds, note=""):
    shown = f"{seconds:.1f} s" if seconds >= 1 else f"{1000 * seconds:.1f} ms"
    print(f"| {work} | {shown} | {note} |", flush=True)


def median_wall(work, rounds=5):
    return statistics.median(load.wall_of(work) for _ in range(rounds))


def peak_megabytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1000


def with_attachment(size):
    part = b"--b\r\n\r\nSee the file.\r\n--b\r\nContent-Type: application/pdf\r\n"
    part += b"Content-Transfer-Encoding: base64\r\n\r\n" + (b"QUJD" * 19 + b"\r\n") * (size // 78)
    return message(part + b"--b--\r\n", headers=b"Content-Type: multipart/mixed; boundary=b\r\n")


class Scale(Bench):
    def messages(self):
        with self.serving() as site, MilterClient(site.port("milter")) as milter:
            (worker,) = site.workers()
            small = milter.prepare(message())
            for size, name in ((800, "1 kB"), (5_000_000, "5 MB"), (50_000_000, "50 MB")):
                raw = with_attachment(size)
                for door, work in (
                    ("milter", partial(self._by_milter, site, milter.prepare(raw))),
                    ("proxy", partial(load.through_proxy, site.port(), [raw])),
                ):
                    seconds, waits = median_wall(work), [0]
                    with ThreadPoolExecutor(1) as pool:
                        sending = pool.submit(work)
                        while not sending.done():
                            waits.append(load.wall_of(partial(milter.play, small)))
                    note = f"other mail waits {1000 * max(waits):.0f} ms at most; "
                    note += f"worker peaks at {peak_megabytes(worker):.0f} MB"
                    show(f"A {name} message, {door}", seconds, note)
            for count in (100, 1000):
                everyone = [f"user{number}@example.test" for number in range(count)]
                prepared = milter.prepare(message(), recipients=everyone)
                show(f"{count:,} recipients, milter", median_wall(partial(milter.play, prepared)))
                work = partial(site.send, message(), everyone)
                show(f"{count:,} recipients, proxy", median_wall(work))
            before = worker.memory_info().rss
            with ExitStack() as idle:
                for _ in range(1000):
                    idle.enter_context(SmtpClient(site.port(), hello=False))
                note = f"{(worker.memory_info().rss - before) / 1e6:.0f} MB more"
                work = partial(load.through_proxy, site.port(), [with_attachment(800)])
                show("1 kB, proxy, beside 1,000 idle connections", median_wall(work), note)

    def _by_milter(self, site, prepared):
        load.through_milter(site.port("milter"), [prepared])

    def commands(self):
        site = self.site()
        site.run("learn", *self.folders(self.taught))
        for command in COMMANDS:
            work = partial(site.run, *command.split(), input=message())
            show(f"`{command}`, start to end", median_wall(work))
        show("`serve`, until ready", load.wall_of(site.start))
        site.kill()

    def evaluate(self):
        for count in (2000, 20_000):
            index = self.scratch / "index"
            index.write_text("".join(f"{label} {path}\n" for label, path in self.corpus[:count]))
            show(
                f"`evaluate`, {count:,}", load.wall_of(partial(self.site().run, "evaluate", index))
            )

    def _fill(self, site, each):
        """Teach `each` of both classes, going round the corpus again with new Message-IDs."""

        def lesson(numbered):
            number, (label, path) = numbered
            kept = lesson_content_of(b"Message-ID: <%d@scale>\r\n" % number + on_the_wire(path))
            user = "tenth" if number % 10 == 0 else "hundredth" if number % 100 == 1 else "root"
            return kept, Vote(Label(label), user, "cli", VoteRank.OPERATOR, time.time())

        classes = [itertools.cycle([it for it in self.corpus if it[0] == label]) for label in Label]
        mail = itertools.islice(
            itertools.chain.from_iterable(zip(*classes, strict=False)), 2 * each
        )
        trainer = Trainer(site.settings, open_database(site.settings), 2)
        lessons = ordered_map(lesson, enumerate(mail), 2)
        with trainer.batch() as batch:
            while some := list(itertools.islice(lessons, 250)):
                trainer.teach(some, batch)
        return trainer

    def ledger(self):
        for each in (10_000, 100_000):
            site, size = self.site(), f"{2 * each:,} lessons"
            trainer = self._fill(site, each)
            stored = sum(it.stat().st_size for it in site.state_dir.glob("*.sqlite*")) / 1e6
            show(f"A refit, {size}", load.wall_of(trainer.refit), f"database {stored:.0f} MB")
            trainer.indexer.path.unlink()
            show(f"An index rebuild, {size}", load.wall_of(partial(site.run, "status")))
            for user in ("hundredth", "tenth"):
                seconds = load.wall_of(partial(site.run, "undo", "--user", user))
                show(f"`undo` of a {user} of {size}", seconds)

    def postgres(self):
        server = PostgresServer(durable=True).start()
        try:
            url = server.new_database()
            database = self._fill(self.site(database=url), 50_000).ledger.database
            size = partial(database.value, "SELECT pg_database_size(current_database())")
            newcomer = self.site(database=url)
            started = time.perf_counter()
            newcomer.start()
            wait_for(lambda: newcomer.get("/readyz")[0] == 200, seconds=600)
            note = f"database {size() / 1e6:.0f} MB"
            show("A new host, 100,000 lessons on PostgreSQL", time.perf_counter() - started, note)
            self._lesson_lag(newcomer, url)
            self._history_cost(newcomer, server, database, size)
            newcomer.kill()
        finally:
            server.remove()

    def _lesson_lag(self, follower, url):
        settings = replace(follower.settings, state_dir=self.scratch / "teacher")
        teacher, lags = Trainer(settings, open_database(settings)), []
        for number in range(10):
            vote = Vote(Label.SPAM, "root", "cli", VoteRank.OPERATOR, time.time())
            teacher.teach([(lesson_content_of(message(f"Lesson {number}")), vote)])
            position = teacher.ledger.state().position
            arrived = partial(lambda goal: follower.metric("ledger_position") == goal, position)
            lags.append(load.wall_of(partial(wait_for, arrived)))
        show("A lesson reaches another host", max(lags), "slowest of 10")

    def _history_cost(self, site, server, database, size):
        def backends_cpu():
            postmaster = psutil.Process(server.process.pid)
            return load.cpu_seconds([postmaster, *postmaster.children()])

        logged = partial(database.value, "SELECT pg_current_wal_lsn() - '0/0'")
        port, meters = site.port("milter"), (backends_cpu, size, logged)
        prepared = load.prepare_for_milter(port, self.unseen)
        before = [meter() for meter in meters]
        load.through_milter(port, prepared)
        wait_for(lambda: database.value("SELECT COUNT(*) FROM history") == len(prepared))
        cpu, stored, log = (
            float(meter() - start) / len(prepared)
            for meter, start in zip(meters, before, strict=True)
        )
        note = f"{stored:,.0f} bytes stored, {log:,.0f} bytes of write-ahead log"
        print(f"| PostgreSQL's CPU for a message's history | {1000 * cpu:.2f} ms | {note} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("index", type=Path)
    parser.add_argument("--only", choices=PARTS, action="append")
    options = parser.parse_args()
    print("| Work | Time | Notes |\n|---|--:|---|")
    with tempfile.TemporaryDirectory() as scratch:
        sizes = SimpleNamespace(taught=3000, messages=6000)
        scale = Scale(Path(scratch), read_index(options.index), sizes)
        for part in options.only or PARTS:
            getattr(scale, part)()


if __name__ == "__main__":
    main()
