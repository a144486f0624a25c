"""What a worker's SMTP sessions share, and the step that decides a message's fate."""

import logging
import ssl
from collections.abc import Callable

from nbmilter.config.settings import Settings
from nbmilter.errors import ClientRefusedError, DeliveryError
from nbmilter.filtering.pipeline import MessageInFlight, Pipeline
from nbmilter.mail.stamp import stamp_message
from nbmilter.metrics import NEXT_HOP_ERRORS
from nbmilter.quarantine.holding import CANNOT_HOLD, Holder
from nbmilter.records import Action, Envelope
from nbmilter.smtp.admission import Admission
from nbmilter.smtp.next_hop import NextHop
from nbmilter.smtp.relay import Relay

log = logging.getLogger(__name__)


class Proxy:
    """One worker's side of the SMTP proxy."""

    def __init__(
        self, settings: Settings, pipeline: Pipeline, holder: Holder, tls: ssl.SSLContext | None
    ) -> None:
        self.settings = settings.smtp
        self.own_name = settings.own_name
        self.tls = tls
        self.admission = Admission(settings.smtp)
        self.next_hop = NextHop(settings)
        self.budget = pipeline.budget
        self._pipeline = pipeline
        self._holder = holder

    async def finish(
        self, message: bytes, envelope: Envelope, relay: Relay, has_left: Callable[[], bool]
    ) -> bytes:
        """Return the reply. 250 follows the next hop's 250 or a synced write (RFC 5321, 6.1)."""
        in_flight = await self._pipeline.judge(message, envelope)
        reply = await self._carry_out(in_flight, relay, has_left)
        self._pipeline.report(in_flight, reply)
        return reply

    async def _carry_out(
        self, in_flight: MessageInFlight, relay: Relay, has_left: Callable[[], bool]
    ) -> bytes:
        pipeline = self._pipeline
        if in_flight.needs_storing and not await self._holder.hold(in_flight):
            return CANNOT_HOLD
        if in_flight.needs_storing and has_left():
            await self._holder.withdraw(in_flight)
            return CANNOT_HOLD
        if in_flight.action is not Action.FORWARD:
            return in_flight.own_reply()
        stamped = stamp_message(
            in_flight.message, pipeline.headers(in_flight), strip=not pipeline.observing
        )
        try:
            reply = (await relay.send(stamped, without=in_flight.diverted())).text
        except DeliveryError as error:
            reply = next_hop_failed(error)
        except BaseException:
            await self._holder.withdraw(in_flight)
            raise
        if reply.startswith(b"2"):
            self._holder.confirm(in_flight)
        else:
            await self._holder.withdraw(in_flight)
        return reply


def next_hop_failed(error: DeliveryError) -> bytes:
    """Tell the operator what happened, and return what to tell the sender."""
    if isinstance(error, ClientRefusedError):
        return error.reply
    NEXT_HOP_ERRORS.inc()
    log.error("next hop %s", error)
    return b"451 4.4.1 The next mail server is not available, try again later"
