"""One bounded pass over a message, which finds its headers and MIME parts as offsets.

Any bytes give a tree, with CRLF or LF line ends. Nothing is copied or decoded until it is asked
for, and an attached message stays one part until `attached_message` opens it.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from nbmilter.mail.reading.encodings import decode_text, decode_words
from nbmilter.mail.reading.parameters import read_parameters
from nbmilter.mail.reading.transfer import decode_content
from nbmilter.mail.wire import header_length

# These hold for a message and all the attached messages opened from it, together.
MAX_BOUNDARY_LINES = 2000
MAX_HEADER_BYTES = 1 << 20
MAX_SEARCHED_BYTES = 256 << 20
MAX_DEPTH = 40

MAX_FIELD_BYTES = 8192
MAX_NAME_CHARS = 100

# Other threads wait while one search runs, so a long one is done in slices.
_SLICE_BYTES = 1 << 16
_VALUE = rb"[ \t]*+:(.*+(?>\n[ \t].*+)*+)"
_FIELD = re.compile(rb"([!-9;-~]++)%b\n?" % _VALUE)
# As in Postfix, the first line that is not a field starts the body.
_HEADER = re.compile(rb"((?>[!-9;-~]++[ \t]*+:.*+(?>\n[ \t].*+)*+\n?)*+)(\r?\n)?")
_LABEL = re.compile(rb"\n[Cc](?i:ontent-(type|transfer-encoding|disposition))" + _VALUE)
_FIRST_WORD = re.compile(rb"[\s\"']*+(?>\([^()]*+\)\s*+)?([^\s;\"'(]{0,%d})" % MAX_NAME_CHARS)
_REST_OF_DELIMITER = re.compile(rb"(--)?[ \t\r]{0,998}+(?:\n|\Z)")
_ANY_DELIMITER = re.compile(rb"--(\S{1,70})\r?\n(?=(?i:content-))")
_MESSAGE_TYPES = ("message/rfc822", "message/global", "message/news")


class Field(NamedTuple):
    """One header field. `start` and `end` span all its lines, with their line ends."""

    name: bytes
    value: bytes
    """All that follows the colon, still folded and encoded."""
    start: int
    end: int


class Part:
    """A message or one of its MIME parts: a header and a body, as offsets into `message`."""

    __slots__ = (
        "_depth",
        "_labels",
        "_pass",
        "body_start",
        "children",
        "content_type",
        "end",
        "header_end",
        "message",
        "start",
    )

    def __init__(self, message: bytes, start: int, end: int, pass_: "_Pass", depth: int) -> None:
        self.message = message
        self.start = start
        self.end = end
        self.header_end, self.body_start = pass_.find_body(message, start, end)
        self._pass = pass_
        self._depth = depth
        self._labels = {
            name.lower(): value[:MAX_FIELD_BYTES]
            for name, value in reversed(_LABEL.findall(b"\n" + message[start : self.header_end]))
        }
        self.content_type = self._first_word(b"type") or "text/plain"
        """In lower case and without parameters, such as "text/html"."""
        self.children: list[Part] = []
        """The parts of a multipart."""

    @property
    def parameters(self) -> dict[str, str]:
        """Those of Content-Type, decoded, under lower-case names."""
        found = read_parameters(self._labels.get(b"type", b""))
        return {name: decode_text(*value) for name, value in found.items()}

    @property
    def encoding(self) -> str:
        """The transfer encoding in lower case, or "" if none is named."""
        return self._first_word(b"transfer-encoding")

    @property
    def disposition(self) -> str:
        """Such as "inline" or "attachment", or "" if none is named."""
        return self._first_word(b"disposition")

    @property
    def filename(self) -> str:
        """The decoded file name, or "". Of a long one, the end is kept."""
        for label, parameter in (b"disposition", "filename"), (b"type", "name"):
            value = self._labels.get(label, b"")
            if b"name" in value.lower() and (name := read_parameters(value).get(parameter)):
                return decode_words(decode_text(*name)).strip()[-MAX_NAME_CHARS:]
        return ""

    @property
    def is_message(self) -> bool:
        """Whether the body is a whole message, going by its type or by its file name."""
        return self.content_type in _MESSAGE_TYPES or (
            not self.children and self.filename.lower().endswith(".eml")
        )

    @property
    def defects(self) -> list[str]:
        """What has been found wrong so far, anywhere in the message."""
        return self._pass.defects

    def walk(self) -> Iterator["Part"]:
        """Yield this part and all those inside it, in order. Attached messages stay closed."""
        yield self
        for child in self.children:
            yield from child.walk()

    def fields(self) -> Iterator[Field]:
        for it in _FIELD.finditer(self.message, self.start, self.header_end):
            yield Field(it[1], it[2].removesuffix(b"\r"), *it.span())

    def header(self, name: str) -> str:
        """Return the first field of that name, unfolded and decoded, or "" if there is none."""
        wanted = name.lower().encode()
        value = next((it.value for it in self.fields() if it.name.lower() == wanted), b"")
        return decode_words(decode_text(b" ".join(value[:MAX_FIELD_BYTES].split()), ""))

    def decoded(self, limit: int | None = None) -> bytes:
        """Return the body without its transfer encoding, or the first `limit` bytes of that."""
        body = memoryview(self.message)[self.body_start : self.end]
        return decode_content(body, self.encoding, limit, self._pass.note)

    def attached_message(self, limit: int | None = None) -> "Part":
        """Read the body as a message. If it must be decoded first, `limit` bytes of it are."""
        if self.encoding in ("", "7bit", "8bit", "binary"):
            message, start, end = self.message, self.body_start, self.end
        else:
            message = self.decoded(limit)
            start, end = 0, len(message)
        return self._pass.read_message(message, start, end, self._depth + 1)

    def _first_word(self, label: bytes) -> str:
        found = label in self._labels and _FIRST_WORD.match(self._labels[label])
        return found[1].lower().decode("latin-1") if found else ""


def read_parts(message: bytes) -> Part:
    """Return the whole message as the root of its parts."""
    return _Pass().read_message(message, 0, len(message), 0)


class _Pass:
    """The reading of one message: what is left of its limits, and the defects met."""

    def __init__(self) -> None:
        self.defects: list[str] = []
        self._lines_left = MAX_BOUNDARY_LINES
        self._header_bytes_left = MAX_HEADER_BYTES
        self._searched_bytes_left = MAX_SEARCHED_BYTES

    def note(self, defect: str) -> None:
        if defect not in self.defects:
            self.defects.append(defect)

    def read_message(self, message: bytes, start: int, end: int, depth: int) -> Part:
        if message.startswith(b"From ", start, end):  # The line that an mbox file puts first.
            start = message.find(b"\n", start, end) + 1 or start
        return self._read(message, start, end, depth)

    def find_body(self, message: bytes, start: int, end: int) -> tuple[int, int]:
        """Return where the fields that are read end, and where the body starts."""
        # However much the headers before it took, a part gets enough room for its labels.
        stop = min(end, start + max(self._header_bytes_left, 1000))
        found = _HEADER.match(message, start, stop)
        assert found
        header_end, body_start = found.end(1), found.end()
        self._header_bytes_left -= header_end - start
        if not found[2] and stop < end and header_end > start:
            is_cut = message.find(b"\n", header_end, stop) < 0
            if is_cut:
                blank = start + header_length(message[start:end])
                body_start = message.find(b"\n", blank, end) + 1 or end
        return header_end, body_start

    def _read(self, message: bytes, start: int, end: int, depth: int) -> Part:
        part = Part(message, start, end, self, depth)
        if depth and part.body_start == start and message.startswith((b" ", b"\t"), start, end):
            self.note("broken-structure")
        if part.content_type.startswith("multipart"):
            part.children = [self._read(message, *span, depth + 1) for span in self._split(part)]
        if part.content_type == "multipart/digest":  # RFC 2046, 5.1.5
            for child in part.children:
                if b"type" not in child._labels:
                    child.content_type = "message/rfc822"
        return part

    def _split(self, part: Part) -> list[tuple[int, int]]:
        self._searched_bytes_left -= part.end - part.body_start
        if part._depth >= MAX_DEPTH or self._searched_bytes_left < 0:
            self.note("broken-structure")
            return []
        boundary, _ = read_parameters(part._labels[b"type"]).get("boundary", (b"", ""))
        if boundary and (spans := self._spans(part, boundary.rstrip())):
            return spans
        self.note("missing-boundary")
        opening_end = min(part.end, part.body_start + 2000)
        used = _ANY_DELIMITER.search(part.message, part.body_start, opening_end)
        return self._spans(part, used[1]) if used else []

    def _spans(self, part: Part, boundary: bytes) -> list[tuple[int, int]]:
        """Return the start and the end of each part between the delimiters (RFC 2046, 5.1.1)."""
        message, end, delimiter = part.message, part.end, b"\n--" + boundary
        spans, start, position = [], 0, part.body_start - 1
        while (found := _find(message, delimiter, position, end)) >= 0:
            if self._lines_left <= 0:
                self.note("too-many-parts")
                end = found
                break
            self._lines_left -= 1
            position = found + len(delimiter)
            # A line that only begins like this delimiter may be that of an inner multipart.
            if rest := _REST_OF_DELIMITER.match(message, position, end):
                if start and found >= start:
                    spans.append((start, max(start, found - (message[found - 1] == 13))))
                if rest[1]:
                    return spans
                start = rest.end()
        return [*spans, (start, end)] if 0 < start < end else spans


def _find(message: bytes, delimiter: bytes, start: int, end: int) -> int:
    """Base64 has no hyphen, and looking for one byte is many times faster than for several."""
    while (hyphen := message.find(b"-", start + 1, end)) >= 0:
        start = hyphen + _SLICE_BYTES
        found = message.find(delimiter, hyphen - 1, min(end, start + len(delimiter)))
        if found >= 0:
            return found
    return -1
