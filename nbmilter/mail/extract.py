"""Reduce a message to the bounded text that the classifier reads and the ledger keeps.

Any bytes give an extract. Line ends, an mbox "From " line, filters' headers and what delivery
adds make no difference to it, so a lesson from a mailbox matches the same mail at SMTP time.
The reader is imported by the functions that need it, so that stored extracts load without it.
"""

import threading
from typing import NamedTuple

import msgspec
import zstandard

from nbmilter.mail.reading.lengths import MAX_TEXT_CHARS, MAX_VALUE_CHARS
from nbmilter.text import readable_lines

CUT_NOTICE = "The message goes on; only its start is shown."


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
    pretended_links: list[str] = []
    """The hosts that the text of a link names, while the link leads to another site."""
    tagged_subject: str = ""
    """The subject as it was sent, if `subject` has lost a tag such as "[SPAM]". Never scored."""

    @property
    def subject_as_sent(self) -> str:
        subject = self.tagged_subject or self.subject
        return f"{subject}…" if len(subject) >= MAX_VALUE_CHARS else subject


def extract_message(raw: bytes) -> Extract:
    from nbmilter.mail.reading.whole import read_message

    headers, contents, body = read_message(raw)
    return Extract(
        subject=headers.subject,
        sender=headers.sender,
        recipients=headers.recipients,
        text=body.text,
        authentication=headers.authentication,
        headers=headers.lines,
        hidden=body.hidden,
        links=body.links,
        parts=contents.types,
        filenames=contents.filenames,
        defects=["8bit-header"] * headers.is_8bit + contents.message.defects,
        pretended_links=body.pretended_links,
        tagged_subject=headers.tagged_subject,
    )


class DisplayedText(NamedTuple):
    """A message's text for a person, safe for a terminal or a page."""

    text: str
    is_cut: bool

    def __str__(self) -> str:
        return f"{self.text}\n\n[{CUT_NOTICE}]".lstrip("\n") if self.is_cut else self.text


def text_for_display(raw: bytes) -> DisplayedText:
    """Read the same text as the extract has, but with its paragraphs, lines and table rows."""
    from nbmilter.mail.reading.whole import read_message

    body = read_message(raw, keep_layout=True).body
    return DisplayedText(readable_lines(body.text), body.is_cut)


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
