"""What do proof and correspondents cost, and does silent DNS hold up other mail?

python -m tests.benchmarks.senders INDEX
"""

import argparse
import random
import shutil
import statistics
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from nbmilter.config.dns import DnsSettings
from nbmilter.config.settings import CorrespondentSettings
from nbmilter.config.values import Address
from nbmilter.evaluation.corpus import from_index
from nbmilter.filtering.filter import Filter
from nbmilter.mail.extract import extract_message
from nbmilter.mail.outgoing import SentHeader, SentMessage
from nbmilter.memories.correspondence import refresh_correspondence
from nbmilter.records import VoteRank
from nbmilter.store.correspondence import CorrespondenceStore
from nbmilter.store.sql.sqlite import Sqlite
from tests.benchmarks.corrections import REPORTER, Site, to
from tests.samples import ham, message
from tests.servers import daemon
from tests.servers.client import SmtpClient
from tests.servers.dns import empty_resolver, silent_resolver
from tests.servers.next_hop import NextHop

TAUGHT, JUDGED, TURN = 13_000, 6000, 100
WAITING_SENDERS, ROUNDS, TIMED_A_ROUND = 50, 10, 200


def knowing(settings, folder, authors):
    """Return a verifying filter on a copy of the state, whose user has written to `authors`."""
    shutil.copytree(settings.state_dir, folder)
    settings = replace(settings, state_dir=folder, dns=DnsSettings(Address(empty_resolver())))
    sent = [
        SentMessage(REPORTER, REPORTER, (it,), f"id-{it}", time.time(), False) for it in authors
    ]
    with closing(Sqlite(folder)) as database:
        CorrespondenceStore(database).add(sent)
        refresh_correspondence(settings, database)
    return Filter(settings.verifying())


def measure_cost(folder, samples):
    site, raw = Site(folder / "site"), [it.content for it in samples[TAUGHT : TAUGHT + JUDGED]]
    with closing(site.database):
        lessons = [(extract_message(it.content), it.label, "root") for it in samples[:TAUGHT]]
        site.teach(lessons, VoteRank.OPERATOR)
        site.filter()
    authors = sorted({SentHeader(it.content).author for it in samples})
    filters = {
        "off": Filter(replace(site.settings, correspondents=CorrespondentSettings(keep_days=0))),
        "a tenth known": knowing(site.settings, folder / "tenth", authors[::10]),
        "all known": knowing(site.settings, folder / "all", authors),
    }
    envelope, chance = to(REPORTER), random.Random(1)
    # This also loads the libraries, which a worker does once.
    assert all(it.judge(raw[0], envelope).assessment.ready for it in filters.values())
    assert any(filters["all known"].judge(it, envelope).proof for it in raw)
    proofs, seconds = dict.fromkeys(filters, 0), dict.fromkeys(filters, 0.0)
    for start in range(0, len(raw), TURN):
        for name, filter in chance.sample(list(filters.items()), len(filters)):
            started = time.process_time()
            for it in raw[start : start + TURN]:
                judgement = filter.judge(it, envelope)
                filter.correspondents.news_of_lists(judgement.extract)
                proofs[name] += bool(judgement.proof)
            seconds[name] += time.process_time() - started
    print(f"{len(raw)} messages, {len(authors)} authors")
    for name, taken in seconds.items():
        print(f"{name}: {1000 * taken / len(raw):.3f} ms of CPU, {proofs[name]} needed proof")


def measure_silence(folder):
    hop, times = NextHop(), {False: [], True: []}
    with silent_resolver() as (address, _):
        site = daemon.Site(
            folder / "daemon",
            smtp={"next_hop": hop.address},
            dns={"resolver": address},
            policy={"allow": ["example.org"]},
        ).start()

        def wait_for_dns(domain):
            with SmtpClient(site.port()) as client:
                client.command("XFORWARD ADDR=192.0.2.1")
                assert client.send(message(author=f"a@{domain}"), sender=f"a@{domain}").code == 250

        try:
            for turn in range(2 * ROUNDS):
                names = [f"{turn}-{n}.example.org" for n in range(WAITING_SENDERS * (turn % 2))]
                waiting = [threading.Thread(target=wait_for_dns, args=(it,)) for it in names]
                for thread in waiting:
                    thread.start()
                time.sleep(0.7)
                with SmtpClient(site.port()) as client:
                    for number in range(TIMED_A_ROUND):
                        started = time.perf_counter()
                        assert client.send(ham(number)).code == 250
                        times[bool(waiting)].append(1000 * (time.perf_counter() - started))
                for thread in waiting:
                    thread.join()
            print(f"Waited in vain: {site.metric('sender_proofs_total', result='unknown'):.0f}")
        finally:
            site.kill()
            hop.stop()
    for hangs, taken in times.items():
        marks = statistics.quantiles(taken, n=100)
        print(f"DNS {'hangs' if hangs else 'idle'}: median {marks[49]:.1f} ms, p99 {marks[98]:.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("index", type=Path)
    index = parser.parse_args().index
    with tempfile.TemporaryDirectory() as folder:
        measure_cost(Path(folder), list(from_index(index).samples))
        measure_silence(Path(folder))


if __name__ == "__main__":
    main()
