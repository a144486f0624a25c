"""Read a whole message: its header, its parts and its body."""

from importlib import import_module
from typing import NamedTuple

from nbmilter.mail.reading.body import Body, read_body
from nbmilter.mail.reading.contents import Contents
from nbmilter.mail.reading.headers import Headers, read_headers
from nbmilter.mail.reading.parts import read_parts

# It needs a guess at its charset, a named colour, punycode and the list of public suffixes.
_DEMANDING_MESSAGE = (
    b"Content-Type: text/html\n\n<a href=//a.example style=color:red>b.example</a>"
    b"<img src=//&eacute;.example>d\xe9j\xe0 \xe9t\xe9"
)
_FILE_READERS = ("pdf", "smime", "tnef")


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


def load_libraries() -> None:
    """Load what only some mail needs. A server does so before it forks, so that no mail waits."""
    read_message(_DEMANDING_MESSAGE)
    for name in _FILE_READERS:
        import_module(f"nbmilter.mail.reading.formats.{name}")
