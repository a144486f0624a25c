"""Sending the outbox's copies through the release route.

A worker sends those that it has stored, as soon as the original has been accepted. The maintenance
process of any host sends what is left. A copy is removed only after it has been taken, so a crash
or a lost reply can repeat one, but never loses one.
"""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from nbmilter.config.settings import Settings
from nbmilter.config.values import DAY
from nbmilter.errors import DeliveryError, StoreError
from nbmilter.mail.stamp import stamp_message
from nbmilter.metrics import COPIES, OUTBOX_MESSAGES
from nbmilter.quarantine.release import Deliver, MessageRefusedError
from nbmilter.records import Envelope, EnvelopePath
from nbmilter.store.clock import trusted_now
from nbmilter.store.fates import Fate, FateStore
from nbmilter.store.outbox import CLAIM_SECONDS, CopyState, CopyStatus, OutboxStore, StampedCopy
from nbmilter.store.sql.database import Database

log = logging.getLogger(__name__)

_SENDERS = 4
_MOST_QUEUED = 500
_RECORDING_ATTEMPTS = 60
_LAST_SENDING_SECONDS = 5
_LOOK_SECONDS = 1
_EXPIRY_SECONDS = 60


class Courier:
    """One process's threads that deliver copies, and its claims on their messages."""

    def __init__(self, settings: Settings, database: Database, deliver: Deliver) -> None:
        self._database = database
        self._store = OutboxStore(database)
        self._fates = FateStore(database, keeps_history=settings.history.keep_days > 0)
        self._keep_seconds = settings.quarantine.keep_days * DAY
        self._deliver = deliver
        self._senders = ThreadPoolExecutor(_SENDERS, "courier")
        self._claimed: set[str] = set()
        self._queued: set[str] = set()
        self._has_sent = threading.Condition()
        self._closed = threading.Event()
        threading.Thread(target=self._keep_claims, name="claims", daemon=True).start()

    def keep_back(self, id: str) -> None:
        """Let nobody send a message's copies until `send` or `let_go`, or until we die."""
        self._claimed.add(id)

    def let_go(self, id: str) -> None:
        self._claimed.discard(id)

    def send(self, id: str) -> None:
        """Start on a message that is ours. Behind a long queue, it is left for a later round."""
        if len(self._queued) >= _MOST_QUEUED:
            self.let_go(id)
        elif id not in self._queued:
            self._claimed.add(id)
            self._queued.add(id)
            try:
                self._senders.submit(self._attempt, id)
            except RuntimeError as error:  # No thread can be started. The sender still gets 250.
                log.error("%s: its copies must wait: %s", id, error)
                self._finish(id)

    def send_due(self) -> None:
        """Start on all that is due, claiming no more at a time than the threads can take."""
        while not self._closed.is_set() and self._await_fewer_than(_SENDERS, _LOOK_SECONDS):
            ids = self._store.claim_due(_SENDERS)
            for id in ids:
                self.send(id)
            if len(ids) < _SENDERS:
                return
            self._measure()

    def expire(self) -> None:
        """Delete the copies that were refused long ago. Those that wait are never given up."""
        for entry in self._store.refused_before(trusted_now(self._database) - self._keep_seconds):
            refused = [it for it in entry.copies if it.state is CopyState.REFUSED]
            for it in refused:
                log.warning("%s: the refused copy for %s has expired", entry.id, it.recipient)
            self._remove(entry.id, [it.recipient for it in refused], Fate.EXPIRED)

    def look_after_outbox(self, stop: threading.Event) -> None:
        """Retry, measure and expire until `stop` is set."""
        expire_at, complaint = 0.0, None
        while True:
            try:
                self._reconnect_if_stale()
                self._measure()
                self.send_due()
                if time.monotonic() > expire_at:
                    self.expire()
                    expire_at = time.monotonic() + _EXPIRY_SECONDS
                complaint = None
            except Exception as error:
                if str(error) != complaint:
                    log.error("outbox: %s", error, exc_info=not isinstance(error, StoreError))
                complaint = str(error)
            if stop.wait(_LOOK_SECONDS):
                return

    def close(self) -> None:
        """Give the copies that are on their way a moment. Another process sends the rest."""
        self._await_fewer_than(1, _LAST_SENDING_SECONDS)
        self._closed.set()

    def _await_fewer_than(self, messages: int, seconds: float) -> bool:
        with self._has_sent:
            return self._has_sent.wait_for(lambda: len(self._queued) < messages, seconds)

    def _reconnect_if_stale(self) -> None:
        """Only a write notices a server that has restarted, or a file that has been replaced."""
        self._database.probe()

    def _measure(self) -> None:
        for state, messages in self._store.counts().items():
            OUTBOX_MESSAGES.labels(state).set(messages)

    def _keep_claims(self) -> None:
        while not self._closed.wait(CLAIM_SECONDS / 4):
            with suppress(StoreError, MemoryError):  # At worst, a copy is sent twice.
                self._store.renew_claims(sorted(self._claimed.copy()))

    def _attempt(self, id: str) -> None:
        try:
            self._reconnect_if_stale()
            content, copies = self._store.content(id), self._store.waiting_copies(id)
            if content:
                taken = [self._send_copy(id, *content, copy) for copy in copies]
                self._store.end_attempt(id, made_progress=any(taken))
        except Exception as error:
            is_bug = not isinstance(error, StoreError)
            log.error("%s: its copies must wait: %s", id, error, exc_info=is_bug)
        finally:
            self._finish(id)

    def _finish(self, id: str) -> None:
        self.let_go(id)
        with self._has_sent:
            self._queued.discard(id)
            self._has_sent.notify_all()

    def _send_copy(self, id: str, sender: EnvelopePath, message: bytes, copy: StampedCopy) -> bool:
        """Return whether anyone got it."""
        addresses = [path.address for path in copy.recipients]
        try:
            pieces = stamp_message(message, copy.headers)
            failures = _failures(self._deliver(Envelope(sender, copy.recipients), pieces))
        except MessageRefusedError as error:
            failures = _failures(error.replies)
        except DeliveryError as error:
            failures = [CopyStatus(to, CopyState.WAITING, str(error)) for to in addresses]
        refused = [it.recipient for it in failures if it.state is CopyState.REFUSED]
        taken = sorted(set(addresses).difference(it.recipient for it in failures))
        _report(id, taken, failures)

        def record() -> None:
            with self._database.transaction():
                self._store.note_failures(id, failures)
                self._fates.note(id, refused, Fate.REFUSED)
                self._remove(id, taken, Fate.DELIVERED)

        _persist(record)
        return bool(taken)

    def _remove(self, id: str, recipients: list[str], fate: Fate) -> None:
        with self._database.transaction():
            self._store.remove(id, recipients)
            self._fates.note(id, recipients, fate)


def _failures(replies: dict[str, str]) -> list[CopyStatus]:
    return [
        CopyStatus(to, CopyState.REFUSED if reply.startswith("5") else CopyState.WAITING, reply)
        for to, reply in replies.items()
    ]


def _report(id: str, taken: list[str], failures: list[CopyStatus]) -> None:
    if taken:
        COPIES.labels("delivered").inc()
        log.info("%s: a copy was delivered to %s", id, _some_of(taken))
    for state, result in ((CopyState.WAITING, "deferred"), (CopyState.REFUSED, "refused")):
        if failed := [it for it in failures if it.state is state]:
            COPIES.labels(result).inc()
            recipients = _some_of([it.recipient for it in failed])
            log.warning("%s: the copy for %s was %s: %s", id, recipients, result, failed[0].reply)


def _some_of(recipients: list[str]) -> str:
    return recipients[0] + (f" and {len(recipients) - 1} more" if recipients[1:] else "")


def _persist(write: Callable[[], None]) -> None:
    """A delivery that is not recorded would be repeated, so outlast a short failure."""
    for _ in range(_RECORDING_ATTEMPTS):
        with suppress(StoreError):
            return write()
        time.sleep(1)
    return write()
