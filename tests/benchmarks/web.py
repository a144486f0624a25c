"""Time every page of a running daemon on a large site: `python -m tests.benchmarks.web`."""

import argparse
import os
import statistics
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from random import Random

from nbmilter.config.values import DAY
from nbmilter.learning.content import lesson_content_from
from nbmilter.learning.trainer import Trainer
from nbmilter.mail.addresses import envelope_path
from nbmilter.mail.extract import extract_message, pack
from nbmilter.mail.ids import new_id
from nbmilter.quarantine.digests.links import make_token
from nbmilter.records import Envelope, Label, Verdict, Vote, VoteRank
from nbmilter.store.held import Held, HeldStore
from nbmilter.store.history import HistoryEntry, HistoryStore, KeptExtract
from nbmilter.store.history_index import HistoryIndex
from nbmilter.store.marks import read_mark
from nbmilter.store.sql.database import batches
from nbmilter.store.sql.opening import open_database
from nbmilter.store.traffic import count_traffic
from nbmilter.store.web.secret import signing_key
from tests import samples
from tests.servers.daemon import Site
from tests.servers.ports import free_port, wait_for
from tests.servers.postgres import PostgresServer
from tests.web.support import PASSWORD, Visitor

TARGET_MS = 200
REPEATS = 7
PEOPLE = [f"user{number}@example.test" for number in range(1000)]
BUSIEST = PEOPLE[0]  # A tenth of all mail is for this mailbox.
RARE_WORD = "xylophone"  # In just over a page of subjects, so a search for it reads all.


def invented_mail(count, days):
    """Yield the id, time, sender, recipient, author, subject and score, in order of arrival."""
    random, now = Random(count), time.time()
    extracts = [extract_message(samples.spam(number)) for number in range(500)]
    for number in range(count):
        at, extract = now - days * DAY * (1 - number / count), random.choice(extracts)
        to = BUSIEST if random.random() < 0.1 else random.choice(PEOPLE)
        sender = f"bounce-{random.getrandbits(40):x}@mailer{random.randrange(9999)}.example"
        subject = f"{extract.subject}, order {number} {RARE_WORD * (number % (count // 51) == 0)}"
        yield new_id(at), at, sender, to, extract.sender, subject, random.gauss(14, 4)


def fill_quarantine(database, count):
    store, message = HeldStore(database), samples.spam(0) + b"<p>Act now, and save.</p>\r\n" * 100
    for some in batches(list(invented_mail(count, 29)), 5000):
        with database.transaction():
            for id, at, sender, to, author, subject, score in some:
                held = Held(id, at, sender, author, subject, score, 0.99, len(message), "", [to])
                paths = [envelope_path(f"<{it}>".encode()) for it in (sender, to)]
                store.add(held, Envelope(paths[0], paths[1:]), message)
    return id


def fill_history(database, count):
    store, packed = HistoryStore(database), pack(extract_message(samples.spam(0)))
    entries = []
    for id, at, *names, score in invented_mail(count, 6.9):
        outcome = ("spam", "quarantine", score) if score > 14 else ("ham", "forward", score - 20)
        entries.append(HistoryEntry(id, at, *names, *outcome, "", id[-10:].upper(), "250 2.0.0 Ok"))
        if len(entries) == 10_000:
            with database.transaction():
                store.add(entries, [KeptExtract(id, b"", packed)])
                count_traffic(database, entries)
            entries.clear()
    HistoryIndex(database).extend()  # As the daemon would have, minute by minute.
    return database.value("SELECT MAX(id) FROM history_extracts")


