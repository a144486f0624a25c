"""Undo a part's Content-Transfer-Encoding, as leniently as mail readers do."""

import binascii
import re
from collections.abc import Callable

from nbmilter.mail.reading.encodings import decode_base64

_BASE64_LINES = re.compile(rb"(?>[A-Za-z0-9+/=]*+[ \t\r]*+(?:\n|\Z))*+")


def decode_content(
    body: memoryview, encoding: str, limit: int | None, note_defect: Callable[[str], None]
) -> bytes:
    """Return the first `limit` decoded bytes, without touching the rest of the body."""
    limit = len(body) if limit is None else limit
    if encoding == "base64":
        return _from_base64(bytes(body[: 2 * limit + 4]), note_defect)[:limit]
    if encoding == "quoted-printable":
        return binascii.a2b_qp(body[: 4 * limit])[:limit]
    return bytes(body[:limit])


def _from_base64(data: bytes, note_defect: Callable[[str], None]) -> bytes:
    """Decode the leading lines that are base64. The rest, say a list's footer, stays as is."""
    valid = _BASE64_LINES.match(data)
    end = valid.end() if valid else 0
    if end < len(data):
        note_defect("bad-base64")
        is_finished = data[:end].rstrip().endswith(b"=")
        if not is_finished and data.isascii() and data.count(b" ") <= len(data) // 50:
            end = len(data)  # Not prose, so base64 with stray characters, which readers skip.
    return decode_base64(data[:end]) + data[end:]
