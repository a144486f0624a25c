"""Line ends and header boundaries, as they are on the wire."""

import re
from itertools import islice

CRLF = b"\r\n"
BLANK_LINE = re.compile(rb"\n\r?\n")
MOST_FIELDS_READ = 5000


def to_crlf(data: bytes) -> bytes:
    """Turn every bare CR and bare LF into CRLF."""
    return to_lf(data).replace(b"\r", b"\n").replace(b"\n", CRLF)


def to_lf(data: bytes) -> bytes:
    # Searching for one byte is several times faster than searching for two.
    return data.replace(CRLF, b"\n") if b"\r" in data else data


def header_length(message: bytes) -> int:
    """Return where the first empty line starts, or the message's length if there is none."""
    if message.startswith((b"\n", CRLF)):
        return 0
    blank = BLANK_LINE.search(message)
    return blank.start() + 1 if blank else len(message)


def raw_values(message: bytes, name: str) -> list[str]:
    """Return the values of a header, whole and undecoded, for decisions that a sender may game."""
    field = rb"(?i)\n%b[ \t]*:([^\n]*(?>\n[ \t][^\n]*)*+)" % name.encode()
    found = re.finditer(field, b"\n" + message[: header_length(message)])
    return [it[1].decode(errors="replace") for it in islice(found, MOST_FIELDS_READ)]
