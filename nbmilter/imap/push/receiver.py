"""Receiving the moves that Dovecot reports. Reading never waits for the database.

Reports are read one at a time, so that a move and its reversal are taught in their order.
"""

import logging
import socket
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing

from nbmilter.config.doors import DEFAULT_MAX_MESSAGE_BYTES
from nbmilter.config.settings import Settings
from nbmilter.imap.failures import Cause, ImapError
from nbmilter.imap.push.protocol import read_report
from nbmilter.imap.retry import next_wait, report
from nbmilter.learning.mailbox.claims import Feedback, VoteCounts, teach
from nbmilter.learning.trainer import LESSONS_A_TRANSACTION, Trainer

log = logging.getLogger(__name__)

_ACCEPT_SECONDS = 0.2
_READ_SECONDS = 3
_READ_BYTES = 1 << 20
# An extract is a few kilobytes, so this bounds what an outage of the database can pile up.
_MOST_WAITING = 5000


class PushReceiver:
    """Takes reports from the push socket. Run `receive` and `teach_waiting` in a thread each."""

    def __init__(
        self,
        settings: Settings,
        trainer: Trainer,
        listener: socket.socket,
        stop: threading.Event,
        poll: Callable[[str], None],
    ) -> None:
        """`poll` is given the name of each user who has moved mail."""
        self._poll = poll
        self._settings = settings
        self._trainer = trainer
        self._listener = listener
        self._stop = stop
        self._waiting: deque[Feedback] = deque()
        self._news = threading.Event()
        self._is_receiving = True

    def receive(self) -> None:
        self._listener.settimeout(_ACCEPT_SECONDS)
        while not self._stop.is_set():
            try:
                connection, _ = self._listener.accept()
            except TimeoutError:
                continue
            except OSError as error:
                report("push", ImapError(Cause.PUSH, f"cannot accept: {error.strerror}"))
                self._stop.wait(_READ_SECONDS)
                continue
            try:
                with closing(connection):
                    self._take(_read_request(connection))
            except Exception as error:
                report("push", error)
        self._is_receiving = False
        self._news.set()

    def teach_waiting(self) -> None:
        while self._is_receiving or self._waiting:
            if not self._waiting:
                self._news.wait()
                self._news.clear()
                continue
            count = min(len(self._waiting), LESSONS_A_TRANSACTION)
            claims = [self._waiting.popleft() for _ in range(count)]
            try:
                teach(self._trainer, claims, "push")
                _log_lessons(claims)
            except Exception as error:
                if (kind := report("push", error)) is Cause.STORE:
                    self._waiting.extendleft(reversed(claims))
                    if self._stop.is_set():
                        return
                    self._stop.wait(next_wait(kind, 0))

    def _take(self, request: bytes) -> None:
        if not request:
            return  # `doctor` only checks that we listen.
        if len(self._waiting) >= _MOST_WAITING:
            raise ImapError(Cause.PUSH, f"dropped: {_MOST_WAITING:,} reports are waiting already")
        pushed = read_report(request, self._settings)
        self._waiting.extend(pushed.feedback)
        self._news.set()
        # Polling must see the message in Junk, or it could not tell later that it has left.
        if pushed.is_move:
            self._poll(pushed.user)


def _read_request(connection: socket.socket) -> bytes:
    request = bytearray()
    deadline = time.monotonic() + _READ_SECONDS
    try:
        while len(request) <= DEFAULT_MAX_MESSAGE_BYTES:
            if (left := deadline - time.monotonic()) <= 0:
                raise TimeoutError("timed out")
            connection.settimeout(left)
            if not (data := connection.recv(_READ_BYTES)):
                return bytes(request)
            request += data
    except OSError as error:
        raise ImapError(Cause.PUSH, f"cannot read a report: {error}") from None
    raise ImapError(Cause.PUSH, f"dropped: over {DEFAULT_MAX_MESSAGE_BYTES:,} bytes")


def _log_lessons(claims: list[Feedback]) -> None:
    tallies: dict[str, VoteCounts] = {}
    for claim in claims:
        if claim.outcome:
            tallies.setdefault(claim.user, VoteCounts()).add(claim.label, claim.outcome)
    for user, tally in tallies.items():
        log.info("imap: %s by push: learned %s", user, tally)
