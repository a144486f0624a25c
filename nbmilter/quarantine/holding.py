"""Putting mail into the quarantine and the outbox from a worker. Every wait has a deadline.

A write that is given up on is withdrawn, since its sender has been told something else by then.
"""

import asyncio
import logging
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from msgspec.structs import replace

from nbmilter.errors import StoreError, StoreUnavailableError, StoreUnreachableError
from nbmilter.filtering.pipeline import MessageInFlight
from nbmilter.mail.stamp import stamp_message
from nbmilter.mail.trace import received_header
from nbmilter.mail.wire import to_crlf
from nbmilter.metrics import COPIES, QUARANTINE_FAILURES
from nbmilter.quarantine.courier import Courier
from nbmilter.records import Envelope
from nbmilter.store.held import Held, HeldStore
from nbmilter.store.outbox import OutboxEntry, OutboxStore, StampedCopy
from nbmilter.store.sql.database import Database
from nbmilter.text import caption

log = logging.getLogger(__name__)

CANNOT_HOLD = b"451 4.3.0 Temporary storage failure, try again later"
SLOWEST_BYTES_A_SECOND = 1_000_000
_WRITERS = 2
# Postfix gives a proxy filter 100 seconds, and a milter 300.
_QUEUE_SECONDS = 30
_RETRY_UNREACHABLE_SECONDS = 3
_WITHDRAWAL_ATTEMPTS = 60


class Holder:
    """Stores one worker's held mail and separate copies."""

    def __init__(self, database: Database, courier: Courier, host: str) -> None:
        self._courier = courier
        self._host = host
        self._outbox = OutboxStore(database)
        self._database = database
        self._store = HeldStore(database)
        # Threads of its own, so that a hanging database cannot starve scoring or name look-ups.
        self._threads = ThreadPoolExecutor(_WRITERS, "quarantine")
        self._withdrawing = ThreadPoolExecutor(1, "withdrawal")
        self._turns = asyncio.Semaphore(_WRITERS)
        self._overdue: list[Future[None]] = []
        self._unreachable_until = 0.0

    async def hold(self, in_flight: MessageInFlight) -> bool:
        """Store and sync the copies. False means that the message must be deferred.

        While the database can store nothing, the message is changed to be forwarded to all,
        with the mildest verdict. Otherwise `confirm` or `withdraw` must follow.
        """
        try:
            await self._take_turn()
            try:
                await self._write_in_time(in_flight)
            finally:
                self._turns.release()
        except StoreError as error:
            if in_flight.copies:
                COPIES.labels("not_stored").inc()
                log.error("%s: cannot be copied: %s", in_flight.judgement.id, error)
            if in_flight.held:
                QUARANTINE_FAILURES.inc()
                log.error("%s: cannot be held: %s", in_flight.judgement.id, error)
                if not isinstance(error, StoreUnavailableError):
                    return False
            in_flight.forward_to_all()
        if in_flight.copies:
            self._courier.keep_back(in_flight.judgement.id)
        return True

    def confirm(self, in_flight: MessageInFlight) -> None:
        """Send the separate copies, because the original has been accepted."""
        if in_flight.copies:
            self._courier.send(in_flight.judgement.id)

    async def withdraw(self, in_flight: MessageInFlight) -> None:
        """Take the copies back, because the sender has not been told that we took them."""
        if in_flight.needs_storing:
            removal = self._withdrawing.submit(self._remove, *_stored_copies(in_flight))
            with suppress(TimeoutError):
                waiting = asyncio.shield(asyncio.wrap_future(removal))
                await asyncio.wait_for(waiting, self._database.write_seconds)

    async def _take_turn(self) -> None:
        """Time behind other writes says nothing of the database, so it is counted apart."""
        try:
            async with asyncio.timeout(_QUEUE_SECONDS):
                await self._turns.acquire()
        except TimeoutError:
            raise StoreError(f"it has waited {_QUEUE_SECONDS} s behind other held mail") from None

    async def _write_in_time(self, in_flight: MessageInFlight) -> None:
        self._overdue = [write for write in self._overdue if not write.done()]
        if self._overdue or time.monotonic() < self._unreachable_until:
            raise StoreUnavailableError("the database has yet to answer for an earlier message")
        stored, given_up = _stored_copies(in_flight), threading.Event()
        # The thread gets its own, since this one is changed if the write is given up on.
        write = self._threads.submit(self._write, replace(in_flight), given_up)
        seconds = self._database.write_seconds + len(in_flight.message) / SLOWEST_BYTES_A_SECOND
        try:
            await asyncio.wait_for(asyncio.wrap_future(write), seconds)
        except StoreUnreachableError:
            self._unreachable_until = time.monotonic() + _RETRY_UNREACHABLE_SECONDS
            raise
        except TimeoutError:
            given_up.set()
            self._overdue.append(write)
            # It may have got as far as its commit.
            write.add_done_callback(lambda _: self._withdrawing.submit(self._remove, *stored))
            raise StoreUnavailableError(f"the database took over {seconds:.0f} s") from None

    def _write(self, in_flight: MessageInFlight, given_up: threading.Event) -> None:
        judgement, envelope = in_flight.judgement, in_flight.envelope
        self._database.require_room(len(in_flight.message))
        trace = (
            [
                received_header(
                    envelope.helo.encode(),
                    envelope.client,
                    self._host,
                    judgement.time,
                    queue_id=envelope.queue_id,
                )
            ]
            if envelope.lacks_received
            else []
        )
        message = b"".join(stamp_message(to_crlf(in_flight.message), trace))
        held = Held(
            judgement.id,
            judgement.time,
            envelope.sender.address,
            caption(judgement.extract.sender),
            caption(judgement.extract.subject_as_sent),
            judgement.decision.held_score,
            judgement.assessment.probability,
            len(message),
            envelope.client,
            list(dict.fromkeys(path.address for path in in_flight.held)),
        )
        entry = OutboxEntry(held.id, held.received_at, held.sender, held.author, held.subject)
        copies = [
            StampedCopy(in_flight.copy_headers(copy, self._host), copy.recipients)
            for copy in in_flight.copies
        ]
        with self._database.transaction():
            self._database.require_room(len(message))  # Others may have written meanwhile.
            if given_up.is_set():
                return
            if in_flight.held:
                self._store.add(held, Envelope(envelope.sender, in_flight.held), message)
            if copies:
                self._outbox.add(entry, envelope.sender, copies, message)

    def _remove(self, id: str, held: list[str], copied: list[str]) -> None:
        for attempts_left in reversed(range(_WITHDRAWAL_ATTEMPTS)):
            try:
                if copied:
                    self._outbox.remove(id, copied)
                if held and self._store.get(id):
                    self._store.remove(id, held)
                break
            except StoreError as error:
                if not attempts_left:
                    log.error("%s: its copies could not be withdrawn: %s", id, error)
                time.sleep(1)
        self._courier.let_go(id)


def _stored_copies(in_flight: MessageInFlight) -> tuple[str, list[str], list[str]]:
    """Return the id, and the addresses in the quarantine and in the outbox."""
    held = [path.address for path in in_flight.held]
    return in_flight.judgement.id, held, [path.address for path in in_flight.copied()]
