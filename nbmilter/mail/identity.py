"""A name for a message that is the same at SMTP time and in any mailbox."""

import hashlib

from nbmilter.mail.subject_tag import without_subject_tag
from nbmilter.mail.wire import header_length, named_fields

_NAMING_HEADERS = b"from|subject|date|message-id"
# Delivery rewrites line ends, IMAP turns NUL into 0x80, and mbox files quote lines with ">".
_UNSTABLE_BYTES = b" \t\r\n\x00\x80>"
_SLICE_BYTES = 1 << 15
_DIGEST_BYTES = 16


def message_identity(message: bytes, *, is_arriving: bool = False) -> bytes:
    """Our subject tag does not count. On arriving mail, a record of one is not ours."""
    message = message if is_arriving else without_subject_tag(message)
    body_start = header_length(message)
    fields = named_fields(message, body_start, _NAMING_HEADERS)
    named = [it[1].lower() + b":" + it[2].translate(None, _UNSTABLE_BYTES) for it in fields]
    digest = hashlib.sha256(b"\x01".join(sorted(named)) + b"\x02")
    for start in range(body_start, len(message), _SLICE_BYTES):
        digest.update(message[start : start + _SLICE_BYTES].translate(None, _UNSTABLE_BYTES))
    return digest.digest()[:_DIGEST_BYTES]


def row_identity(text: str, occurrence: int) -> bytes:
    """Name a CSV row. A repeated row is a lesson of its own, but a repeated file is not."""
    return hashlib.sha256(f"row {occurrence} {text}".encode()).digest()[:_DIGEST_BYTES]
