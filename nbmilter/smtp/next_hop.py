"""Connections to the next hop, each made so that it knows who the client is.

If the client's identity cannot be passed, there is no connection: Postfix would take the mail
for local and relay it anywhere.
"""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor

from nbmilter.config.settings import Settings
from nbmilter.errors import ClientRefusedError, RefusedError
from nbmilter.smtp.arguments import attribute_commands
from nbmilter.smtp.client import SmtpClient
from nbmilter.smtp.peer import Peer

# Long enough for the next message of a busy site, and too short to tie up Postfix's processes.
_IDLE_SECONDS = 1.0
_MOST_IDLE = 16
_LOOKUP_THREADS = 32
# A listener that does not expect the PROXY line calls it an unknown command or a protocol error.
_OUR_OWN_FAULT = re.compile(rb"[23]|50[023]|5\d\d[ -]5\.5\.[01]\b")


class NextHop:
    """Makes the connections, and keeps idle ones for the next message."""

    def __init__(self, settings: Settings) -> None:
        self._smtp = settings.smtp
        self.end_of_data_seconds = settings.smtp.end_of_data_seconds
        self._own_name = settings.own_name.encode()
        self._idle: dict[SmtpClient, asyncio.TimerHandle] = {}
        self._resolver = None
        if settings.dns.resolver and settings.smtp.pass_client == "xclient":
            from nbmilter.proof.resolver import Resolver

            self._resolver = Resolver(settings.dns.resolver)
        self._lookup_threads = ThreadPoolExecutor(_LOOKUP_THREADS, "dns")

    def reuse(self) -> SmtpClient | None:
        while self._idle:
            client, expiry = self._idle.popitem()
            expiry.cancel()
            if client.is_usable:
                return client
            client.quit()
        return None

    async def connect(self, peer: Peer | None, helo: bytes) -> SmtpClient:
        """`peer` is None behind Postfix, where XFORWARD tells of the client with each message."""
        smtp = self._smtp
        preamble = peer.proxy_line() if peer and smtp.pass_client == "proxy" else b""
        if peer and smtp.pass_client == "xclient":
            await peer.look_up(self._lookup_threads, self._resolver)
        try:
            client = await SmtpClient.connect(smtp.next_hop, smtp.next_hop_seconds, preamble)
        except RefusedError as refusal:
            raise _of_the_client(refusal) if preamble else refusal from None
        if not preamble:
            await client.hello(self._own_name)
        if peer:
            if smtp.pass_client == "xclient":
                await _send_xclient(client, peer)
            await self.introduce(client, helo)
        return client

    async def introduce(self, client: SmtpClient, helo: bytes) -> None:
        """Say EHLO in the client's name."""
        try:
            await client.hello(helo)
        except RefusedError as refusal:
            raise _of_the_client(refusal) from None

    def keep(self, client: SmtpClient) -> None:
        """Offer a connection that is between messages, and bound to no client, to the next."""
        if client.is_usable and len(self._idle) < _MOST_IDLE:
            loop = asyncio.get_running_loop()
            self._idle[client] = loop.call_later(_IDLE_SECONDS, self._expire, client)
        else:
            client.quit()

    def _expire(self, client: SmtpClient) -> None:
        del self._idle[client]
        client.quit()


def _of_the_client(refusal: RefusedError) -> RefusedError:
    if _OUR_OWN_FAULT.match(refusal.reply):
        return refusal
    return ClientRefusedError(str(refusal), refusal.reply)


async def _send_xclient(client: SmtpClient, peer: Peer) -> None:
    offered = client.extensions.get(b"XCLIENT", [])
    if b"ADDR" not in offered or b"NAME" not in offered:
        raise client.fail("it does not offer XCLIENT ADDR and NAME to us")
    attributes = [pair for pair in peer.xclient_attributes() if pair[0] in offered]
    for command in attribute_commands(b"XCLIENT", attributes):
        client.require(await client.command(command), 220, "XCLIENT")
