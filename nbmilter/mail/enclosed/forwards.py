"""Recognising a forward, and taking out the mail that is attached to it.

An attached message is returned whole and unread, so a fault in it cannot fail the forward.
"""

import re
from collections.abc import Iterator

from nbmilter.mail.extract import extract_message
from nbmilter.mail.reading.parts import Part, read_parts

# A bounce or a digest also encloses mail, but is itself what the user means.
_NOT_FORWARDS = ("multipart/report", "multipart/digest")
_SUBJECT_PREFIX = re.compile(
    r"(?i)\W{0,3}(?:fwd?|wg|tr|rv|enc|i|vs|vb|vl|pd|doorst|ilt"
    r"|пересл|转发|轉寄|転送|전달) ?[:\uff1a]"
)
# Mail programs translate the labels of a quoted header, but not its shape.
_LABELLED = r"[> *]{0,9}\w[\w -]{0,20}[:\uff1a]"
_QUOTED_HEADER = re.compile(
    rf"(?m)^{_LABELLED}[^\n@]{{0,200}}@.{{0,200}}(?:\n{_LABELLED}.{{0,500}}){{2}}"
)


def attached_messages(message: bytes) -> list[bytes]:
    parts = (part for part in _leaves(read_parts(message)) if part.is_message)
    return [content for part in parts if (content := part.decoded())]


def attached_outlook_files(message: bytes) -> list[bytes]:
    return [
        part.decoded()
        for part in _leaves(read_parts(message))
        if not part.is_message
        and (
            part.content_type == "application/vnd.ms-outlook"
            or part.filename.lower().endswith(".msg")
        )
    ]


def is_bounce_or_digest(message: bytes) -> bool:
    return read_parts(message).content_type in _NOT_FORWARDS


def looks_forwarded(message: bytes) -> bool:
    """Tell whether a message encloses or quotes another. Spam may do so too."""
    root = read_parts(message)
    return bool(
        _SUBJECT_PREFIX.match(root.header("Subject"))
        or root.header("X-Forwarded-Message-Id")
        or attached_messages(message)
        or attached_outlook_files(message)
        or _QUOTED_HEADER.search(extract_message(message).text)
    )


def _leaves(part: Part) -> Iterator[Part]:
    if not part.children:
        yield part
    elif part.content_type not in _NOT_FORWARDS:
        for child in part.children:
            yield from _leaves(child)
