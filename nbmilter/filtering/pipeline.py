"""What the proxy and the milter share: judging a message, holding it, and accounting for it."""

import asyncio
import logging
import time
from concurrent.futures import ThreadPoolExecutor

from msgspec import Struct

from nbmilter import metrics
from nbmilter.config.settings import Settings
from nbmilter.errors import StoreError, StoreUnreachableError
from nbmilter.filtering.filter import Filter, Judgement
from nbmilter.filtering.policy import MessageDecision, forwarding
from nbmilter.filtering.recorder import Recorder
from nbmilter.mail.extract import pack
from nbmilter.mail.identity import message_identity
from nbmilter.mail.stamp import Header, stamp_message
from nbmilter.mail.wire import to_crlf
from nbmilter.records import Action, Envelope, EnvelopePath, Verdict
from nbmilter.store.held import Held, HeldStore
from nbmilter.store.history import HistoryEntry, KeptExtract
from nbmilter.store.sql.database import Database
from nbmilter.text import caption

log = logging.getLogger(__name__)

# Smaller mail takes a few milliseconds, to which a thread would add a third.
LARGEST_JUDGED_INLINE = 1 << 20
CANNOT_HOLD = b"451 4.3.0 Temporary storage failure, try again later"
_REMOTE_HOLD_SECONDS = 3
_REMOTE_HOLD_BYTES_A_SECOND = 5_000_000
_RETRY_UNREACHABLE_SECONDS = 3
_RECIPIENTS_LOGGED = 10


class MessageInFlight(Struct):
    """One message on its way through. `action` is what happens to those not in `held`."""

    message: bytes
    envelope: Envelope
    judgement: Judgement
    started: float
    identity: bytes
    action: Action
    held: list[EnvelopePath]

    def forward_to_all(self) -> None:
        self.judgement.decision = MessageDecision(forwarding(self.judgement.decision.stamped))
        self.action, self.held = Action.FORWARD, []

    def own_reply(self) -> bytes:
        """Return the reply for a message that goes no further."""
        if self.action is Action.REJECT:
            return b"550 5.7.1 Message refused as spam, id %b" % self.judgement.id.encode()
        return b"250 2.0.0 Ok: accepted as %b" % self.judgement.id.encode()


