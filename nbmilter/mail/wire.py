"""Line ends and header fields, as they are on the wire."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import islice, pairwise

CRLF = b"\r\n"
BLANK_LINE = re.compile(rb"\n\r?\n")
MOST_FIELDS_READ = 5000
FIELD_VALUE = rb".*+(?>\n[ \t].*+)*+"
"""The pattern of what follows a field's colon, folded lines included (RFC 5322, 2.2.3)."""
SLICE_BYTES = 1 << 16
"""Other threads wait while one search or decoding runs, so a long one is done in slices."""

_CR = ord("\r")
_LONGEST_SEARCHED_MATCH = 100
# A slice is longer only if one field is, and Postfix cuts a field at 100 kB (header_size_limit).
_MOST_BYTES_OF_SLICE = 1 << 20
_NEXT_FIELD = re.compile(rb"\n[^ \t]")


def to_crlf(data: bytes) -> bytes:
    """Turn every bare CR and bare LF into CRLF."""
    return to_lf(data).replace(b"\r", b"\n").replace(b"\n", CRLF)


def to_lf(data: bytes) -> bytes:
    # Searching for one byte is several times faster than searching for two.
    if _CR not in data:
        return data
    if len(data) <= SLICE_BYTES:
        return data.replace(CRLF, b"\n")
    starts = [
        at - data.startswith(CRLF, at - 1) for at in range(SLICE_BYTES, len(data), SLICE_BYTES)
    ]
    edges = pairwise([0, *starts, len(data)])
    return b"".join([data[start:end].replace(CRLF, b"\n") for start, end in edges])


def search_in_slices(
    pattern: re.Pattern[bytes], data: bytes, start: int, end: int
) -> re.Match[bytes] | None:
    """Find the first match of a pattern whose matches are short."""
    if end - start <= SLICE_BYTES:
        return pattern.search(data, start, end)
    for at in range(start, end, SLICE_BYTES):
        if found := pattern.search(data, at, min(end, at + SLICE_BYTES + _LONGEST_SEARCHED_MATCH)):
            return found
    return None


def header_length(message: bytes) -> int:
    """Return where the first empty line starts, or the message's length if there is none."""
    if message.startswith((b"\n", CRLF)):
        return 0
    blank = search_in_slices(BLANK_LINE, message, 0, len(message))
    return blank.start() + 1 if blank else len(message)


def header_slices(message: bytes, end: int) -> Iterator[bytes]:
    """Yield the header, which ends at `end`, in slices of whole fields, each after a line feed."""
    start = 0
    while start < end:
        next_field = search_in_slices(_NEXT_FIELD, message, start + SLICE_BYTES, end)
        stop = next_field.start() + 1 if next_field else end
        yield b"\n" + message[start:stop]
        start = stop


def named_fields(message: bytes, end: int, names: bytes) -> Iterator[re.Match[bytes]]:
    """Yield the name and the value of each field that matches `names`, as groups 1 and 2."""
    find = _field_pattern(names).finditer
    slices = header_slices(message, end)
    return islice(
        (it for lines in slices for it in find(lines, 0, _MOST_BYTES_OF_SLICE)), MOST_FIELDS_READ
    )


def raw_values(message: bytes, name: str) -> list[str]:
    """Return the values of a header, undecoded, for decisions that a sender may game."""
    fields = named_fields(message, header_length(message), name.encode())
    return [it[2].decode(errors="replace") for it in fields]


@cache
def _field_pattern(names: bytes) -> re.Pattern[bytes]:
    return re.compile(rb"\n(%b)[ \t]*+:(%b)" % (names, FIELD_VALUE), re.IGNORECASE)
