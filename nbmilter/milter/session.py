"""One connection from Postfix. On any failure we close it, and Postfix defers the message."""

import asyncio
import logging
import select
import socket
from collections.abc import Collection
from typing import Any, cast

from msgspec.structs import replace

from nbmilter.config.doors import MilterSettings
from nbmilter.errors import PeerError
from nbmilter.filtering.buffers import NO_ROOM
from nbmilter.filtering.pipeline import (
    MessageInFlight,
    Pipeline,
)
from nbmilter.mail.subject_tag import tag_subject
from nbmilter.metrics import REFUSALS
from nbmilter.milter import packets
from nbmilter.milter.conversation import Arrival, Conversation
from nbmilter.milter.submission import OVER_RATE, LoginRates, ReportIntake
from nbmilter.quarantine.holding import CANNOT_HOLD, Holder
from nbmilter.records import Action, EnvelopePath, Verdict

log = logging.getLogger(__name__)

# Postfix reads all the headers again for each one that we delete.
_MOST_SPAM_HEADERS = 1000


class MilterSession(asyncio.Protocol):
    """Answers Postfix at once where it can, and from a task where that takes time."""

    def __init__(
        self,
        settings: MilterSettings,
        pipeline: Pipeline,
        holder: Holder,
        rates: LoginRates,
        reports: ReportIntake,
        everyone: set[Any],
    ) -> None:
        self._holder = holder
        self._rates = rates
        self._reports = reports
        self._settings = settings
        self._pipeline = pipeline
        self._everyone = everyone
        self._conversation = Conversation(settings.max_message_bytes, pipeline.budget)
        self._tcp: socket.socket | None = None
        self._slow_work: asyncio.Task[None] | None = None
        self._is_leaving = False
        self._was_heard = True

    def leave(self) -> None:
        """Close now if between messages, or else after this one."""
        self._is_leaving = True
        if not (self._conversation.in_transaction or self._slow_work):
            self._transport.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._everyone.add(self)
        wrapped = transport.get_extra_info("socket")
        if wrapped.family != socket.AF_UNIX:
            # The loop's own wrapper makes a new socket object for every call.
            self._tcp = socket.socket(wrapped.family, socket.SOCK_STREAM, 0, wrapped.fileno())
        self._check_idleness()

    def connection_lost(self, error: Exception | None) -> None:
        self._timer.cancel()
        self._conversation.forget_message()
        self._everyone.discard(self)
        if self._tcp:
            self._tcp.detach()
            self._tcp = None

    def pause_writing(self) -> None:
        self._transport.pause_reading()

    def resume_writing(self) -> None:
        if not self._slow_work:
            self._transport.resume_reading()

    def data_received(self, data: bytes) -> None:
        self._was_heard = True
        try:
            answers, arrival = self._conversation.feed(data)
            while arrival:
                try:
                    answer = self._answer_at_once(arrival)
                finally:
                    if not self._slow_work:
                        arrival.buffer.discard()
                if answer is None:
                    self._transport.write(answers)
                    return
                more, arrival = self._conversation.feed(b"")
                answers += answer + more
        except PeerError as error:
            log.error("milter client: %s", error)
            self._transport.close()
            return
        if answers:
            self._transport.write(answers)
        elif self._tcp and not self._conversation.has_quit:
            # Postfix holds back its next packet until this one is acknowledged, and with no
            # answer to carry it the kernel would delay the acknowledgement by 40 ms.
            self._tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        if self._conversation.has_quit:
            self._transport.close()
        elif self._is_leaving:
            self.leave()

    def _answer_at_once(self, arrival: Arrival) -> bytes | None:
        """Return None if the answer needs a thread; it is then sent later."""
        if sum(arrival.spam_headers.values()) > _MOST_SPAM_HEADERS and not self._pipeline.observing:
            REFUSALS.labels("spam_headers").inc()
            log.warning("%s: refused: too many X-Spam headers", arrival.envelope.queue_id)
            return packets.smtp_reply(b"552 5.3.4 More than %d X-Spam headers" % _MOST_SPAM_HEADERS)
        in_flight, buffer = None, arrival.buffer
        is_at_hand = buffer.is_in_memory and not arrival.envelope.login
        if is_at_hand and self._pipeline.is_quick(buffer.size, arrival.envelope):
            in_flight = self._pipeline.judge_inline(buffer.content(), arrival.envelope)
            if not (in_flight.needs_storing or in_flight.needs_proof):
                return self._answer(arrival, in_flight)
        self._transport.pause_reading()
        self._slow_work = asyncio.create_task(self._answer_later(arrival, in_flight))
        return None

    async def _answer_later(self, arrival: Arrival, in_flight: MessageInFlight | None) -> None:
        try:
            try:
                answer = await self._slow_answer(arrival, in_flight)
            finally:
                arrival.buffer.discard()
            self._slow_work = None
            if not self._transport.is_closing():
                self._transport.write(answer)
                self._transport.resume_reading()
                self.data_received(b"")
        except Exception:
            log.exception("milter session failed")
            self._transport.close()

    async def _slow_answer(self, arrival: Arrival, in_flight: MessageInFlight | None) -> bytes:
        pipeline, envelope = self._pipeline, arrival.envelope
        is_loaded, reported_to = await arrival.buffer.load(), self._reports.addressed(envelope)
        # A user's own mail is only watched, so it is not deferred for want of memory.
        if not is_loaded and (reported_to or not pipeline.only_watches(envelope)):
            return packets.smtp_reply(NO_ROOM)
        if reported_to:
            return await self._take_report(arrival, reported_to)
        in_flight = await (
            pipeline.prove(in_flight)
            if in_flight
            else pipeline.judge(arrival.buffer.content() if is_loaded else arrival.head, envelope)
        )
        if envelope.login and not await self._rates.admit(
            envelope.login, len(envelope.recipients), is_spam=pipeline.is_spam_to_anyone(in_flight)
        ):
            pipeline.report(in_flight, OVER_RATE)
            return packets.smtp_reply(OVER_RATE)
        if in_flight.needs_storing and not arrival.is_whole:
            in_flight.forward_to_all()
        is_settled = not in_flight.needs_storing or await self._holder.hold(in_flight)
        if is_settled and in_flight.needs_storing and self._postfix_has_left():
            is_settled = False
            await self._holder.withdraw(in_flight)
        if is_settled:
            # The answer is written before the loop's next turn.
            asyncio.get_running_loop().call_soon(self._holder.confirm, in_flight)
            return self._answer(arrival, in_flight)
        pipeline.report(in_flight, CANNOT_HOLD)
        return packets.smtp_reply(CANNOT_HOLD)

    async def _take_report(self, arrival: Arrival, reported_to: Collection[EnvelopePath]) -> bytes:
        """A report quotes spam, so it is not judged. It goes on only to its other recipients."""
        envelope = arrival.envelope
        others = [path for path in envelope.recipients if path not in reported_to]
        if others and not await self._rates.admit(envelope.login, len(others), is_spam=False):
            return packets.smtp_reply(OVER_RATE)
        message = arrival.buffer.content()
        if refusal := await self._reports.take(message, envelope, is_whole=arrival.is_whole):
            return packets.smtp_reply(refusal)
        if not others:
            return packets.DISCARD
        self._pipeline.note_sent(arrival.head, replace(envelope, recipients=others))
        return self._pass_on(arrival, b"", reported_to)

    def _postfix_has_left(self) -> bool:
        """Reading is paused while a message is held, so the loop would not have told us."""
        if self._transport.is_closing():
            return True
        hang_up = select.poll()
        hang_up.register(self._transport.get_extra_info("socket").fileno(), select.POLLRDHUP)
        return bool(hang_up.poll(0))

    def _answer(self, arrival: Arrival, in_flight: MessageInFlight) -> bytes:
        reply = in_flight.own_reply()
        self._pipeline.report(in_flight, reply)
        is_flagged = in_flight.judgement.verdict is Verdict.SPAM
        if self._pipeline.only_watches(arrival.envelope) or (
            arrival.envelope.login and not is_flagged
        ):
            self._pipeline.note_sent(arrival.head, arrival.envelope)
        if in_flight.action is Action.REJECT:
            return packets.smtp_reply(reply)
        if in_flight.action is Action.QUARANTINE:
            return packets.DISCARD
        headers, subject = tag_subject(in_flight.message, self._pipeline.headers(in_flight))
        space = self._conversation.header_space
        changes = b"" if subject is None else packets.change_subject(subject, space)
        changes += packets.insert_headers(headers, space)
        return self._pass_on(arrival, changes, in_flight.diverted())

    def _pass_on(
        self, arrival: Arrival, changes: bytes, without: Collection[EnvelopePath]
    ) -> bytes:
        removals = b"".join([packets.delete_recipient(path.wire) for path in without])
        return self._strip(arrival) + changes + removals + packets.CONTINUE

    def _strip(self, arrival: Arrival) -> bytes:
        if self._pipeline.observing or not arrival.spam_headers:
            return b""
        return packets.delete_headers(arrival.spam_headers)

    def _check_idleness(self) -> None:
        if self._was_heard:
            self._was_heard = False
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(self._settings.idle_seconds, self._check_idleness)
        else:
            REFUSALS.labels("idle_seconds").inc()
            self._transport.abort()
