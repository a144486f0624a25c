"""Undo a part's Content-Transfer-Encoding, as leniently as mail readers do."""

import binascii
import re
import string
from collections.abc import Callable, Iterator

from nbmilter.mail.reading.encodings import decode_base64
from nbmilter.mail.wire import SLICE_BYTES

_BASE64 = (string.ascii_letters + string.digits + "+/=").encode()
_NOT_BASE64 = bytes(set(range(256)) - set(_BASE64))
_OUTSIDE_BASE64 = re.compile(rb"[^A-Za-z0-9+/=\s]|[ \t][^\s]")
_UUENCODINGS = ("x-uuencode", "uuencode", "x-uue", "uue")
_UU_OPENING = re.compile(rb"(?m)^(?:begin [0-7]{3,4} |M[ -`]{60})")
_UU_OPENING_BYTES = 1000
_UU_LINE = re.compile(rb"(?m)^[!-M][ -`]{2,61}")


def decode_content(
    body: memoryview, encoding: str, limit: int | None, note_defect: Callable[[str], None]
) -> bytes:
    """Return the first `limit` decoded bytes, without touching the rest of the body."""
    limit = len(body) if limit is None else limit
    if encoding == "base64":
        return b"".join(_from_base64(body[: 2 * limit + 4], note_defect))[:limit]
    if encoding == "quoted-printable":
        return b"".join(map(binascii.a2b_qp, _slices(body[: 4 * limit])))[:limit]
    if encoding in _UUENCODINGS and _UU_OPENING.search(body[:_UU_OPENING_BYTES]):
        return uudecode(body[: 2 * limit + 200])[:limit]
    return bytes(body[:limit])


def uudecode(body: memoryview) -> bytes:
    decoded = bytearray()
    # Whole lines have 62 bytes, so this counts them all, but not a flood of short ones.
    for _, line in zip(range(len(body) // 60 + 2), _UU_LINE.finditer(body), strict=False):
        characters = ((line[0][0] - 32) * 4 + 2) // 3
        decoded += binascii.a2b_uu(line[0][: 1 + characters])
    return bytes(decoded)


def _slices(body: memoryview) -> Iterator[bytes]:
    """Cut after a line, or else before an escape."""
    start = 0
    while start < len(body):
        piece = bytes(body[start : start + SLICE_BYTES])
        if start + SLICE_BYTES < len(body):
            piece = piece[: piece.rfind(b"\n") + 1 or max(piece.rfind(b"=", -2), 0) or None]
        start += len(piece)
        yield piece


def _from_base64(body: memoryview, note_defect: Callable[[str], None]) -> Iterator[bytes]:
    """Decode the leading lines that are base64. The rest, say a list's footer, stays as is."""
    waiting, is_finished, is_prose = b"", False, False
    for piece in _slices(body):
        end = 0 if is_prose else len(piece)
        is_clean = is_prose or not piece.translate(None, _BASE64 + b"\r\n")
        if not is_clean and (stray := _OUTSIDE_BASE64.search(piece)):
            note_defect("bad-base64")
            line = piece.rfind(b"\n", 0, stray.start()) + 1
            is_finished = is_finished or piece[:line].rstrip().endswith(b"=")
            # Without the spaces of prose, it is base64 with stray characters, which readers skip.
            is_prose = is_finished or not piece.isascii() or piece.count(b" ") > len(piece) // 50
            end = line if is_prose else end
        waiting += piece[:end].translate(None, _NOT_BASE64)
        is_finished = waiting.endswith(b"=")
        whole = len(waiting) if is_prose or is_finished else len(waiting) & ~3
        yield decode_base64(waiting[:whole]) + piece[end:]
        waiting = waiting[whole:]
    yield decode_base64(waiting)
