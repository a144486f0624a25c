"""The SMTP dialogue. MAIL and RCPT go to the next hop as they came, and its replies come back."""

import asyncio
from collections.abc import Awaitable
from typing import ClassVar, TypeVar

from nbmilter.config.doors import DEFAULT_MAX_MESSAGE_BYTES
from nbmilter.errors import DeliveryError
from nbmilter.filtering.buffers import NO_ROOM, MessageBuffer
from nbmilter.mail.stamp import stamp_message
from nbmilter.metrics import REFUSALS
from nbmilter.records import Envelope
from nbmilter.smtp.arguments import (
    declared_size,
    from_xtext,
    is_clean,
    parse_attributes,
    parse_path,
)
from nbmilter.smtp.connection import Connection
from nbmilter.smtp.data import DataReader
from nbmilter.smtp.peer import UNKNOWN, Peer, ip_of
from nbmilter.smtp.proxy import next_hop_failed
from nbmilter.smtp.relay import FAITHFUL_EXTENSIONS, Relay
from nbmilter.text import printable

T = TypeVar("T")

_OK = b"250 2.0.0 Ok"
_XFORWARD_NAMES = (b"NAME", b"ADDR", b"PORT", b"PROTO", b"HELO", b"IDENT", b"SOURCE")
# A client earns a second for this many bytes, as in Postfix, so one that drips runs out of time.
_SLOWEST_BYTES_A_SECOND = 500
_VERBS = "HELO EHLO MAIL RCPT DATA RSET NOOP VRFY QUIT STARTTLS XFORWARD"


