"""Sending released mail, separate copies and digests through the release route."""

import asyncio
from functools import partial

from nbmilter.config.settings import Settings
from nbmilter.errors import DeliveryError, UnconfirmedError
from nbmilter.mail.stamp import Pieces
from nbmilter.quarantine.release import DELIVERY_SECONDS, Deliver, MessageRefusedError
from nbmilter.records import Envelope, EnvelopePath
from nbmilter.smtp.client import SmtpClient
from nbmilter.smtp.replies import Reply

# The others, such as SIZE and AUTH, described the first hop and no longer hold.
_EXTENSION_OF_PARAMETER = {
    b"BODY": b"8BITMIME",
    b"SMTPUTF8": b"SMTPUTF8",
    b"RET": b"DSN",
    b"ENVID": b"DSN",
    b"NOTIFY": b"DSN",
    b"ORCPT": b"DSN",
}


def deliverer(settings: Settings) -> Deliver:
    return partial(_deliver, settings)


def _deliver(settings: Settings, envelope: Envelope, message: Pieces) -> dict[str, str]:
    try:
        return asyncio.run(asyncio.wait_for(_send(settings, envelope, message), DELIVERY_SECONDS))
    except TimeoutError:
        raise UnconfirmedError(f"not confirmed in {DELIVERY_SECONDS} seconds") from None


async def _send(settings: Settings, envelope: Envelope, message: Pieces) -> dict[str, str]:
    if settings.release_route is None:
        raise DeliveryError("there is nowhere to send it; set quarantine.release_via")
    client = await SmtpClient.connect(settings.release_route, settings.smtp.next_hop_seconds)
    try:
        await client.hello(settings.own_name.encode())
        mail = await client.command(b"MAIL FROM:" + _argument(envelope.sender, client))
        refused: dict[str, str] = {}

        def require(reply: Reply, what: str) -> None:
            if reply.code != 250:
                everyone = {path.address: str(reply) for path in envelope.recipients}
                explanation = str(client.fail(f"it refused {what}: {reply}"))
                raise MessageRefusedError(explanation, everyone | refused)

        require(mail, "the sender")
        for path in envelope.recipients:
            reply = await client.command(b"RCPT TO:" + _argument(path, client))
            if not reply.accepts:
                refused[path.address] = str(reply)
        if len(refused) == len(envelope.recipients):
            replies = "; ".join(f"{to}: {reply}" for to, reply in refused.items())
            raise MessageRefusedError(replies, refused)
        answer = await client.send_message(message, settings.smtp.end_of_data_seconds)
        require(answer, "the message")
        return refused
    finally:
        client.quit()


def _argument(path: EnvelopePath, client: SmtpClient) -> bytes:
    carried = [
        parameter
        for parameter in path.parameters
        if _EXTENSION_OF_PARAMETER.get(parameter.partition(b"=")[0].upper()) in client.extensions
    ]
    return b" ".join([path.wire, *carried])
