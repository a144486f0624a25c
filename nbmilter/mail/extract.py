"""Reduce a message to the bounded text that the classifier reads and the ledger keeps.

Any bytes give an extract. Line ends, an mbox "From " line, filters' headers and what delivery
adds make no difference to it, so a lesson from a mailbox matches the same mail at SMTP time.
"""

import threading

import msgspec
import zstandard

from nbmilter.mail.reading.body import MAX_TEXT_CHARS, read_body
from nbmilter.mail.reading.headers import read_headers
from nbmilter.mail.reading.mime import Mime

SHORTEST_LETTER_CHARS = 100


class Extract(msgspec.Struct, omit_defaults=True):
    """What is read of a message.

    Lessons store it for ever, so every field has a default and none may change its meaning.
    """

    subject: str = ""
    sender: str = ""
    recipients: str = ""
    text: str = ""
    authentication: list[str] = []
    """Authentication-Results values, topmost first."""
    headers: str = ""
    """The headers that the sender wrote, decoded, as "Name: value" lines in their order."""
    hidden: str = ""
    """Text that a mail reader would not show."""
    links: list[str] = []
    """The hosts that the message links to or loads from."""
    parts: list[str] = []
    """The content type of each part, with the charset and the encoding of a text."""
    filenames: list[str] = []
    defects: list[str] = []


def extract_message(raw: bytes) -> Extract:
    mime = Mime(raw)
    headers = read_headers(mime.headers)
    shown = mime.texts(shown=True)
    body = read_body(shown)
    # Attachments are a cheap place for padding, but under a bare note they are the message.
    if len(body.text) < SHORTEST_LETTER_CHARS and (attached := mime.texts(shown=False)):
        body = read_body(shown + attached)
    return Extract(
        subject=headers.subject,
        sender=headers.sender,
        recipients=headers.recipients,
        text=body.text,
        authentication=headers.authentication,
        headers=headers.lines,
        hidden=body.hidden,
        links=body.links,
        parts=mime.parts,
        filenames=mime.filenames,
        defects=mime.defects,
    )


def extract_text(text: str) -> Extract:
    """Make the extract of a bare text, such as a CSV row."""
    return Extract(text=text[:MAX_TEXT_CHARS].encode(errors="replace").decode())


class _Codecs(threading.local):
    """Zstandard contexts are costly to make and cannot be shared between threads."""

    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(level=1).compress
        self.decompress = zstandard.ZstdDecompressor().decompress


_codecs = _Codecs()
_decoder = msgspec.msgpack.Decoder(Extract)


def pack(extract: Extract) -> bytes:
    return _codecs.compress(msgspec.msgpack.encode(extract))


def unpack(data: bytes) -> Extract:
    return _decoder.decode(_codecs.decompress(data))
