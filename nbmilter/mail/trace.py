"""Our Received line (RFC 5321, 4.4). It has no `for` clause, which could reveal a Bcc."""

import re
from email.utils import formatdate

from nbmilter.mail.stamp import Header

_UNFIT_FOR_A_HEADER = re.compile(rb"[^\w.:\[\]-]")


def address_literal(address: str) -> bytes:
    """RFC 5321, 4.1.3, without the brackets."""
    bare = address.removeprefix("IPv6:")
    return _word(f"{'IPv6:' if ':' in bare else ''}{bare}".encode())


def received_header(
    helo: bytes,
    client: str,
    host: str,
    time: float,
    *,
    client_name: bytes = b"",
    protocol: str = "",
    queue_id: str = "",
) -> Header:
    """`client` is an IP address. What is empty is left out."""
    origin = b"from " + (_word(helo) or b"unknown")
    if client:
        origin += b" (%b[%b])" % (client_name and client_name + b" ", address_literal(client))
    receiver = f"by {host} (nbmilter){protocol and ' with '}{protocol}".encode()
    if queue_id:
        receiver += b" id " + _word(queue_id.encode())
    date = formatdate(time, localtime=True).encode()
    return b"Received", b"%b\r\n\t%b;\r\n\t%b" % (origin, receiver, date)


def _word(text: bytes) -> bytes:
    return _UNFIT_FOR_A_HEADER.sub(b"?", text[:255])
