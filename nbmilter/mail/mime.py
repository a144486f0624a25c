"""Read a MIME structure as far as it can be read, and name what was wrong with it."""

import binascii
import re
from dataclasses import dataclass, field
from itertools import islice

import webencodings
from fast_mail_parser import ParseError, PyLazyMimePart, parse_email_tree, walk

MAX_PARTS = 100
MAX_PART_BYTES = 100_000
MAX_NAME_CHARS = 100

# The parser gives up on a part with one bad base64 character and drops 8-bit bytes from
# quoted-printable. With this header renamed it hands over parts undecoded, for binascii to read.
_ENCODING_HEADER = re.compile(rb"-(?i:transfer-encoding):")
_MASKED = "-Transfer-Encodinq"
_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w.:-]{1,40})""", re.IGNORECASE)
_BASE64_LINES = re.compile(rb"(?:[A-Za-z0-9+/=]*+[ \t]*+(?:\n|\Z))*+")


@dataclass(slots=True)
class Mime:
    headers: dict[str, list[str]] = field(default_factory=dict)
    plain: list[str] = field(default_factory=list)
    html: list[str] = field(default_factory=list)
    types: list[str] = field(default_factory=list)
    filenames: list[str] = field(default_factory=list)
    defects: list[str] = field(default_factory=list)
    content: bytes = b""


def parse_mime(head: bytes, content: bytes) -> Mime:
    mime = Mime(content=content)
    charset = _charset(head.decode("latin-1"))
    if not head.isascii():
        mime.defects.append("8bit-header")
        head = _decode(head, charset).encode()
    masked = _ENCODING_HEADER.sub(_MASKED.encode() + b":", b"%b\n%b" % (head, content))
    try:
        root = parse_email_tree(masked, mode="lazy")
    except ParseError:
        mime.defects.append("broken-structure")
        root = parse_email_tree(head + b"\n", mode="lazy")
    mime.headers = root.headers
    for part in islice(walk(root), MAX_PARTS):
        _read_part(part, mime)
    if root.content_type.startswith("multipart/") and not root.children:
        mime.defects.append("missing-boundary")
        mime.plain.append(_decode(content[:MAX_PART_BYTES], charset))
    return mime


def _read_part(part: PyLazyMimePart, mime: Mime) -> None:
    kind = part.content_type[:MAX_NAME_CHARS]
    mime.types.append(kind)
    if part.filename:
        mime.filenames.append(part.filename[-MAX_NAME_CHARS:])
    if not kind.startswith("text"):
        return
    headers = {name.lower(): values[0] for name, values in part.headers.items()}
    data = (part.content or b"")[:MAX_PART_BYTES]
    encoding = headers.get("content" + _MASKED.lower(), "").strip().lower()
    if encoding == "quoted-printable":
        data = binascii.a2b_qp(data)
    elif encoding == "base64":
        encoded = _BASE64_LINES.match(data)
        assert encoded
        if encoded.end() < len(data):
            mime.defects.append("bad-base64")
        try:
            data = binascii.a2b_base64(encoded[0] + b"==") + data[encoded.end() :]
        except binascii.Error:
            mime.defects.append("bad-base64")
    text = _decode(data, _charset(headers.get("content-type", "")))
    (mime.html if kind == "text/html" else mime.plain).append(text)


def _charset(content_type: str) -> str:
    found = _CHARSET.search(content_type)
    return found[1] if found else "utf-8"


def _decode(data: bytes, charset: str) -> str:
    text: str = webencodings.decode(data, webencodings.lookup(charset) or "utf-8")[0]
    return text
