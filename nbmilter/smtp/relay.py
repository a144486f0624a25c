"""One client's transactions, as the next hop sees them. Failures of the link are DeliveryErrors."""

from collections.abc import Collection

from nbmilter.errors import DeliveryError
from nbmilter.mail.stamp import Pieces
from nbmilter.records import EnvelopePath
from nbmilter.smtp.arguments import attribute_commands
from nbmilter.smtp.client import SmtpClient
from nbmilter.smtp.next_hop import NextHop
from nbmilter.smtp.peer import Peer
from nbmilter.smtp.replies import Reply

FAITHFUL_EXTENSIONS = (b"8BITMIME", b"SMTPUTF8", b"DSN")
"""RFC 6152, 6531 and 3461. Without these, a sender changes or bounces the mail that needs them."""
CARRIED_EXTENSIONS = (b"PIPELINING", b"SIZE", b"ENHANCEDSTATUSCODES", *FAITHFUL_EXTENSIONS)


class Relay:
    """Repeats a client's MAIL, RCPT and DATA to the next hop."""

    def __init__(self, next_hop: NextHop, peer: Peer | None) -> None:
        self._next_hop = next_hop
        self._peer = peer
        self._helo = b""
        self._client: SmtpClient | None = None
        self._promised: Collection[bytes] = ()
        self._forwarded: dict[bytes, bytes] = {}
        self._mail = b""
        self._recipients: list[tuple[EnvelopePath, bytes]] = []
        self._is_open = False  # The next hop is inside a transaction.
        # Postfix counts refusals by connection, so they must not be handed on to another client.
        self._was_refused = False

    async def greet(self, helo: bytes) -> dict[bytes, list[bytes]]:
        """Return the next hop's extensions that we can carry."""
        self._helo, self._promised = helo, FAITHFUL_EXTENSIONS
        if self._peer and self._client and self._client.is_usable:
            await self._next_hop.introduce(self._client, helo)
            self._is_open = False
        offered = (await self._connection()).extensions
        carried = {name: offered[name] for name in CARRIED_EXTENSIONS if name in offered}
        self._promised = carried
        return carried

    async def mail(self, argument: bytes, forwarded: dict[bytes, bytes]) -> Reply:
        self._mail, self._forwarded, self._recipients = b"MAIL " + argument, forwarded, []
        return await self._open()

    async def recipient(self, path: EnvelopePath, argument: bytes) -> Reply:
        client = await self._resume(self._recipients)
        reply = await client.command(b"RCPT " + argument)
        if reply.accepts:
            self._recipients.append((path, b"RCPT " + argument))
        else:
            self._was_refused = True
        return reply

    async def send(self, message: Pieces, without: Collection[EnvelopePath]) -> Reply:
        """Deliver to the accepted recipients, except for those in `without`."""
        recipients = self._recipients
        if without:
            dropped = set(without)
            recipients = [entry for entry in recipients if entry[0] not in dropped]
        client = await self._resume(recipients)
        reply = await client.send_message(message, self._next_hop.end_of_data_seconds)
        self._is_open = not reply.accepts
        self._was_refused = self._was_refused or not reply.accepts
        return reply

    def close(self) -> None:
        client, self._client = self._client, None
        if client and (self._peer or self._is_open or self._was_refused):
            client.quit()
        elif client:
            self._next_hop.keep(client)
        self._is_open = self._was_refused = False

    async def _connection(self) -> SmtpClient:
        if not (self._client and self._client.is_usable):
            self.close()
            reused = self._next_hop.reuse()
            self._client = reused or await self._next_hop.connect(self._peer, self._helo)
        return self._client

    async def _open(self) -> Reply:
        """Start the transaction, once more if the next hop had just dropped an idle connection."""
        client = await self._connection()
        try:
            reply = await self._start(client)
            if client.is_usable:
                return reply
        except DeliveryError:
            if client.has_timed_out:
                raise
        self.close()
        self._client = await self._next_hop.connect(self._peer, self._helo)
        return await self._start(self._client)

    async def _start(self, client: SmtpClient) -> Reply:
        if missing := [name for name in self._promised if name not in client.extensions]:
            raise client.fail(f"it does not offer {b', '.join(missing).decode()}, but we have")
        if self._is_open:
            client.require(await client.command(b"RSET"), 250, "RSET")
        offered = client.extensions.get(b"XFORWARD", ())
        attributes = [pair for pair in self._forwarded.items() if pair[0] in offered]
        # While we wait, the connection must not pass for one that is between messages.
        self._is_open = True
        replies = await client.commands([*attribute_commands(b"XFORWARD", attributes), self._mail])
        self._is_open = replies[-1].accepts
        self._was_refused = self._was_refused or not all(reply.accepts for reply in replies)
        return replies[-1]

    async def _resume(self, recipients: list[tuple[EnvelopePath, bytes]]) -> SmtpClient:
        """Return a connection on which just these recipients stand accepted.

        The transaction is repeated if some must go, or if the next hop timed out meanwhile.
        """
        if self._client and self._client.is_usable and recipients is self._recipients:
            return self._client
        reply = await self._open()
        client = self._client
        assert client is not None
        client.require(reply, 250, "a sender that it had accepted")
        for _, command in recipients:
            if not (reply := await client.command(command)).accepts:
                raise client.fail(f"it refused a recipient that it had accepted: {reply}")
        return client
