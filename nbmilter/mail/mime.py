"""Read a MIME structure as far as it can be read, and name what was wrong with it."""

import binascii
import re
from typing import NamedTuple

import webencodings
from fast_mail_parser import ParseError, PyLazyMimePart, parse_email_tree

MAX_PARTS = 100
MAX_PART_BYTES = 100_000
MAX_TEXT_PARTS = 10
MAX_NAME_CHARS = 100
# The parser's work grows with these two, and it cannot be told to stop.
MAX_BOUNDARY_LINES = 2000
MAX_ATTACHED_MESSAGES = 10

# The parser gives up on a part with one bad base64 character and drops 8-bit bytes from
# quoted-printable. With this header renamed it hands over parts undecoded, for binascii to read.
_ENCODING_HEADER = re.compile(rb"-[Ee][Nn][Cc][Oo][Dd][Ii][Nn][Gg]:")
_MASK = b"-Encodinq:"
_ATTACHED_MESSAGE = re.compile(rb"/[Rr][Ff][Cc]822")
_INDENTED_PART = re.compile(rb"(\n--.*+\n)(?=[ \t])")
_CHARSET = re.compile(r"""(?:charset\s?=\s?["']?|=\?)([\w.:-]{1,40})""", re.IGNORECASE)
_BASE64_LINES = re.compile(rb"(?:[A-Za-z0-9+/=]*+[ \t]*+(?:\n|\Z))*+")
_BOUNDARY_LINE = re.compile(rb"--(\S{1,70})\n(?=(?i:content-))")


class Text(NamedTuple):
    is_html: bool
    text: str
    data: bytes
    """The same before the charset was applied, which is right even if the label is not."""


class Mime:
    """`head` holds well-formed header fields; `content` is anything, with LF line ends."""

    def __init__(self, head: bytes, content: bytes) -> None:
        self.texts: list[Text] = []
        """The parts that a mail reader shows."""
        self.parts: list[str] = []
        self.filenames: list[str] = []
        self.defects: list[str] = []
        self._opening = head + content[:2000]
        if not head.isascii():
            self.defects.append("8bit-header")
            head = self._decode(head, "").encode()
        content = self._within_limits(content)
        root = self._parse(head, content)
        self.headers = {name.replace("inq", "ing"): it for name, it in root.headers.items()}
        self._read(root)
        if root.content_type.startswith("multipart") and not root.children:
            self._read_without_boundary(content)

    def _within_limits(self, content: bytes) -> bytes:
        if len(content) < 3 * MAX_BOUNDARY_LINES:
            return content
        pieces = content.split(b"\n--", MAX_BOUNDARY_LINES)
        if len(pieces) > MAX_BOUNDARY_LINES:
            self.defects.append("too-many-parts")
            content = content[: -len(pieces[-1]) - 3]
        if len(content) > MAX_PART_BYTES:
            # Each attached message is copied, with all those inside it.
            pieces = _ATTACHED_MESSAGE.split(content, MAX_ATTACHED_MESSAGES)
            if len(pieces) > MAX_ATTACHED_MESSAGES:
                content = content[: len(content) - len(pieces[-1]) + MAX_PART_BYTES]
        return content

    def _parse(self, head: bytes, content: bytes) -> PyLazyMimePart:
        masked = _ENCODING_HEADER.sub(_MASK, b"%b\n%b" % (head, content))
        try:
            return parse_email_tree(masked, mode="lazy")
        except ParseError:
            self.defects.append("broken-structure")
        try:
            return parse_email_tree(_INDENTED_PART.sub(rb"\1\n", masked), mode="lazy")
        except ParseError:
            flat = _ATTACHED_MESSAGE.sub(b"/flat", head).replace(b"essage/", b"ultipart/")
            return parse_email_tree(flat + b"\n", mode="lazy")

    def _read_without_boundary(self, content: bytes) -> None:
        """Go by the boundary that the body uses, if any, in place of the declared one."""
        self.defects.append("missing-boundary")
        if used := _BOUNDARY_LINE.search(content, 0, 2000):
            head = b'Content-Type: multipart/mixed; boundary="%b"\n' % used[1]
            for part in self._parse(head, content).children:
                self._read(part)
        if not self.texts:
            self._keep(content[:MAX_PART_BYTES], "text/plain", "")

    def _read(self, part: PyLazyMimePart) -> None:
        if len(self.parts) >= MAX_PARTS:
            return
        kind = part.content_type[:MAX_NAME_CHARS]
        if filename := part.filename:
            self.filenames.append(filename[-MAX_NAME_CHARS:])
        if kind.startswith("text") or "/" not in kind:
            self._read_text(part, kind)
            return
        self.parts.append(kind)
        first = len(self.texts)
        for child in part.children:
            self._read(child)
        if kind == "multipart/alternative":
            # The plain version is not shown, which makes it the cheapest place for padding.
            versions = self.texts[first:]
            self.texts[first:] = [text for text in versions if text.is_html] or versions

    def _read_text(self, part: PyLazyMimePart, kind: str) -> None:
        headers = {name.lower(): values[0] for name, values in part.headers.items()}
        encoding = headers.get("content-transfer-encodinq", "").strip().lower()[:20]
        charset = _named_charset(headers.get("content-type", ""))
        self.parts.append(f"{kind} {charset} {encoding}".rstrip())
        if len(self.texts) >= MAX_TEXT_PARTS:
            return
        data = (part.content or b"")[:MAX_PART_BYTES]
        if encoding == "quoted-printable":
            data = binascii.a2b_qp(data)
        elif encoding == "base64":
            data = self._from_base64(data)
        self._keep(data, kind, charset)

    def _from_base64(self, data: bytes) -> bytes:
        """Decode the leading lines that are base64, and take the rest, a list's footer say, as is."""
        valid = _BASE64_LINES.match(data)
        end = valid.end() if valid else 0
        if end < len(data):
            self.defects.append("bad-base64")
            if data.isascii() and data.count(b" ") < len(data) // 50:
                end = len(data)  # Not prose, so base64 with stray characters, which readers skip.
        try:
            decoded = binascii.a2b_base64(data[:end] + b"==")
        except binascii.Error:  # One character too many for a whole byte.
            decoded = binascii.a2b_base64(data[:end] + b"A==")
        return decoded.replace(b"\r\n", b"\n") + data[end:]

    def _keep(self, data: bytes, kind: str, charset: str) -> None:
        if data := data.strip(b"\n "):
            self.texts.append(Text(kind == "text/html", self._decode(data, charset), data))

    def _decode(self, data: bytes, charset: str) -> str:
        """Without a label of its own, a text takes the first that the message gives anywhere."""
        label = charset or (not data.isascii() and _named_charset(self._opening.decode("latin-1")))
        text: str = webencodings.decode(data, webencodings.lookup(label or "") or "utf-8")[0]
        return text


def _named_charset(text: str) -> str:
    found = _CHARSET.search(text)
    return found[1].lower() if found else ""
