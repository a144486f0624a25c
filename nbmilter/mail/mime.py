"""Read a MIME structure as far as it can be read, and name what was wrong with it."""

import binascii
import re
from typing import NamedTuple

from fast_mail_parser import ParseError, PyLazyMimePart, parse_email_tree

from nbmilter.mail.bulk import Bulk
from nbmilter.mail.encodings import decode_base64, decode_text, named_charset
from nbmilter.mail.headers import split_message

MAX_PARTS = 100
MAX_PART_BYTES = 100_000
MAX_PAGE_BYTES_WITH_IMAGES = 1_000_000
MAX_TEXT_PARTS = 10
MAX_NAME_CHARS = 100
# The parser's work grows with these, and it cannot be told to stop.
MAX_BOUNDARY_LINES = 2000
MAX_ATTACHED_MESSAGES = 10
MAX_ENCODED_WORDS = 100
_TOO_SMALL_TO_BE_SLOW = 20_000

# The parser gives up on a part with one bad base64 character and drops 8-bit bytes from
# quoted-printable. With this header renamed it hands over parts undecoded, for binascii to read.
_ENCODING_HEADER = re.compile(rb"\n[Cc](?i:ontent-transfer-encoding):")
_MASK = b"\nMasked-Encoding:"
_CONTENT_FIELD = re.compile(rb"\n[Cc](?i:ontent-).*+(?>\n[ \t].*+)*+")
# A digest's parts are messages without saying so, and an encoded type may be anything.
_ATTACHED_MESSAGE = re.compile(rb"/(?i:rfc822|digest)|:(?<=(?i:type):)\s*+=\?")
_UNENDED_WORD = re.compile(rb"=\?(?![^?]*+\?[BbQq]\?[^?]*+\?=)")
_INLINE_IMAGE = re.compile(rb";base64,[A-Za-z0-9+/]*+(?>\s*+[A-Za-z0-9+/]{60,}+)*+")
_ENCODING_NAME = re.compile(r"[\w-]{1,20}")
_INDENTED_PART = re.compile(rb"(\n--.*+\n)(?=[ \t])")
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
    is_shown: bool = True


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
        self.headers = head.decode()
        """The kept fields, still folded and encoded."""
        head, content = self._within_limits(head, content)
        root = self._parse(head, content)
        leaves = self._read(root)
        is_hollow = len(self.parts) == 1 and root.content_type.startswith("multipart")
        if is_hollow or (not leaves and "broken-structure" in self.defects):
            leaves = self._read_without_boundary(content)
        shown = [leaf for leaf in leaves if leaf.is_shown] or leaves
        self.texts = [self._text_of(leaf) for leaf in shown[:MAX_TEXT_PARTS]]
        """The parts that a mail reader shows or, without any, the attached texts."""

    def _in_utf8(self, head: bytes) -> bytes:
        """Raw headers should be UTF-8 (RFC 6532); older programs use the charset of the body."""
        try:
            head.decode()
        except UnicodeDecodeError:
            recoded = self._decode(head, "").encode()
            if recoded.count(b"\n") == head.count(b"\n"):  # Not so if the body is UTF-16.
                return recoded
            return head.decode("latin-1").encode()
        return head

    def _within_limits(self, head: bytes, content: bytes) -> tuple[bytes, bytes]:
        """Return what the parser needs of a message, and can read quickly."""
        head = b"".join([*_CONTENT_FIELD.findall(b"\n" + head), b"\n"])[1:]
        if len(head) + len(content) < _TOO_SMALL_TO_BE_SLOW:
            return head, content
        pieces = content.split(b"\n--", MAX_BOUNDARY_LINES)
        if len(pieces) > MAX_BOUNDARY_LINES:
            self.defects.append("too-many-parts")
            content = content[: -len(pieces[-1]) - 3]
        # The end of each encoded word is sought through the rest of its line.
        head = _UNENDED_WORD.sub(b"= ?", head)
        if encoded_words := content.count(b"=?"):
            if encoded_words > MAX_ENCODED_WORDS:
                content = content.replace(b"=?", b"= ?").replace(b"= ?", b"=?", MAX_ENCODED_WORDS)
            content = _UNENDED_WORD.sub(b"= ?", content)
        if len(content) > MAX_PART_BYTES:
            # Each attached message is copied, with all those inside it.
            pieces = _ATTACHED_MESSAGE.split(content, MAX_ATTACHED_MESSAGES)
            if len(pieces) > MAX_ATTACHED_MESSAGES:
                content = content[: len(content) - len(pieces[-1]) + MAX_PART_BYTES]
        return head, content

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
            return self._read(self._parse(*self._within_limits(*split_message(attached))))
        leaves = [leaf for child in part.children for leaf in self._read(child)]
        if kind == "multipart/alternative":
            # The plain version is not shown, which makes it the cheapest place for padding.
            return [leaf for leaf in leaves if leaf.kind == "text/html" and leaf.is_shown] or leaves
        return leaves

    def _read_text(self, part: PyLazyMimePart, kind: str) -> list[_Leaf]:
        charset, encoding = _labels_of(part)
        self.parts.append(f"{kind} {charset} {encoding}".rstrip())
        limit = MAX_PAGE_BYTES_WITH_IMAGES if kind == "text/html" else MAX_PART_BYTES
        content = self._start_of(part.content, limit)
        is_prose = kind.startswith(("text/plain", "text/html")) or "/" not in kind
        is_shown = is_prose and (part.disposition or "").lower() != "attachment"
        return [_Leaf(kind, charset, encoding, content, is_shown)] if content else []

    def _start_of(self, content: bytes | None, limit: int = MAX_PART_BYTES) -> bytes:
        return self._bulk.restore(content or b"", limit).rstrip()

    def _text_of(self, leaf: _Leaf) -> Text:
        data = leaf.content
        if leaf.encoding == "quoted-printable":
            data = binascii.a2b_qp(data)
        elif leaf.encoding == "base64":
            data = self._from_base64(data)
        if len(data) > MAX_PART_BYTES:
            data = _INLINE_IMAGE.sub(b"", data)[:MAX_PART_BYTES]
        return Text(leaf.kind == "text/html", self._decode(data, leaf.charset))

    def _from_base64(self, data: bytes) -> bytes:
        """Decode the leading lines that are base64. The rest, say a list's footer, stays as is."""
        valid = _BASE64_LINES.match(data)
        end = valid.end() if valid else 0
        if end < len(data):
            self.defects.append("bad-base64")
            if data.isascii() and data.count(b" ") <= len(data) // 50:
                end = len(data)  # Not prose, so base64 with stray characters, which readers skip.
        return decode_base64(data[:end]).replace(b"\r\n", b"\n") + data[end:]

    def _decode(self, data: bytes, charset: str) -> str:
        """Without a label of its own, a text takes the first that the message gives anywhere."""
        if not (charset or data.isascii()):
            openings = self._head + self._content[:2000] + data[:2000]
            charset = named_charset(openings.decode("latin-1"))
        return decode_text(data, charset)


def _labels_of(part: PyLazyMimePart) -> tuple[str, str]:
    """Return the part's charset and its transfer encoding."""
    charset = encoding = ""
    for name, values in part.headers.items():
        if (field := name.lower()) == "content-type":
            charset = named_charset(values[0])
        elif field == "masked-encoding" and (named := _ENCODING_NAME.search(values[0])):
            encoding = named[0].lower()
    return charset, encoding
