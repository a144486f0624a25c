"""One bounded pass over a message, which finds its headers and MIME parts as offsets.

Any bytes give a tree, with CRLF or LF line ends. Nothing is copied or decoded until it is asked
for, and an attached message stays one part until `attached_message` opens it.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from nbmilter.mail.reading.charsets import TextDecoder, named_charset
from nbmilter.mail.reading.encodings import decode_words
from nbmilter.mail.reading.parameters import read_parameters
from nbmilter.mail.reading.transfer import decode_content
from nbmilter.mail.wire import BLANK_LINE, FIELD_VALUE, SLICE_BYTES, search_in_slices, to_lf

# These hold for a message and all the attached messages opened from it, together.
MAX_BOUNDARY_LINES = 2000
MAX_HEADER_BYTES = 1 << 20
MAX_SEARCHED_BYTES = 256 << 20
MAX_HEADER_LINES = 15_000
MAX_PARAMETERS = 6000
MAX_DEPTH = 40
MAX_ENCODED_WORDS = 2000

MAX_FIELD_BYTES = 8192
MAX_LABEL_BYTES = 2000
MAX_NAME_CHARS = 100
_LEAST_HEADER_BYTES = 300

# As in Postfix, the first line that is not a field starts the body: the last branch takes it all.
_FIELD = re.compile(rb"([!-9;-~]++)[ \t]*+:(%b)\n?|((?s:.++))" % FIELD_VALUE)
# But in a part, which no mail server tidies, readers pass over a parameter that is not indented.
_STRAY_PARAMETER = re.compile(rb"\n(?=[\w*-]{1,20}+=)")
# In a flood of header lines, only these are looked for.
_ESSENTIAL_FIELD = re.compile(
    rb"(?i)\n(from|subject|content-t[a-z-]{3,16}+)[ \t]*+:(%b)" % FIELD_VALUE
)
_MOST_ESSENTIAL_FIELDS = 10
_is_field = re.compile(rb"[!-9;-~]++[ \t]*+:").match
_USUAL_BOUNDARY = re.compile(rb'[^;"]*+;\s*+boundary="([^"\\\n]++)"\s*+')
_FIRST_WORD = re.compile(rb"[\s\"']*+(?>\([^()]*+\)\s*+)?([^\s;\"'(]{0,%d})" % MAX_NAME_CHARS)
_REST_OF_DELIMITER = re.compile(rb"(--)?[ \t\r]{0,998}+(?:\n|\Z)")
_ANY_DELIMITER = re.compile(rb"--(\S{1,70})\r?\n(?=(?i:content-))")
_WORD_CHARSET = re.compile(rb"=\?([\w.:-]{1,40})")
_PARTS_ASKED_FOR_CHARSET = 5
_MESSAGE_TYPES = ("message/rfc822", "message/global", "message/news")


class Field(NamedTuple):
    """One header field. `start` and `end` span all its lines, with their line ends."""

    name: bytes
    value: bytes
    """All that follows the colon, still folded and encoded."""
    start: int
    end: int


class _Labels(NamedTuple):
    """What a part's three Content fields say. `Part` describes each."""

    content_type: str
    charset: str
    encoding: str
    disposition: str
    is_flowed: bool
    may_name_a_file: bool


@lru_cache(maxsize=512)
def _read_labels(content_type: bytes, encoding: bytes, disposition: bytes) -> _Labels:
    """Most parts are labelled in one of a few ways, so the result is remembered."""
    lowered = content_type.lower()
    return _Labels(
        _first_word(content_type) or "text/plain",
        named_charset(content_type),
        _first_word(encoding),
        _first_word(disposition),
        lowered.find(b"flowed") >= 0,
        (disposition.lower() + lowered).find(b"name") >= 0,
    )