def fill_ledger(trainer, count):
    extracts = {
        label: [extract_message(write(number)) for number in range(400)]
        for label, write in ((Label.SPAM, samples.spam), (Label.HAM, samples.ham))
    }
    teachings = []
    for number, (id, at, _, to, *_) in enumerate(invented_mail(count, 29)):
        label = Label.SPAM if number % 2 else Label.HAM
        verdict = Verdict(label) if number % 101 else Verdict.UNSURE
        content = lesson_content_from(id.encode(), extracts[label][number // 2 % 400], verdict)
        teachings.append((content, Vote(label, to, "imap", VoteRank.AGREEMENT, at)))
    with trainer.batch() as batch:
        trainer.teach(teachings, batch)


def fill_audit(database, count):
    rows = [
        (at, to, "192.0.2.7", "view", id, "", f"{to} 192.0.2.7 view {id}")
        for id, at, _, to, *_ in invented_mail(count, 300)
    ]
    with database.transaction():
        database.insert("audit", "done_at, actor, client, action, target, detail, searchable", rows)


def pages(held, held_id, entry_id, link):
    return {
        "Quarantine": "/quarantine",
        "Quarantine, last page": f"/quarantine?page={max(held // 50, 1)}",
        "Quarantine, by score": "/quarantine?order=lowest",
        "Quarantine, by score, last page": f"/quarantine?order=highest&page={max(held // 50, 1)}",
        "Quarantine, score range": "/quarantine?min=10&max=20",
        "Quarantine, narrow score range": "/quarantine?min=27",
        "Quarantine, last week by score": "/quarantine?period=7d&order=lowest",
        "Quarantine, last hour by score": "/quarantine?period=1h&order=lowest",
        "Quarantine, one recipient": f"/quarantine?recipient={PEOPLE[1]}",
        "Quarantine, busiest recipient": f"/quarantine?recipient={BUSIEST}&order=lowest",
        "Quarantine search, common word": "/quarantine?q=watches",
        "Quarantine search, common word, by score": "/quarantine?q=order&order=lowest",
        "Quarantine search, rare word": f"/quarantine?q={RARE_WORD}",
        "Quarantine search, no match": "/quarantine?q=nowhere",
        "Quarantine search, no match, by score": "/quarantine?q=nowhere&order=lowest",
        "Quarantine search, no match, score range": "/quarantine?q=nowhere&min=1&max=30",
        "Quarantine search, three words": f"/quarantine?q=example+order+{RARE_WORD}",
        "Held message": f"/held/{held_id}",
        "Recipient's list": link,
        "Recipient's search, no match": f"{link}?q=nowhere",
        "Overview": "/",
        "Overview, 30 days": "/?period=30d",
        "History": "/history",
        "History search, recipient": f"/history?q={PEOPLE[1]}",
        "History search, X-Spam-Id": f"/history?q={entry_id}",
        "History search, no match in a day": "/history?q=nowhere&period=24h",
        "History search, no match": "/history?q=nowhere",
        "History search, no such address": "/history?q=user1234@example.test",
        "History search, no such queue id": "/history?q=4F2A9C01D7",
        "History search, words that never meet": f"/history?q={PEOPLE[1]}+{PEOPLE[2]}",
        "History entry": f"/history/{entry_id}",
        "Lessons": "/lessons",
        "Lessons of one user": f"/lessons?user={BUSIEST}",
        "Lessons search, no match": "/lessons?q=nowhere",
        "Lessons of one source": "/lessons?source=digest",
        "Undo, counting": "/lessons/undo?label=spam",
        "Senders": "/senders",
        "Explain": "/explain",
        "Audit": "/audit",
        "Audit search, no match": "/audit?q=nowhere",
    }


def milliseconds(visitor, path):
    started = time.perf_counter()
    answer = visitor.get(path, follow=False)
    assert answer.status == 200, (path, answer.status)
    return 1000 * (time.perf_counter() - started)


def measure(site, options):
    database = open_database(site.settings)
    held_id = fill_quarantine(database, options.held)
    entry_id = fill_history(database, options.history)
    fill_ledger(Trainer(site.settings, database), options.lessons)
    fill_audit(database, options.lessons)
    if options.postgres:
        database.execute("VACUUM ANALYZE")  # As autovacuum would have, over the days.
    link = f"/my/{make_token(signing_key(database), BUSIEST, time.time() + DAY)}"
    site.run("web", "password", input=PASSWORD.encode())
    site.start()
    # There is no next hop, so the daemon's first digests fail; that work is not to be timed.
    wait_for(lambda: read_mark(database, "digests_failed"), "the first digests", 300)
    visitor = Visitor(site.port("web"))
    visitor.log_in()
    print(
        f"{'PostgreSQL' if options.postgres else 'SQLite'}: {options.held:,} held, "
        f"{options.history:,} verdicts, {options.lessons:,} lessons and audit entries; "
        f"load {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores\n"
    )
    print(f"| Page | Median of {REPEATS}, ms | Slowest, ms |\n|---|--:|--:|")
    slowest = 0
    for name, path in pages(options.held, held_id, entry_id, link).items():
        times = [milliseconds(visitor, path) for _ in range(REPEATS)]
        print(f"| {name} | {statistics.median(times):.0f} | {max(times):.0f} |", flush=True)
        if name.startswith(("Quarantine", "Recipient")):
            slowest = max(slowest, statistics.median(times))
    print(f"\nSlowest list or search of held mail: {slowest:.0f} ms (target: {TARGET_MS} ms)")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--held", type=int, default=100_000)
    parser.add_argument("--lessons", type=int, default=100_000)
    parser.add_argument("--history", type=int, default=1_000_000, help="a multiple of 10,000")
    parser.add_argument("--postgres", action="store_true")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "mailboxes").write_text(BUSIEST)
        url = None
        if options.postgres:
            server = PostgresServer().start()
            stack.callback(server.remove)
            url = server.new_database()
        site = Site(
            folder,
            database=url,
            web={"listen": f"127.0.0.1:{free_port()}"},
            digest={"mailboxes_file": "mailboxes"},
        )
        stack.callback(site.kill)
        measure(site, options)


if __name__ == "__main__":
    main()
