"""One connection from Postfix. On any failure we close it, and Postfix defers the message."""

import asyncio
import logging
import select
import socket
from typing import Any, cast

from nbmilter.config.doors import MilterSettings
from nbmilter.errors import PeerError
from nbmilter.filtering.buffers import NO_ROOM
from nbmilter.filtering.pipeline import (
    MessageInFlight,
    Pipeline,
)
from nbmilter.metrics import REFUSALS, UNSCORED
from nbmilter.milter import packets
from nbmilter.milter.conversation import Arrival, Conversation
from nbmilter.quarantine.holding import CANNOT_HOLD, Holder
from nbmilter.records import Action, Verdict

log = logging.getLogger(__name__)

# Postfix reads all the headers again for each one that we delete.
_MOST_SPAM_HEADERS = 1000


class MilterSession(asyncio.Protocol):
    """Answers Postfix at once where it can, and from a task where that takes time."""

    def __init__(
        self, settings: MilterSettings, pipeline: Pipeline, holder: Holder, everyone: set[Any]
    ) -> None:
        self._holder = holder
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
        if arrival.envelope.login and not self._settings.score_authenticated:
            UNSCORED.inc()
            self._pipeline.note_sent(arrival.head, arrival.envelope)
            return self._strip(arrival) + packets.CONTINUE
        in_flight, buffer = None, arrival.buffer
        if buffer.is_in_memory and self._pipeline.is_quick(buffer.size, arrival.envelope):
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
        if not await arrival.buffer.load():
            return packets.smtp_reply(NO_ROOM)
        pipeline = self._pipeline
        in_flight = await (
            pipeline.prove(in_flight)
            if in_flight
            else pipeline.judge(arrival.buffer.content(), arrival.envelope)
        )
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
        if arrival.envelope.login and in_flight.judgement.verdict is not Verdict.SPAM:
            self._pipeline.note_sent(arrival.head, arrival.envelope)
        if in_flight.action is Action.REJECT:
            return packets.smtp_reply(reply)
        if in_flight.action is Action.QUARANTINE:
            return packets.DISCARD
        headers = packets.insert_headers(
            self._pipeline.headers(in_flight), self._conversation.header_space
        )
        diverted = b"".join([packets.delete_recipient(path.wire) for path in in_flight.diverted()])
        return self._strip(arrival) + headers + diverted + packets.CONTINUE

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