class Part:
    """A message or one of its MIME parts: a header and a body, as offsets into `message`."""

    __slots__ = (
        "_depth",
        "_filename",
        "_first_values",
        "_pass",
        "body_start",
        "charset",
        "children",
        "content_type",
        "disposition",
        "encoding",
        "end",
        "field_values",
        "header_end",
        "is_flowed",
        "message",
        "start",
    )

    def __init__(self, message: bytes, start: int, end: int, pass_: "_Pass", depth: int) -> None:
        self.message = message
        self.start = start
        self.end = end
        self.header_end, self.body_start, fields = pass_.read_header(message, start, end, depth)
        self.field_values = fields
        """Each field's name, its folded value with LF line ends, and an empty string."""
        self._pass = pass_
        self._depth = depth
        first = self._first_values = {name.lower(): value for name, value, _ in reversed(fields)}
        labels = _read_labels(
            first.get(b"content-type", b"")[:MAX_LABEL_BYTES],
            first.get(b"content-transfer-encoding", b"")[:MAX_LABEL_BYTES],
            first.get(b"content-disposition", b"")[:MAX_LABEL_BYTES],
        )
        self._filename = None if labels.may_name_a_file else ""
        self.content_type = labels.content_type
        """In lower case and without parameters, such as "text/html"."""
        self.charset = labels.charset
        """The label of a text, in lower case, or "" if it has none."""
        self.encoding = labels.encoding
        """The transfer encoding in lower case, or "" if none is named."""
        self.disposition = labels.disposition
        """Such as "inline" or "attachment", or "" if none is named."""
        self.is_flowed = labels.is_flowed
        """Whether the sender's program broke a text's long lines (RFC 3676)."""
        self.children: list[Part] = []
        """The parts of a multipart."""

    @property
    def parameters(self) -> dict[str, str]:
        """Those of Content-Type, decoded, under lower-case names."""
        found = self._pass.read_parameters(self._label(b"content-type"))
        return {name: self.decoder.decode(*value) for name, value in found.items()}

    @property
    def first_charset(self) -> str:
        """The first that the sender names anywhere, to try on unlabelled text."""
        if word := _WORD_CHARSET.search(self._label(b"subject") + self._label(b"from")):
            return word[1].lower().decode()
        labels = (part.charset for part in islice(self.walk(), _PARTS_ASKED_FOR_CHARSET))
        return next(filter(None, labels), "")

    @property
    def decoder(self) -> TextDecoder:
        """Turns this message's bytes into text."""
        return self._pass.decoder

    @property
    def filename(self) -> str:
        """The decoded file name, or "". Of a long one, the end is kept."""
        if self._filename is None:
            self._filename = self._read_filename()
        return self._filename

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
            if it[1]:
                yield Field(it[1], it[2].removesuffix(b"\r"), *it.span())

    def header(self, name: str) -> str:
        """Return the first field of that name, unfolded and decoded, or "" if there is none."""
        value = self._first_values.get(name.lower().encode(), b"")
        return self._pass.decode_header(b" ".join(value[:MAX_FIELD_BYTES].split()), "")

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

    def read_enclosed(self, message: bytes) -> "Part":
        """Read a message that was found in one of this one's files, within the same limits."""
        return self._pass.read_message(message, 0, len(message), self._depth + 1)

    def _read_filename(self) -> str:
        for label, parameter in (b"content-disposition", "filename"), (b"content-type", "name"):
            name, charset = self._pass.read_parameters(self._label(label)).get(parameter, (b"", ""))
            if name:
                return self._pass.decode_header(name, charset).strip()[-MAX_NAME_CHARS:]
        return ""

    def _label(self, name: bytes) -> bytes:
        return self._first_values.get(name, b"")[:MAX_LABEL_BYTES]


def _first_word(value: bytes) -> str:
    found = _FIRST_WORD.match(value)
    return found[1].lower().decode("latin-1") if found else ""


def read_parts(message: bytes) -> Part:
    """Return the whole message as the root of its parts."""
    return _Pass().read_message(message, 0, len(message), 0)