class SmtpSession(Connection):
    """One client's commands (RFC 5321, 4.1.1), and Postfix's XFORWARD."""

    commands: ClassVar[list[str]] = [f"smtp_{verb}" for verb in _VERBS.split()]

    def admitted(self, transport: asyncio.BaseTransport) -> None:
        theirs = transport.get_extra_info("peername")
        self._host = theirs[0] if isinstance(theirs, tuple) else ""
        self._peer = None
        if self.proxy.settings.faces_internet:
            ours = transport.get_extra_info("sockname")
            self._peer = Peer(ip_of(theirs[0]), theirs[1], ip_of(ours[0]), ours[1])
            self._host = str(self._peer.address)
        self._relay = Relay(self.proxy.next_hop, self._peer)
        self._size_limit = self.proxy.settings.max_message_bytes or DEFAULT_MAX_MESSAGE_BYTES
        self._finishing: asyncio.Future[bytes] | None = None

    def ended(self) -> None:
        if self._finishing and not self._finishing.done():
            self._finishing.add_done_callback(lambda _: self.ended())
        else:
            self._relay.close()
            super().ended()

    async def smtp_HELO(self, hostname: str | None) -> None:
        await self._greet(hostname, extended=False)

    async def smtp_EHLO(self, hostname: str | None) -> None:
        await self._greet(hostname, extended=True)

    async def smtp_XFORWARD(self, arg: str | None) -> None:
        attributes = parse_attributes(_bytes(arg))
        if self._peer:
            await self.push(b"550 5.7.0 XFORWARD is not allowed")
        elif self._envelope:
            await self.push(b"503 5.5.1 XFORWARD must come before MAIL")
        elif attributes is None:
            await self.push(b"501 5.5.4 Syntax: XFORWARD name=value...")
        else:
            self._forwarded |= {k: v for k, v in attributes.items() if k in _XFORWARD_NAMES}
            await self.push(_OK)

    async def smtp_MAIL(self, arg: str | None) -> None:
        await self.push(await self._mail(_bytes(arg)))

    async def smtp_RCPT(self, arg: str | None) -> None:
        await self.push(await self._recipient(_bytes(arg)))

    async def smtp_DATA(self, arg: str | None) -> None:
        envelope = self._envelope
        if not (envelope and envelope.recipients):
            await self.push(
                b"554 5.5.1 No valid recipients" if envelope else b"503 5.5.1 Need RCPT"
            )
            return
        if arg:
            await self.push(b"501 5.5.4 Syntax: DATA")
            return
        await self.push(b"354 End data with <CR><LF>.<CR><LF>")
        buffer = MessageBuffer(self.proxy.budget)
        try:
            is_too_large = await self._read_message(buffer)
        except BaseException:
            buffer.discard()
            raise
        if is_too_large:
            reply = self._too_large()
        else:
            # A client that hangs up now must not leave the message half held and half sent.
            self._finishing = self.loop.create_task(self._finish(buffer, envelope))
            reply = await self._for_client(asyncio.shield(self._finishing))
        self.idle_commands = 0
        await self.push(reply)
        self.reset_transaction()
        if self.is_leaving:
            self.leave()

    async def smtp_RSET(self, arg: str | None) -> None:
        self.reset_transaction()
        await self.smtp_NOOP(arg)

    async def smtp_NOOP(self, arg: str | None) -> None:
        self.idle_commands += 1
        await self.push(_OK)

    async def smtp_VRFY(self, arg: str | None) -> None:
        self.idle_commands += 1
        await self.push(b"252 2.0.0 Send the message and see")  # RFC 5321, 3.5.3.

    async def smtp_STARTTLS(self, arg: str | None) -> None:
        if self.is_encrypted:
            await self.push(b"554 5.5.1 TLS is already active")
        else:
            await super().smtp_STARTTLS(arg or "")

    def reset_transaction(self) -> None:
        self._envelope: Envelope | None = None
        self._forwarded: dict[bytes, bytes] = {}
        self.in_transaction = False

    async def _for_client(self, work: Awaitable[T]) -> T:
        """The time that we or the next hop take is not the client's idling."""
        self.is_waiting_on_us = True
        try:
            return await work
        finally:
            self.is_waiting_on_us = False
            self.allow_seconds(self.proxy.settings.idle_seconds)

    async def _greet(self, hostname: str | None, *, extended: bool) -> None:
        helo = _bytes(hostname)
        if not helo or not is_clean(helo):
            await self.push(b"501 5.5.4 Syntax: EHLO hostname")
            return
        assert self.session is not None
        self.reset_transaction()
        self.session.host_name, self.session.extended_smtp = hostname, extended
        self.idle_commands += 1
        try:
            extensions = await self._for_client(self._relay.greet(helo))
        except DeliveryError:
            # MAIL will be deferred. Without these, Postfix would bounce or rewrite mail first.
            extensions = {name: [] for name in FAITHFUL_EXTENSIONS}
        lines = [self.hostname.encode(), *self._offer(extensions)][: None if extended else 1]
        await self.push(
            b"".join([b"250-%b\r\n" % line for line in lines[:-1]]) + b"250 " + lines[-1]
        )

    def _offer(self, extensions: dict[bytes, list[bytes]]) -> list[bytes]:
        size = next(iter(extensions.get(b"SIZE", ())), b"")
        their_limit = int(size[:20]) if size.isdigit() else 0
        # Taking more than the next hop does would let us hold mail that could never be released.
        limits = filter(None, (self.proxy.settings.max_message_bytes, their_limit))
        self._size_limit = min(limits, default=DEFAULT_MAX_MESSAGE_BYTES)
        offered_size = b"SIZE %d" % self._size_limit
        offer = [offered_size if name == b"SIZE" else name for name in extensions]
        if self.tls_context and not self.is_encrypted:
            offer.append(b"STARTTLS")
        if not self._peer:
            offer.append(b" ".join((b"XFORWARD", *_XFORWARD_NAMES)))
        return offer

    async def _mail(self, argument: bytes) -> bytes:
        sender = parse_path(b"FROM", argument)
        if not (self.session and self.session.host_name):
            return b"503 5.5.1 Send EHLO first"
        if self._envelope:
            return b"503 5.5.1 Nested MAIL command"
        if sender is None:
            return b"501 5.5.4 Syntax: MAIL FROM:<address>"
        if declared_size(sender) > self._size_limit:
            return self._too_large()  # RFC 1870, 6.1.
        self.in_transaction = True
        try:
            reply = (await self._for_client(self._relay.mail(argument, self._forwarded))).text
        except DeliveryError as error:
            reply = next_hop_failed(error)
        if reply.startswith(b"2"):
            client = self._attribute(b"ADDR").removeprefix("IPv6:") or self._host
            # Behind Postfix, the name that we were greeted with is its own.
            helo = printable(self.session.host_name) if self._peer else self._attribute(b"HELO")
            self._envelope = Envelope(sender, [], client, self._attribute(b"IDENT"), helo)
        else:
            self.in_transaction = False
        return reply

    async def _recipient(self, argument: bytes) -> bytes:
        path, envelope = parse_path(b"TO", argument), self._envelope
        if envelope is None:
            return b"503 5.5.1 Need MAIL command"
        if path is None:
            return b"501 5.5.4 Syntax: RCPT TO:<address>"
        if len(envelope.recipients) >= self.proxy.settings.max_recipients:
            REFUSALS.labels("max_recipients").inc()
            self.idle_commands += 1
            return b"452 4.5.3 Too many recipients"  # RFC 5321, 4.5.3.1.10.
        try:
            reply = await self._for_client(self._relay.recipient(path, argument))
        except DeliveryError as error:
            return next_hop_failed(error)
        if reply.accepts:
            envelope.recipients.append(path)
        return reply.text

    async def _read_message(self, buffer: MessageBuffer) -> bool:
        """Return whether it is too large."""
        data = DataReader(self._size_limit, buffer)
        allowance = idle = self.proxy.settings.idle_seconds
        while True:
            waiting_since = self.loop.time()
            chunk = await self.read_available()
            if not chunk:
                raise EOFError
            if (rest := data.feed(chunk)) is not None:
                # The read emptied the buffer, so commands sent ahead go back in their place.
                self.unread(rest)
                return data.is_too_large
            earned = 0 if data.is_too_large else len(chunk) / _SLOWEST_BYTES_A_SECOND
            allowance = min(allowance - (self.loop.time() - waiting_since) + earned, idle)
            self.allow_seconds(allowance)

    async def _finish(self, buffer: MessageBuffer, envelope: Envelope) -> bytes:
        try:
            if not await buffer.load():
                return NO_ROOM
            message = self._with_received(buffer.content())
            return await self.proxy.finish(message, envelope, self._relay, self.has_closed)
        finally:
            buffer.discard()

    def _with_received(self, message: bytes) -> bytes:
        """RFC 5321, 4.4. Behind Postfix, the message has Postfix's line already."""
        if not (self._peer and self.session):
            return message
        protocol = "ESMTP" if self.session.extended_smtp else "SMTP"
        protocol = "ESMTPS" if self.is_encrypted else protocol  # RFC 3848.
        received = self._peer.received(_bytes(self.session.host_name), self.hostname, protocol)
        return b"".join(stamp_message(message, [received], strip=False))

    def _too_large(self) -> bytes:
        REFUSALS.labels("max_message_bytes").inc()
        return b"552 5.3.4 Message is larger than %d bytes" % self._size_limit

    def _attribute(self, name: bytes) -> str:
        value = self._forwarded.get(name, UNKNOWN)
        return "" if value == UNKNOWN else printable(from_xtext(value).decode(errors="replace"))


def _bytes(argument: str | None) -> bytes:
    """Undo aiosmtpd's decoding."""
    return (argument or "").encode(errors="surrogateescape")
