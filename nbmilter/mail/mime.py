"""Read a MIME structure as far as it can be read, and name what was wrong with it."""

import binascii
import codecs
import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import webencodings
from fast_mail_parser import ParseError, PyLazyMimePart, parse_email_tree

from nbmilter.mail.bulk import Bulk
from nbmilter.mail.headers import split_message

MAX_PARTS = 100
MAX_PART_BYTES = 100_000
MAX_TEXT_PARTS = 10
MAX_NAME_CHARS = 100
# The parser's work grows with these, and it cannot be told to stop.
MAX_BOUNDARY_LINES = 2000
MAX_ATTACHED_MESSAGES = 10
MAX_ENCODED_WORDS = 100

# The parser gives up on a part with one bad base64 character and drops 8-bit bytes from
# quoted-printable. With this header renamed it hands over parts undecoded, for binascii to read.
_ENCODING_HEADER = re.compile(rb"\n[Cc](?i:ontent-transfer-encoding):")
_MASK = b"\nMasked-Encoding:"
_UNMASKED = {"Masked-Encoding": "Content-Transfer-Encoding"}
_ATTACHED_MESSAGE = re.compile(rb"/[Rr][Ff][Cc]822")
_INDENTED_PART = re.compile(rb"(\n--.*+\n)(?=[ \t])")
_CHARSET = re.compile(r"""(?:charset\s?=\s?["']?|=\?)([\w.:-]{1,40})""", re.IGNORECASE)
_REFUSED_BY_BROWSERS = ("iso-2022-kr", "hz-gb-2312")
_BASE64_LINES = re.compile(rb"(?>[A-Za-z0-9+/=]*+[ \t]*+(?:\n|\Z))*+")
_BOUNDARY_LINE = re.compile(rb"--(\S{1,70})\n(?=(?i:content-))")


class Text(NamedTuple):
    is_html: bool
    text: str


class _Leaf(NamedTuple):
    """A text part that has not been decoded, and may never need to be."""

    kind: str
    charset: str
    encoding: str
    content: bytes


