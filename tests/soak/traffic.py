"""Numbered mail, sent as a real sender would: again and again until it is acknowledged."""

import re
import threading
import time
from collections import Counter
from contextlib import suppress

from tests.samples import gtube, ham, spam
from tests.servers.client import SmtpClient

_NUMBER = re.compile(rb"\nX-Number: (\d+)\r\n")
_HELD_EVERY = 25


def numbered(number):
    label = b"X-Number: %d\r\n" % number
    awkward = b".\r\n..\r\n\xe9\xff %d\r\n" % number + b"padding\r\n" * (number % 700)
    if number % _HELD_EVERY == 0:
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
        self.arrived = Counter()
        self.faults = []
        self._numbers = iter(range(total))
        self._stopping = False
        self._threads = [
            threading.Thread(target=self._send, args=(ports,), daemon=True) for _ in range(senders)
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

    def note_arrival(self, raw):
        """Call this with every message that was delivered or is held."""
        found = _NUMBER.search(raw)
        if found and raw.endswith(numbered(int(found[1]))):
            self.arrived[int(found[1])] += 1
        else:
            self.faults.append(f"altered: {raw[:2000]!r}")

    def lost(self):
        return self.acknowledged - self.arrived.keys()

    def _send(self, ports):
        for number in self._numbers:
            while number >= self.allowed and not self._stopping:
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
            reply = client.send(numbered(number))
            if reply.code == 250:
                self.acknowledged.add(number)
            elif reply.code >= 500:
                self.faults.append(f"{number} was refused for good: {reply}")
            return not 400 <= reply.code < 500
        return False
