"""Plain text: flowed lines, and the files that are uuencoded in it."""

import re

from nbmilter.mail.reading.transfer import uudecode
from nbmilter.mail.wire import search_in_slices, to_lf

MAX_UUENCODED_FILES = 100
MAX_SPACE_BYTES = 1 << 20

_BEGIN = re.compile(rb"begin(?<![^\n]begin) [0-7]{3,4} ([^\r\n]{1,200})\r?\n(?=[!-M][ -`]++\r?\n)")
# Every full line starts with "M", and the alphabet has no small letters.
_AFTER_FULL_LINES = re.compile(rb"\n[^M]|[a-~\x80-\xff]")
_LAST_LINES = re.compile(rb"(?:(?:[!-L][ -`]{1,60}+\r?\n)?(?:[` ]?\r?\n)?end\r?(?:\n|\Z))?")
_FEW_WORDS = 1000
_SPACE_RUN = re.compile(rb"\s\s{19,}+")


class UuencodedFile:
    """A file in the middle of a text, which is decoded only if it is read."""

    def __init__(self, name: bytes, lines: memoryview) -> None:
        self.name = name
        self.size = len(lines)
        self._lines = lines

    def decoded(self, limit: int | None = None) -> bytes:
        return uudecode(self._lines[: limit and 2 * limit + 200])[:limit]


def split_files(data: bytes, room: int) -> tuple[bytes, list[UuencodedFile]]:
    """Return up to `room` bytes of the text, with LF line ends, and the files taken out of it."""
    kept, files, start = [], list[UuencodedFile](), 0
    while len(files) < MAX_UUENCODED_FILES and (begin := _BEGIN.search(data, start, start + room)):
        after = search_in_slices(_AFTER_FULL_LINES, data, begin.end() - 1, len(data))
        end = data.rfind(b"\n", 0, after.start() + 1) + 1 if after else len(data)
        kept.append(data[start : begin.start()])
        room -= begin.start() - start
        start = _LAST_LINES.match(data, end).end()  # type: ignore[union-attr]
        files.append(UuencodedFile(begin[1], memoryview(data)[begin.end() : start]))
    text = to_lf(data[start : start + 2 * room])
    # White space must not use up the room.
    if room and len(text) > room and len(text[:room].split(None, _FEW_WORDS)) <= _FEW_WORDS:
        text = _SPACE_RUN.sub(b"\n", to_lf(data[start : start + MAX_SPACE_BYTES]))
    return to_lf(b"".join(kept)) + text[:room], files


def unflowed(text: str, *, delete_space: bool) -> str:
    """Join the lines that the sender's program broke (RFC 3676, 4.2)."""
    pieces: list[str] = []
    open_quotes = None
    for line in text.split("\n"):
        words = line.lstrip(">")
        quotes = line[: len(line) - len(words)]
        words = words.removeprefix(" ")
        if quotes != open_quotes or words == "-- ":
            pieces.append(f"\n{quotes} " if quotes else "\n")
        is_flowed = words.endswith(" ") and words != "-- "
        pieces.append(words[:-1] if is_flowed and delete_space else words)
        open_quotes = quotes if is_flowed else None
    return "".join(pieces)[1:]
