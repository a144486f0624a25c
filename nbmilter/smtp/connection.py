"""aiosmtpd's server, mended for a proxy: admission, limits, time-outs and a graceful end."""

import asyncio
import logging
import sys
from collections import defaultdict
from typing import Any, ClassVar, cast

from aiosmtpd.smtp import SMTP, TLSSetupException

from nbmilter.metrics import REFUSALS
from nbmilter.smtp.proxy import Proxy

log = logging.getLogger(__name__)

GREETING = "ESMTP nbmilter"
_LONGEST_COMMAND = 4096
_MOST_IDLE_COMMANDS = 100


class Connection(SMTP):
    """The one place that touches aiosmtpd's private parts."""

    # This also sizes the read buffer. DATA is not read by the line, so it has no such limit.
    line_length_limit = 128 * 1024
    command_size_limit = _LONGEST_COMMAND
    command_size_limits = defaultdict(lambda: _LONGEST_COMMAND)  # noqa: RUF012
    commands: ClassVar[list[str]]

    def __init__(self, proxy: Proxy, everyone: set[Any]) -> None:
        super().__init__(
            _NO_HOOKS,
            enable_SMTPUTF8=True,
            hostname=proxy.own_name,
            ident=GREETING,
            tls_context=proxy.tls,
            loop=asyncio.get_running_loop(),
        )
        self.proxy = proxy
        self.in_transaction = False
        self.is_leaving = False
        self.is_waiting_on_us = False
        self.idle_commands = 0
        self._everyone = everyone
        self._is_admitted = False
        self._stranger: int | None = None
        self._errors = 0
        self._deadline = 0.0

    def __dir__(self) -> list[str]:
        # aiosmtpd finds commands by searching dir() twice for every connection. Naming ours is
        # several times faster, and leaves out AUTH and the others that we could not pass on.
        return self.commands

    def leave(self) -> None:
        """Close now if between messages, or else after this one."""
        self.is_leaving = True
        if not self.in_transaction:
            self.hang_up(b"421 4.3.2 Shutting down, try again later")

    def hang_up(self, reply: bytes) -> None:
        transport = cast(asyncio.Transport | None, self.transport)
        if transport and not transport.is_closing():
            transport.write(reply + b"\r\n")
            transport.close()
        # A gentle close would wait for ever on a client that does not read, or does not end TLS.
        beneath = cast(asyncio.Transport | None, self._original_transport) or transport
        if beneath:
            beneath.abort() if beneath.get_write_buffer_size() else beneath.close()

    @property
    def is_encrypted(self) -> bool:
        return self._tls_protocol is not None

    def has_closed(self) -> bool:
        return not self._is_admitted

    async def read_available(self) -> bytes:
        return await self._reader.read(sys.maxsize)

    def unread(self, data: bytes) -> None:
        """Put back what `read_available` took from an otherwise empty buffer."""
        self._reader._buffer += data  # type: ignore[attr-defined]

    def reset_transaction(self) -> None:
        """Called between messages, and after STARTTLS (RFC 3207, 4.2)."""

    def _set_rset_state(self) -> None:
        self.reset_transaction()

    def allow_seconds(self, seconds: float) -> None:
        self._deadline = self.loop.time() + seconds

    def admitted(self, transport: asyncio.BaseTransport) -> None:
        """Called once, before the greeting."""

    def ended(self) -> None:
        """Called once, when an admitted connection has closed."""
        self._everyone.discard(self)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        if self._is_admitted:  # It is called again after STARTTLS.
            super().connection_made(transport)
            return
        peer = transport.get_extra_info("peername")
        if peer is None and not (self.proxy.settings.listen and self.proxy.settings.listen.path):
            transport.close()  # The client has gone already.
            return
        if isinstance(peer, tuple):
            self._stranger = self.proxy.admission.stranger(peer[0])
        if refusal := self.proxy.admission.admit(self._stranger):
            cast(asyncio.Transport, transport).write(refusal + b"\r\n")
            transport.close()
            return
        self._is_admitted = True
        self._everyone.add(self)
        super().connection_made(transport)
        self.admitted(transport)

    def data_received(self, data: bytes) -> None:
        if self._is_admitted:
            super().data_received(data)

    def eof_received(self) -> bool | None:
        # aiosmtpd would cancel the command in hand, though a client that has only finished
        # sending still reads its replies. The reader reports the end once they are all given.
        if self._is_admitted:
            self._reader.feed_eof()
        return self._is_admitted and self._tls_protocol is None

    def connection_lost(self, error: Exception | None) -> None:
        if self._is_admitted:
            self._is_admitted = False
            self.proxy.admission.release(self._stranger)
            super().connection_lost(error)
            self._reader._buffer.clear()  # type: ignore[attr-defined]
            self.ended()

    async def push(self, status: str | bytes) -> None:
        reply = status.encode() if isinstance(status, str) else status
        if reply.startswith(b"421"):  # RFC 5321, 3.8: the connection closes after it.
            self.hang_up(reply)
        elif self._stranger is not None and self._has_too_many_errors(reply):
            REFUSALS.labels("max_errors").inc()
            self.hang_up(b"421 4.7.0 Too many errors")
        elif self.transport and not self.transport.is_closing():
            self._writer.write(reply + b"\r\n")
            await self._writer.drain()
            return
        raise asyncio.CancelledError  # Commands that were sent ahead must not run now.

    async def handle_exception(self, error: Exception) -> str:
        if not isinstance(error, EOFError | OSError | TLSSetupException):
            log.error("SMTP session failed", exc_info=error)
            self.hang_up(b"421 4.3.0 Internal error, try again later")
        elif self.transport:
            self.transport.close()
        return "421 4.4.2 Connection closed"

    def _has_too_many_errors(self, reply: bytes) -> bool:
        # Senders are told 452 for each recipient past a limit, through no fault of theirs.
        self._errors += reply[:1] in b"45" and not reply.startswith(b"452")
        too_many_errors = self._errors > self.proxy.settings.max_errors
        return too_many_errors or self.idle_commands > _MOST_IDLE_COMMANDS

    def _reset_timeout(self, duration: float | None = None) -> None:
        # Moving a deadline is far cheaper than aiosmtpd's new timer for every command.
        self.allow_seconds(self.proxy.settings.idle_seconds)
        if self._timeout_handle is None:
            self._timeout_cb()

    def _timeout_cb(self) -> None:
        left = self._deadline - self.loop.time()
        if self.is_waiting_on_us:
            left = self.proxy.settings.idle_seconds
        if left > 0.01:
            self._timeout_handle = self.loop.call_later(left, self._timeout_cb)
        else:
            REFUSALS.labels("idle_seconds").inc()
            self.hang_up(b"421 4.4.2 Timed out")


class _NoHooks:
    def __dir__(self) -> list[str]:
        return []


_NO_HOOKS = _NoHooks()
