"""A byte-level SMTP client. Every failure of the connection is a DeliveryError, and closes it."""

import asyncio
import os
from collections import deque
from typing import Self, cast

from nbmilter.config.values import Address
from nbmilter.errors import DeliveryError, PeerError, RefusedError, UnconfirmedError
from nbmilter.mail.stamp import Pieces
from nbmilter.smtp.data import transmission
from nbmilter.smtp.replies import Reply, take_reply

_CLOSING = 421
_MOST_UNASKED_REPLIES = 100


class SmtpClient(asyncio.Protocol):
    """One connection to the next hop or the release route."""

    def __init__(self, address: Address, patience: float) -> None:
        self.extensions: dict[bytes, list[bytes]] = {}
        self.greeting = ""
        self.has_timed_out = False
        self._address = address
        self._patience = patience
        self._loop = asyncio.get_running_loop()
        self._buffer = bytearray()
        self._replies: deque[Reply] = deque()
        self._waiter: asyncio.Future[None] | None = None
        self._deadline = 0.0
        self._timer: asyncio.TimerHandle | None = None
        self._failure: str | None = None
        self._is_paused = False

    @classmethod
    async def connect(cls, address: Address, patience: float, preamble: bytes = b"") -> Self:
        """Connect, send `preamble`, and wait for the greeting."""
        client = cls(address, patience)
        loop = client._loop
        try:
            async with asyncio.timeout(patience):
                if address.path:
                    await loop.create_unix_connection(lambda: client, address.path)
                else:
                    await loop.create_connection(lambda: client, address.host, address.port)
        except OSError as error:
            is_errno = error.errno is not None and error.errno > 0
            cause = os.strerror(error.errno or 0) if is_errno else str(error) or "timed out"
            raise DeliveryError(f"{address}: cannot connect: {cause}") from None
        if preamble:
            client.send(preamble)
        client.greeting = str(client.require(await client.reply(), 220, "the connection"))
        return client

    @property
    def is_usable(self) -> bool:
        """An unasked reply is a 421 (RFC 5321, 3.8), or would be misread as the next reply."""
        return self._failure is None and not self._replies and not self._buffer

    async def hello(self, name: bytes) -> None:
        # No falling back to HELO: a refusal here may be of the PROXY line that went before.
        reply = await self.command(b"EHLO " + name)
        self.extensions = self.require(reply, 250, "EHLO").extensions()

    def require(self, reply: Reply, code: int, what: str) -> Reply:
        if reply.code != code:
            raise RefusedError(str(self.fail(f"it refused {what}: {reply}")), reply.text)
        return reply

    def send(self, *commands: bytes) -> None:
        if self._failure is None:
            self._transport.write(b"\r\n".join(commands) + b"\r\n")

    async def reply(self, patience: float | None = None) -> Reply:
        while not self._replies:
            await self._wait(patience or self._patience)
        reply = self._replies.popleft()
        if reply.code == _CLOSING:
            self.fail(f"it closed the connection: {reply}")
        return reply

    async def command(self, line: bytes) -> Reply:
        self.send(line)
        return await self.reply()

    async def commands(self, lines: list[bytes]) -> list[Reply]:
        if b"PIPELINING" not in self.extensions:  # RFC 2920, 3.1.
            return [await self.command(line) for line in lines]
        self.send(*lines)
        return [await self.reply() for _ in lines]

    async def send_message(self, message: Pieces, patience: float) -> Reply:
        """Return the reply to the end of the message, or the refusal of DATA."""
        reply = await self.command(b"DATA")
        if reply.code >= 400:
            return reply
        self.require(reply, 354, "DATA")
        for block in transmission(message):
            while self._is_paused and not self._replies:
                await self._wait(self._patience)
            if self._replies:
                early = self._replies.popleft()
                failure = self.fail(f"it answered before the message had ended: {early}")
                if early.code < 400:
                    raise failure
                return early
            if self._failure:
                raise self.fail(self._failure)
            self._transport.write(block)
        try:
            reply = await self.reply(patience)
            return reply if reply.code >= 400 else self.require(reply, 250, "the message")
        except DeliveryError as error:
            raise UnconfirmedError(str(error)) from None

    def quit(self) -> None:
        self.send(b"QUIT")
        self._failure = self._failure or "we closed the connection"
        self._transport.close()

    def fail(self, cause: str) -> DeliveryError:
        """Drop the connection, so that a message that was partly sent is never completed."""
        self._failure = self._failure or cause
        self._transport.abort()
        self._wake()
        return DeliveryError(f"{self._address}: {cause}")

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._buffer += data
        try:
            while self._buffer and (reply := take_reply(self._buffer)):
                self._replies.append(reply)
            if len(self._replies) > _MOST_UNASKED_REPLIES:
                raise PeerError("it sends replies that nobody asked for")
        except PeerError as error:
            self.fail(str(error))
        self._wake()

    def connection_lost(self, error: Exception | None) -> None:
        self._failure = self._failure or "it closed the connection"
        if self._timer:
            self._timer.cancel()
        self._wake()

    def pause_writing(self) -> None:
        self._is_paused = True

    def resume_writing(self) -> None:
        self._is_paused = False
        self._wake()

    async def _wait(self, patience: float) -> None:
        if self._failure:
            raise DeliveryError(f"{self._address}: {self._failure}")
        self._waiter = self._loop.create_future()
        self._deadline = self._loop.time() + patience
        # One timer that checks the deadline is far cheaper than a timer for every command.
        if self._timer is None:
            self._check_patience()
        try:
            await self._waiter
        except asyncio.CancelledError:
            self.fail("we gave up")
            raise
        finally:
            self._waiter = None

    def _wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    def _check_patience(self) -> None:
        self._timer = None
        if self._waiter:
            left = self._deadline - self._loop.time()
            if left > 0.01:
                self._timer = self._loop.call_later(min(left, 1), self._check_patience)
            else:
                self.has_timed_out = True
                self.fail("it did not answer in time")
