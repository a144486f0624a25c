"""`imap sync` against a private Dovecot: a first pass, and a pass over unchanged accounts.

Run as root: python -m tests.benchmarks.imap
"""

import argparse
import json
import os
import subprocess
import sys
import tarfile
import time
from itertools import cycle, islice
from pathlib import Path

from tests import samples
from tests.servers.daemon import CHECKOUT, Site
from tests.servers.dovecot import Dovecot
from tests.servers.ports import wait_for

_CORPUS = CHECKOUT.parent / "shared/data/spamassassin.tar.xz"
_SPAM_SHARE = 0.3
# A child's peak memory starts at its parent's size, so a small process has to stand in between.
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print([used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6])
"""


def _mail(corpus):
    """Return spam and ham: real mail if the corpus is there, else the small invented samples."""
    if not corpus.exists():
        print(f"{corpus} is missing, so the mail is invented, and smaller than real mail.")
        return [[write(number) for number in range(2000)] for write in (samples.spam, samples.ham)]
    spam, ham = [], []
    with tarfile.open(corpus) as archive:
        for member in archive:
            if member.isfile() and "/data/" in member.name:
                raw = archive.extractfile(member).read()
                raw = raw.partition(b"\n")[2] if raw.startswith(b"From ") else raw
                (ham if "ham" in Path(member.name).name else spam).append(raw)
    return spam, ham


def _distinct(messages, number, tag):
    for place, raw in enumerate(islice(cycle(messages), number)):
        yield b"Message-ID: <%d.%b@benchmark.test>\n%b" % (place, tag.encode(), raw)


def _sync(site):
    """Return the accounts' reports, wall and CPU seconds, and peak memory in MB."""
    measured = [sys.executable, "-c", _MEASURE, *site.command, "imap", "sync", "--json"]
    started = time.perf_counter()
    output = subprocess.run(measured, stdout=subprocess.PIPE, cwd=CHECKOUT, check=True).stdout
    seconds = time.perf_counter() - started
    *reports, (cpu, megabytes) = map(json.loads, output.splitlines())
    return reports, seconds, cpu, megabytes


def _first_pass(dovecot, spam, ham, number):
    spams = int(number * _SPAM_SHARE)
    dovecot.fill("big", "Junk", _distinct(spam, spams, "big"), flags="")
    dovecot.fill("big", "INBOX", _distinct(ham, number - spams, "big"))
    imap = {"accounts": [dovecot.account("big")], "first_sync_messages": number}
    site = Site(dovecot.folder / "first", imap=imap)
    [report], seconds, cpu, megabytes = _sync(site)
    learned = report["spam"] + report["ham"]
    print(
        f"First pass, refit included: {learned:,} lessons in {seconds:.1f} s "
        f"({learned / seconds:,.0f} a second), {cpu:.1f} s of CPU, {megabytes:.0f} MB at most"
    )
    return learned == number and learned / seconds >= 500 and megabytes < 200


def _unchanged_pass(dovecot, spam, ham, users):
    for user in users:
        dovecot.fill(user, "Junk", _distinct(spam, 5, user), flags="")
        dovecot.fill(user, "INBOX", _distinct(ham, 15, user))
    account = dovecot.master_account(dovecot.folder / "listed", users)
    site = Site(dovecot.folder / "unchanged", imap={"accounts": [account]})

    def logouts(number):
        def logged():
            lines = [line for line in dovecot.log.splitlines() if "imap(user" in line]
            return len(lines) >= number and lines

        return wait_for(logged, "Dovecot's log")

    _sync(site)
    logouts(len(users))
    reports, seconds, cpu, megabytes = _sync(site)
    # Dovecot counts the headers and bodies that each session fetched.
    idle = [" hdr_count=0 " in it and " body_count=0 " in it for it in logouts(2 * len(users))]
    fetching = idle[len(users) :].count(False)
    print(
        f"{len(reports)} unchanged accounts: {fetching} of them fetched a message; "
        f"{seconds:.1f} s, {cpu:.1f} s of CPU, {megabytes:.0f} MB at most"
    )
    return not fetching


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=50_000)
    parser.add_argument("--accounts", type=int, default=200)
    parser.add_argument("--corpus", type=Path, default=_CORPUS, help="spamassassin.tar.xz")
    options = parser.parse_args()
    spam, ham = _mail(options.corpus)
    users = [f"user{number}" for number in range(options.accounts)]
    print(f"{os.cpu_count()} cores, shared with Dovecot; load average {os.getloadavg()[0]:.1f}")
    dovecot = Dovecot(users=["big"], spare_users=options.accounts).start()
    try:
        met = [
            _first_pass(dovecot, spam, ham, options.messages),
            _unchanged_pass(dovecot, spam, ham, users),
        ]
    finally:
        dovecot.stop()
    print(f"Targets {'met' if all(met) else 'MISSED'}; load average {os.getloadavg()[0]:.1f}")
    return 0 if all(met) else 1


if __name__ == "__main__":
    raise SystemExit(main())
