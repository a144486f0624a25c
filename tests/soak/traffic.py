"""Numbered mail, sent as a real sender would: again and again until it is acknowledged."""

import re
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count, islice

from tests.samples import RECIPIENT, bulk, gtube, ham, spam
from tests.servers.client import SmtpClient

_NUMBER = re.compile(rb"\nX-Number: (\d+)\r\n")
_HELD_EVERY = 25
_SPLIT_EVERY = 15
_FIRST_LARGE = 10**9
BLOCKER = "bob@example.test"
"""He has blocked every sender, so he gets a separate copy of the good mail that names him."""


def recipients_of(number):
    is_split = number < _FIRST_LARGE and number % _SPLIT_EVERY == 0
    return [RECIPIENT, BLOCKER] if is_split else [RECIPIENT]


def numbered(number):
    label = b"X-Number: %d\r\n" % number
    awkward = b".\r\n..\r\n\xe9\xff %d\r\n" % number + b"padding\r\n" * (number % 700)
    if number >= _FIRST_LARGE:
        raw = gtube(awkward + bulk(4), subject=f"Large {number}.")
    elif number % _HELD_EVERY == 0:
        raw = gtube(awkward, subject=f"Held {number}.")
    else:
        raw = (spam if number % 3 else ham)(number) + awkward
    return raw.replace(b"\r\n", b"\r\n" + label, 1)


class Traffic:
    """Sends the numbers below `total`, to each of `ports` in turn, and checks what arrives."""

    def __init__(self, ports, total, senders=6):
        self.allowed = total
        """Senders wait before any number from this one on."""
        self.acknowledged = set()
        self.retries = 0
        self.last_refusal = None
        self.arrived = Counter()
        self.faults = []
        self.copies = 0
        """How many separately stamped copies have arrived."""
        self._numbers = iter(range(total))
        self._large_numbers = count(_FIRST_LARGE)
        self._ports = ports
        self._large_acknowledged = 0
        self._stopping = False
        self._threads = [
            threading.Thread(target=self._send, args=(self._numbers,), daemon=True)
            for _ in range(senders)
        ]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *exception):
        self._stopping = True
        for thread in self._threads:
            thread.join()

    @property
    def is_sending(self):
        return any(thread.is_alive() for thread in self._threads)

    def note_arrival(self, raw, recipient):
        """Call this with every message that was delivered or is held."""
        found = _NUMBER.search(raw)
        if found and raw.endswith(numbered(int(found[1]))):
            self.arrived[int(found[1]), recipient] += 1
            self.copies += recipient == BLOCKER and b"reason=blocked" in raw
        else:
            self.faults.append(f"altered: {raw[:2000]!r}")

    def lost(self):
        owed = {(number, to) for number in self.acknowledged for to in recipients_of(number)}
        return owed - self.arrived.keys()

    def send_large_spam(self, at_once):
        with ThreadPoolExecutor(at_once) as senders:
            list(senders.map(self._send, [[n] for n in islice(self._large_numbers, at_once)]))
        self._large_acknowledged += at_once

    @property
    def progress(self):
        """How many of the numbers below `total` have been acknowledged."""
        return len(self.acknowledged) - self._large_acknowledged

    def _send(self, numbers):
        ports = self._ports
        for number in numbers:
            while _FIRST_LARGE > number >= self.allowed and not self._stopping:
                time.sleep(0.01)
            attempts = 0
            while not self._stopping and not self._attempt(
                ports[(number + attempts) % len(ports)], number
            ):
                attempts += 1
                self.retries += 1
                time.sleep(0.05)
            if self._stopping:
                return

    def _attempt(self, port, number):
        with suppress(OSError), SmtpClient(port) as client:
            # A 250 for the message says nothing of a recipient who was deferred.
            refusals = [it for it in client.begin(recipients_of(number)) if it.code != 250]
            reply = refusals[0] if refusals else client.data(numbered(number))
            if reply.code == 250:
                self.acknowledged.add(number)
            elif reply.code >= 500:
                self.faults.append(f"{number} was refused for good: {reply}")
            self.last_refusal = self.last_refusal if reply.code == 250 else (number, port, reply)
            # Any other reply leaves the message with its sender, even a stray 354 after the dot.
            return reply.code == 250 or reply.code >= 500
        return False
