"""Read a whole message: its header, its parts and its body."""

from typing import NamedTuple

from nbmilter.mail.reading.body import Body, read_body
from nbmilter.mail.reading.contents import Contents
from nbmilter.mail.reading.headers import Headers, read_headers
from nbmilter.mail.reading.parts import read_parts


class Reading(NamedTuple):
    """All that is read of one message."""

    headers: Headers
    contents: Contents
    body: Body


def read_message(raw: bytes, *, keep_layout: bool = False) -> Reading:
    message = read_parts(raw)
    headers = read_headers(message)
    contents = Contents(message)
    return Reading(headers, contents, read_body(contents, keep_layout=keep_layout))
