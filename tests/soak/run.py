"""Numbered mail through real Postfix, the proxy and the milter, under fire: `make soak`.

The faults take turns during the first half. The second half is calm, so that the same processes
live long enough to show a leak. It needs root, to mount a small disk that it can fill.
"""

import argparse
import itertools
import re
import shutil
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress

import psutil

from nbmilter.errors import StoreError
from nbmilter.learning.trainer import Trainer
from nbmilter.store.held import HeldFilter, HeldStore
from nbmilter.store.outbox import OutboxStore
from nbmilter.store.sql.opening import open_database
from tests.conftest import teach_samples
from tests.samples import RECIPIENT, SENDER
from tests.servers.daemon import Site, merged
from tests.servers.faults import LeapingClock, small_disk
from tests.servers.ports import free_port, wait_for
from tests.servers.postfix import BEFORE_QUEUE, Postfix
from tests.servers.programs import public_folder
from tests.soak.faults import Faults
from tests.soak.traffic import BLOCKER, Traffic

_DISK_MB = 250
_HISTORY_SECONDS = 10
_MOST_MESSAGES_A_FAULT = 1000


def footprint(site):
    processes = site.processes()
    return {
        "memory MB": sum(it.memory_full_info().pss for it in processes) / 1e6,
        "descriptors": sum(it.num_fds() for it in processes),
        "disk MB": shutil.disk_usage(site.state_dir).used / 1e6,
    }


def collect(traffic, postfix, held):
    """Check and remove what has been delivered or held, as the mailbox's owner would."""
    for recipient in (RECIPIENT, BLOCKER):
        for file in list((postfix.mail_dir / recipient.partition("@")[0] / "new").glob("*")):
            traffic.note_arrival(file.read_bytes().replace(b"\n", b"\r\n"), recipient)
            file.unlink()
    with suppress(StoreError):  # The disk is full; the mail will keep.
        for it in list(held.find(HeldFilter())):
            if content := held.content(it.id):
                held.remove(it.id, it.recipients)
                for recipient in it.recipients:
                    traffic.note_arrival(content[1], recipient)


def set_up(stack):
    milter_door, milter = free_port(), f"127.0.0.1:{free_port()}"
    postfix = Postfix(
        BEFORE_QUEUE,
        main="service_throttle_time = 1s\nlocal_header_rewrite_clients =\n",
        master=f"127.0.0.1:{milter_door} inet n - n - - smtpd -o smtpd_milters=inet:{milter}\n",
    ).start()
    stack.callback(postfix.stop)
    folder = public_folder("soak")
    stack.callback(shutil.rmtree, folder)
    settings = {
        "workers": 2,
        "max_bytes_in_flight": 8_000_000,
        "milter": {"listen": milter},
        "smtp": {"next_hop_seconds": 2, "end_of_data_seconds": 2},
        "policy": {"quarantine_at": 500, "block": [{"sender": SENDER, "recipient": BLOCKER}]},
        "history": {"keep_days": _HISTORY_SECONDS / 86_400},
    }
    site = Site(folder, **merged(postfix.filter_settings, settings))
    stack.enter_context(small_disk(site.state_dir, _DISK_MB))
    database = open_database(site.settings)
    stack.callback(database.close)
    teach_samples(Trainer(site.settings, database))
    stack.callback(site.kill)
    return postfix, site, HeldStore(database), [postfix.port, milter_door]


def wait_until_acknowledged(traffic, messages):
    wait_for(lambda: traffic.progress >= messages or traffic.faults, "mail to flow", 120)


def soak(messages):
    """Return the traffic, the faults by name, and the footprints from the calm half."""
    with ExitStack() as stack:
        postfix, site, held, ports = set_up(stack)
        traffic, done = Traffic(ports, messages), threading.Event()
        clock, collecting = LeapingClock(site), threading.Lock()
        site.start()

        def keep_collecting():
            while not done.wait(0.5):
                if collecting.acquire(blocking=False):
                    collect(traffic, postfix, held)
                    collecting.release()

        collector = threading.Thread(target=keep_collecting)
        collector.start()
        stack.callback(done.set)
        inflicted, footprints = Counter(), []
        traffic.allowed = 0
        with traffic:
            faults = Faults(site, postfix, traffic, clock, collecting).all()
            share = min(messages // 2 // len(faults), _MOST_MESSAGES_A_FAULT)
            for fault in itertools.islice(itertools.cycle(faults), messages // 2 // share):
                # A share for each fault, so that all meet mail in flight on any machine.
                start = traffic.allowed
                traffic.allowed += share
                wait_until_acknowledged(traffic, start + share // 5)
                try:
                    fault()
                    wait_until_acknowledged(traffic, traffic.allowed)
                except AssertionError as error:
                    lines = "\n".join(site.log.splitlines()[-40:])
                    error.add_note(f"After {fault.__name__}: {traffic.last_refusal}\n{lines}")
                    raise
                inflicted[fault.__name__] += 1
            traffic.allowed = messages
            while traffic.is_sending:
                with suppress(psutil.NoSuchProcess):
                    footprints.append(footprint(site))
                time.sleep(min(messages / 10_000, 5))
        held.database.close()  # This thread's connection is to a file that has been replaced.
        wait_for(lambda: not OutboxStore(held.database).find(1), "the outbox to empty", 120)
        postfix.settle(120)
        done.set()
        collector.join()
        collect(traffic, postfix, held)
        for traceback in re.findall(r"Traceback.*(?:\n  .*)*", site.log):
            assert re.search("MemoryError|Cannot allocate memory|start new thread", traceback), (
                traceback
            )
    return traffic, inflicted, footprints


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=200_000)
    started = time.monotonic()
    traffic, inflicted, footprints = soak(parser.parse_args().messages)
    repeats = traffic.arrived.total() - len(traffic.arrived)
    print(f"{len(traffic.acknowledged):,} acknowledged in {time.monotonic() - started:.0f} s")
    print(f"{len(traffic.lost())} lost, {len(traffic.faults)} altered or refused")
    print(f"{traffic.copies:,} separately stamped copies")
    print(f"{traffic.retries:,} retries, {repeats} arrived twice")
    print(f"{inflicted.total()} faults: {dict(inflicted)}")
    # The first third of the calm half is left out: the caches are filling.
    third = len(footprints) // 3
    is_flat = True
    for name in footprints[0]:
        earlier, later = (
            max(it[name] for it in part) for part in (footprints[third:-third], footprints[-third:])
        )
        print(f"peak {name}: {earlier:.0f}, then {later:.0f}")
        is_flat &= later <= 1.1 * earlier
    assert not traffic.lost() and not traffic.faults, traffic.faults[:3]
    assert is_flat, "the footprint grew by more than a tenth"


if __name__ == "__main__":
    main()