class _Pass:
    """The reading of one message: what is left of its limits, and the defects met."""

    def __init__(self) -> None:
        self.defects: list[str] = []
        self.decoder = TextDecoder()
        self._encoded_words_left = MAX_ENCODED_WORDS
        self._header_lines_left = MAX_HEADER_LINES
        self._parameters_left = MAX_PARAMETERS
        self._lines_left = MAX_BOUNDARY_LINES
        self._header_bytes_left = MAX_HEADER_BYTES
        self._searched_bytes_left = MAX_SEARCHED_BYTES

    def note(self, defect: str) -> None:
        if defect not in self.defects:
            self.defects.append(defect)

    def read_parameters(self, label: bytes) -> dict[str, tuple[bytes, str]]:
        self._parameters_left -= label.count(b"=") + len(label) // 100
        return read_parameters(label) if self._parameters_left >= 0 else {}

    def decode_header(self, value: bytes, charset: str) -> str:
        text = self.decoder.decode(value, charset)
        self._encoded_words_left -= text.count("=?")
        return decode_words(text, self.decoder) if self._encoded_words_left >= 0 else text

    def read_message(self, message: bytes, start: int, end: int, depth: int) -> Part:
        if message.startswith(b"From ", start, end):  # The line that an mbox file puts first.
            start = message.find(b"\n", start, end) + 1 or start
        return self._read(message, start, end, depth)

    def read_header(
        self, message: bytes, start: int, end: int, depth: int
    ) -> tuple[int, int, list[tuple[bytes, bytes, bytes]]]:
        """Return where the fields end, where the body starts, and the fields that are read."""
        if message.startswith((b"\n", b"\r\n"), start, end):
            return start, message.index(b"\n", start) + 1, []
        # However much the headers before it took, a part gets enough room for its labels.
        room = max(self._header_bytes_left, _LEAST_HEADER_BYTES)
        # Only the outermost header is followed past that, or each level would search the rest anew.
        stop = min(end, start + room) if depth else end
        blank = search_in_slices(BLANK_LINE, message, start, stop)
        header_end, body_start = (blank.start() + 1, blank.end()) if blank else (stop, stop)
        lines = message[start : min(header_end, start + room)]
        if header_end - start > room:
            lines = lines[: lines.rfind(b"\n") + 1 or None]
        self._header_bytes_left -= len(lines)
        # A line takes at least a byte, so an ordinary header's lines need no counting.
        room_for_lines = self._header_lines_left
        if len(lines) > room_for_lines and lines.count(b"\n") > room_for_lines and _is_field(lines):
            self._header_lines_left = -1
            self.note("too-many-headers")
            found = islice(_ESSENTIAL_FIELD.finditer(b"\n" + to_lf(lines)), _MOST_ESSENTIAL_FIELDS)
            return header_end, body_start, [(it[1], it[2], b"") for it in found]
        fields = _FIELD.findall(to_lf(lines))
        self._header_lines_left -= len(fields)
        if depth and fields and fields[-1][2]:
            mended = _FIELD.findall(_STRAY_PARAMETER.sub(b" ", to_lf(lines)))
            fields = fields if mended[-1][2] else mended
        if fields and fields[-1][2]:
            stray = fields.pop()[2]
            before = lines.rsplit(b"\n", stray.count(b"\n") + 1)[0]
            header_end = body_start = start + len(before) + 1 if fields else start
        return header_end, body_start, fields

    def _read(self, message: bytes, start: int, end: int, depth: int) -> Part:
        part = Part(message, start, end, self, depth)
        if depth and part.body_start == start and message.startswith((b" ", b"\t"), start, end):
            self.note("broken-structure")
        if part.content_type.startswith("multipart"):
            part.children = [self._read(message, *span, depth + 1) for span in self._split(part)]
        if part.content_type == "multipart/digest":  # RFC 2046, 5.1.5
            for child in part.children:
                if b"content-type" not in child._first_values:
                    child.content_type = "message/rfc822"
        return part

    def _split(self, part: Part) -> list[tuple[int, int]]:
        self._searched_bytes_left -= part.end - part.body_start
        if part._depth >= MAX_DEPTH or self._searched_bytes_left < 0:
            self.note("broken-structure")
            return []
        label = part._label(b"content-type")
        usual = _USUAL_BOUNDARY.fullmatch(label)
        boundary = usual[1] if usual else self.read_parameters(label).get("boundary", (b"",))[0]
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
        start = hyphen + SLICE_BYTES
        found = message.find(delimiter, hyphen - 1, min(end, start + len(delimiter)))
        if found >= 0:
            return found
    return -1
