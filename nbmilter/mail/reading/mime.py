"""Read a MIME structure as far as it can be read, and name what was wrong with it."""

import binascii
import re
from typing import NamedTuple

from nbmilter.mail.reading.bulk import Bulk
from nbmilter.mail.reading.encodings import decode_base64, decode_text, named_charset
from nbmilter.mail.reading.headers import split_message
from nbmilter.mail.reading.mime_tree import (
    Part,
    content_of,
    filename_of,
    kind_of,
    labels_of,
    parse_tree,
)

MAX_PARTS = 100
MAX_PART_BYTES = 100_000
MAX_PAGE_BYTES_WITH_IMAGES = 1_000_000
MAX_TEXT_PARTS = 10

_INLINE_IMAGE = re.compile(rb";base64,[A-Za-z0-9+/]*+(?>\s*+[A-Za-z0-9+/]{60,}+)*+")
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
        root = parse_tree(head, content, self.defects)
        self._leaves = self._read(root)
        is_hollow = len(self.parts) == 1 and root.content_type.startswith("multipart")
        if is_hollow or (not self._leaves and "broken-structure" in self.defects):
            self._leaves = self._read_without_boundary(content)

    def texts(self, *, shown: bool) -> list[Text]:
        """Decode the parts that a mail reader shows, or those that it offers as attachments."""
        chosen = [leaf for leaf in self._leaves if leaf.is_shown is shown]
        return list(map(self._text_of, chosen[:MAX_TEXT_PARTS]))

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

    def _read_without_boundary(self, content: bytes) -> list[_Leaf]:
        """Go by the boundary that the body uses, if any, in place of the declared one."""
        self.defects.append("missing-boundary")
        leaves = []
        if used := _BOUNDARY_LINE.search(content, 0, 2000):
            head = b'Content-Type: multipart/mixed; boundary="%b"\n' % used[1]
            leaves = self._read(parse_tree(head, content, self.defects))
        return leaves or [_Leaf("text/plain", "", "", self._start_of(content))]

    def _read(self, part: Part) -> list[_Leaf]:
        """Note the part and those inside it, and return their texts."""
        if len(self.parts) >= MAX_PARTS:
            return []
        kind = kind_of(part)
        if filename := filename_of(part):
            self.filenames.append(filename)
        if kind.startswith("text") or "/" not in kind:
            return self._read_text(part, kind)
        self.parts.append(kind)
        if part.is_message and labels_of(part).encoding == "base64":
            attached = self._from_base64(self._start_of(content_of(part)))
            return self._read(parse_tree(*split_message(attached), self.defects))
        leaves = [leaf for child in part.children for leaf in self._read(child)]
        if kind == "multipart/alternative":
            # The plain version is not shown, which makes it the cheapest place for padding.
            return [leaf for leaf in leaves if leaf.kind == "text/html" and leaf.is_shown] or leaves
        return leaves

    def _read_text(self, part: Part, kind: str) -> list[_Leaf]:
        charset, encoding = labels_of(part)
        self.parts.append(f"{kind} {charset} {encoding}".rstrip())
        limit = MAX_PAGE_BYTES_WITH_IMAGES if kind == "text/html" else MAX_PART_BYTES
        content = self._start_of(content_of(part), limit)
        is_prose = kind.startswith(("text/plain", "text/html")) or "/" not in kind
        is_shown = is_prose and (part.disposition or "").lower() != "attachment"
        return [_Leaf(kind, charset, encoding, content, is_shown)] if content else []

    def _start_of(self, content: bytes, limit: int = MAX_PART_BYTES) -> bytes:
        return self._bulk.restore(content, limit).rstrip()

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
            is_finished = data[:end].rstrip().endswith(b"=")
            if not is_finished and data.isascii() and data.count(b" ") <= len(data) // 50:
                end = len(data)  # Not prose, so base64 with stray characters, which readers skip.
        return decode_base64(data[:end]).replace(b"\r\n", b"\n") + data[end:]

    def _decode(self, data: bytes, charset: str) -> str:
        """Without a label of its own, a text takes the first that the message gives anywhere."""
        if not (charset or data.isascii()):
            openings = self._head + self._content[:2000] + data[:2000]
            charset = named_charset(openings.decode("latin-1"))
        return decode_text(data, charset)
