"""What a worker's SMTP sessions share, and the step that decides a message's fate."""

import logging
import ssl

from nbmilter.config.settings import Settings
from nbmilter.engine.gate import CANNOT_HOLD, Case, Gate
from nbmilter.errors import ClientRefusedError, DeliveryError
from nbmilter.mail.stamp import stamp_message
from nbmilter.metrics import NEXT_HOP_ERRORS
from nbmilter.records import Action, Envelope
from nbmilter.smtp.admission import Admission
from nbmilter.smtp.next_hop import NextHop
from nbmilter.smtp.relay import Relay

log = logging.getLogger(__name__)


class Proxy:
    def __init__(self, settings: Settings, gate: Gate, tls: ssl.SSLContext | None) -> None:
        self.settings = settings.smtp
        self.own_name = settings.own_name
        self.tls = tls
        self.admission = Admission(settings.smtp)
        self.next_hop = NextHop(settings)
        self._gate = gate

    async def finish(self, message: bytes, envelope: Envelope, relay: Relay) -> bytes:
        """Return the reply. It is 250 only after the next hop's 250 or a synced write."""
        case = await self._gate.judge(message, envelope)
        reply = await self._dispose(case, relay)
        self._gate.report(case, reply)
        return reply

    async def _dispose(self, case: Case, relay: Relay) -> bytes:
        gate = self._gate
        if case.held and not await gate.hold(case):
            return CANNOT_HOLD
        if case.action is not Action.FORWARD:
            return case.own_reply()
        stamped = stamp_message(case.message, gate.headers(case), strip=not gate.observing)
        try:
            reply = (await relay.send(stamped, without=case.held)).text
        except DeliveryError as error:
            reply = next_hop_failed(error)
        if not reply.startswith(b"2"):
            await gate.withdraw(case)
        return reply


def next_hop_failed(error: DeliveryError) -> bytes:
    """Tell the operator what happened, and return what to tell the sender."""
    if isinstance(error, ClientRefusedError):
        return error.reply
    NEXT_HOP_ERRORS.inc()
    log.error("next hop %s", error)
    return b"451 4.4.1 The next mail server is not available, try again later"