class Pipeline:
    def __init__(self, settings: Settings, database: Database) -> None:
        self.observing = settings.policy.observe
        self._filter = Filter(settings)
        self._host = settings.own_name
        self._held = HeldStore(database)
        self._database_is_remote = settings.database is not None
        self._keeps_history = settings.history.keep_days > 0
        self._recorder = Recorder(database)
        # Threads of its own, so that a hanging database cannot starve scoring or name look-ups.
        self._store_threads = ThreadPoolExecutor(2, "quarantine")
        self._unreachable_until = 0.0
        self._counters = {
            (verdict, action): metrics.MESSAGES.labels(verdict, action)
            for verdict in Verdict
            for action in Action
        }

    def close(self) -> None:
        self._recorder.close()

    def judge_inline(self, message: bytes, envelope: Envelope) -> MessageInFlight:
        started = time.perf_counter()
        judgement = self._filter.judge(message, envelope)
        identity = message_identity(message) if self._keeps_history else b""
        if self.observing:
            return MessageInFlight(
                message, envelope, judgement, started, identity, Action.FORWARD, []
            )
        held = judgement.decision.held
        return MessageInFlight(
            message, envelope, judgement, started, identity, judgement.action, held
        )

    async def judge(self, message: bytes, envelope: Envelope) -> MessageInFlight:
        if len(message) <= LARGEST_JUDGED_INLINE:
            return self.judge_inline(message, envelope)
        return await asyncio.to_thread(self.judge_inline, message, envelope)

    def headers(self, in_flight: MessageInFlight) -> list[Header]:
        stamp = in_flight.judgement.stamp()
        return stamp.observation() if self.observing else stamp.headers(self._host)

    async def hold(self, in_flight: MessageInFlight) -> bool:
        """Store and sync the held copies. False means that the message must be deferred.

        If a database server is down, the message is changed to forward the message, tagged.
        """
        try:
            await self._store(in_flight)
        except StoreError as error:
            metrics.QUARANTINE_FAILURES.inc()
            log.error("%s: cannot be held: %s", in_flight.judgement.id, error)
            if not isinstance(error, StoreUnreachableError):
                return False
            in_flight.forward_to_all()
        return True

    async def withdraw(self, in_flight: MessageInFlight) -> None:
        """Take the held copies back, because the sender will be told that we took nothing."""
        if not in_flight.held:
            return
        recipients = [path.address for path in in_flight.held]
        removal = self._store_threads.submit(self._held.remove, in_flight.judgement.id, recipients)
        try:
            await asyncio.wait_for(asyncio.wrap_future(removal), _REMOTE_HOLD_SECONDS)
        except (StoreError, TimeoutError) as error:
            log.error("%s: stays held, perhaps twice: %r", in_flight.judgement.id, error)

    def report(self, in_flight: MessageInFlight, reply: bytes) -> None:
        """Log, count and record a message, once its sender has been given `reply`."""
        judgement, envelope, extract = (
            in_flight.judgement,
            in_flight.envelope,
            in_flight.judgement.extract,
        )
        stamped = judgement.decision.stamped
        self._counters[stamped.verdict, in_flight.action].inc()
        metrics.SCORES.observe(stamped.score)
        metrics.LATENCY.observe(time.perf_counter() - in_flight.started)
        recipients = [path.address for path in envelope.recipients]
        answer = caption(reply.decode(errors="replace"))
        fields: dict[str, object] = {
            "id": judgement.id,
            "queue_id": envelope.queue_id,
            "client": envelope.client,
            "from": envelope.sender.address,
            "to": ",".join(recipients[:_RECIPIENTS_LOGGED]),
            "recipients": len(recipients),
            "size": len(in_flight.message),
            "verdict": stamped.verdict,
            "score": round(stamped.score, 2),
            "action": in_flight.action,
            "reply": answer,
        }
        if stamped.reason:
            fields["reason"] = stamped.reason
        if in_flight.held:
            fields["held"] = len(in_flight.held)
        if self.observing:
            fields["would"] = stamped.action
        log.info(fields)
        entry = HistoryEntry(
            judgement.id,
            judgement.time,
            envelope.sender.address,
            "\n".join(recipients),
            caption(extract.sender),
            caption(extract.subject),
            stamped.verdict,
            in_flight.action,
            stamped.score,
            stamped.reason,
            envelope.queue_id,
            answer,
        )
        kept = (
            KeptExtract(judgement.id, in_flight.identity, pack(extract))
            if self._keeps_history
            else None
        )
        self._recorder.record(entry, kept)

    async def _store(self, in_flight: MessageInFlight) -> None:
        if time.monotonic() < self._unreachable_until:
            raise StoreUnreachableError("the database did not answer a moment ago")
        storing = self._store_threads.submit(self._write, in_flight, in_flight.held)
        patience = _REMOTE_HOLD_SECONDS + len(in_flight.message) / _REMOTE_HOLD_BYTES_A_SECOND
        try:
            async with asyncio.timeout(patience if self._database_is_remote else None):
                await asyncio.wrap_future(storing)
        except (TimeoutError, StoreUnreachableError) as error:
            self._unreachable_until = time.monotonic() + _RETRY_UNREACHABLE_SECONDS
            # The write may yet land, and by then the message will have been forwarded.
            id, recipients = in_flight.judgement.id, [path.address for path in in_flight.held]
            if not storing.done():
                storing.add_done_callback(
                    lambda _: self._store_threads.submit(self._held.remove, id, recipients)
                )
            raise StoreUnreachableError(str(error) or "the database does not answer") from None

    def _write(self, in_flight: MessageInFlight, recipients: list[EnvelopePath]) -> None:
        judgement, envelope = in_flight.judgement, in_flight.envelope
        message = b"".join(stamp_message(to_crlf(in_flight.message), []))
        held = Held(
            judgement.id,
            judgement.time,
            envelope.sender.address,
            caption(judgement.extract.sender),
            caption(judgement.extract.subject),
            judgement.decision.held_score,
            judgement.assessment.probability,
            len(message),
            envelope.client,
            list(dict.fromkeys(path.address for path in recipients)),
        )
        self._held.add(held, Envelope(envelope.sender, recipients), message)