class Mime:
    def __init__(self, message: bytes) -> None:
        self._bulk = Bulk(message)
        head, content = split_message(self._bulk.outline)
        self.parts: list[str] = []
        self.filenames: list[str] = []
        self.defects: list[str] = []
        self._head, self._content = head, content
        if not head.isascii():
            self.defects.append("8bit-header")
            head = self._in_utf8(head)
        content = self._within_limits(content)
        root = self._parse(head, content)
        self.headers = {_UNMASKED.get(name, name): it for name, it in root.headers.items()}
        leaves = self._read(root)
        is_hollow = len(self.parts) == 1 and root.content_type.startswith("multipart")
        if is_hollow or (not leaves and "broken-structure" in self.defects):
            leaves = self._read_without_boundary(content)
        self.texts = [self._text_of(leaf) for leaf in leaves[:MAX_TEXT_PARTS]]
        """The parts that a mail reader shows."""

    def _in_utf8(self, head: bytes) -> bytes:
        """Raw headers should be UTF-8 (RFC 6532); older programs use the charset of the body."""
        try:
            head.decode()
        except UnicodeDecodeError:
            recoded = self._decode(head, "").encode()
            if recoded.count(b"\n") == head.count(b"\n"):  # Not so if the body is UTF-16.
                return recoded
        return head

    def _within_limits(self, content: bytes) -> bytes:
        if len(content) < 10 * MAX_BOUNDARY_LINES:
            return content
        pieces = content.split(b"\n--", MAX_BOUNDARY_LINES)
        if len(pieces) > MAX_BOUNDARY_LINES:
            self.defects.append("too-many-parts")
            content = content[: -len(pieces[-1]) - 3]
        if content.count(b"=?") > MAX_ENCODED_WORDS:
            # The end of each is sought through the rest of its line.
            content = content.replace(b"=?", b"= ?").replace(b"= ?", b"=?", MAX_ENCODED_WORDS)
        if len(content) > MAX_PART_BYTES:
            # Each attached message is copied, with all those inside it.
            pieces = _ATTACHED_MESSAGE.split(content, MAX_ATTACHED_MESSAGES)
            if len(pieces) > MAX_ATTACHED_MESSAGES:
                content = content[: len(content) - len(pieces[-1]) + MAX_PART_BYTES]
        return content

    def _parse(self, head: bytes, content: bytes) -> PyLazyMimePart:
        masked = _ENCODING_HEADER.sub(_MASK, b"\n%b\n%b" % (head, content))[1:]
        try:
            return parse_email_tree(masked, mode="lazy")
        except ParseError:
            self.defects.append("broken-structure")
        try:
            return parse_email_tree(_INDENTED_PART.sub(rb"\1\n", masked), mode="lazy")
        except ParseError:
            return parse_email_tree(head + b"\n", mode="lazy")

    def _read_without_boundary(self, content: bytes) -> list[_Leaf]:
        """Go by the boundary that the body uses, if any, in place of the declared one."""
        self.defects.append("missing-boundary")
        leaves = []
        if used := _BOUNDARY_LINE.search(content, 0, 2000):
            head = b'Content-Type: multipart/mixed; boundary="%b"\n' % used[1]
            leaves = self._read(self._parse(head, content))
        return leaves or [_Leaf("text/plain", "", "", self._start_of(content))]

    def _read(self, part: PyLazyMimePart) -> list[_Leaf]:
        """Note the part and those inside it, and return their texts."""
        if len(self.parts) >= MAX_PARTS:
            return []
        kind = part.content_type[:MAX_NAME_CHARS]
        if filename := part.filename:
            self.filenames.append(filename[-MAX_NAME_CHARS:])
        if kind.startswith("text") or "/" not in kind:
            return self._read_text(part, kind)
        self.parts.append(kind)
        if part.is_message and _labels_of(part)[1] == "base64":
            attached = self._from_base64(self._start_of(part.content))
            head, content = split_message(attached)
            return self._read(self._parse(head, self._within_limits(content)))
        leaves = [leaf for child in part.children for leaf in self._read(child)]
        if kind == "multipart/alternative":
            # The plain version is not shown, which makes it the cheapest place for padding.
            return [leaf for leaf in leaves if leaf.kind == "text/html"] or leaves
        return leaves

    def _read_text(self, part: PyLazyMimePart, kind: str) -> list[_Leaf]:
        charset, encoding = _labels_of(part)
        self.parts.append(f"{kind} {charset} {encoding}".rstrip())
        content = self._start_of(part.content)
        return [_Leaf(kind, charset, encoding, content)] if content else []

    def _start_of(self, content: bytes | None) -> bytes:
        return self._bulk.restore(content or b"", MAX_PART_BYTES).rstrip()

    def _text_of(self, leaf: _Leaf) -> Text:
        data = leaf.content
        if leaf.encoding == "quoted-printable":
            data = binascii.a2b_qp(data)
        elif leaf.encoding == "base64":
            data = self._from_base64(data)
        return Text(leaf.kind == "text/html", self._decode(data, leaf.charset))

    def _from_base64(self, data: bytes) -> bytes:
        """Decode the leading lines that are base64. The rest, say a list's footer, stays as is."""
        valid = _BASE64_LINES.match(data)
        end = valid.end() if valid else 0
        if end < len(data):
            self.defects.append("bad-base64")
            if data.isascii() and data.count(b" ") <= len(data) // 50:
                end = len(data)  # Not prose, so base64 with stray characters, which readers skip.
        try:
            decoded = binascii.a2b_base64(data[:end] + b"==")
        except binascii.Error:  # One character too many for a whole byte.
            decoded = binascii.a2b_base64(data[:end] + b"A==")
        return decoded.replace(b"\r\n", b"\n") + data[end:]

    def _decode(self, data: bytes, charset: str) -> str:
        """Without a label of its own, a text takes the first that the message gives anywhere."""
        if not (charset or data.isascii()):
            charset = _named_charset((self._head + self._content[:2000]).decode("latin-1"))
        return _decoder_for(charset)(data, "replace")[0]


def _labels_of(part: PyLazyMimePart) -> tuple[str, str]:
    """Return the part's charset and its transfer encoding."""
    charset = encoding = ""
    for name, values in part.headers.items():
        if (field := name.lower()) == "content-type":
            charset = _named_charset(values[0])
        elif field == "masked-encoding":
            encoding = values[0].strip().lower()[:20]
    return charset, encoding


@lru_cache(maxsize=256)
def _decoder_for(charset: str) -> Callable[[bytes, str], tuple[str, int]]:
    """Read labels as browsers and mail readers do: gb2312 means GBK, and latin-1 Windows-1252."""
    if charset in _REFUSED_BY_BROWSERS:
        return codecs.getdecoder(charset)
    encoding = webencodings.lookup(charset)
    if encoding is None or encoding.name == "replacement":
        encoding = webencodings.UTF8
    decode: Callable[[bytes, str], tuple[str, int]] = encoding.codec_info.decode
    return decode


def _named_charset(text: str) -> str:
    found = _CHARSET.search(text)
    return found[1].lower() if found else ""
