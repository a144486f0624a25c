"""The MIME parser, kept from what it would read too slowly or too strictly."""

import os
import re
from typing import NamedTuple

from fast_mail_parser import ParseError, PyLazyMimePart, parse_email_tree

from nbmilter.mail.reading.encodings import decode_words, named_charset

# The parser's work grows with these, and it cannot be told to stop.
MAX_BOUNDARY_LINES = 2000
MAX_ATTACHED_MESSAGES = 10
MAX_BYTES_COPIED_FREELY = 100_000
MAX_NAME_CHARS = 100

# Put before an encoding's header, this has parts handed over undecoded: the parser gives up on one
# bad base64 character, and drops 8-bit bytes from quoted-printable. Put inside "=?", it hides
# encoded words, on which the parser can take cubic time. Random, so that no sender can write it.
_MASK = os.urandom(6).hex()
_MASK_BYTES = _MASK.encode()
_BEFORE_ENCODING = re.compile(rb"\n(?=[Cc](?i:ontent-transfer-encoding):)")
_MASKED_ENCODING = f"{_MASK}content-transfer-encoding"
_ENCODING_NAME = re.compile(r"[\w-]{1,20}")
_CONTENT_FIELD = re.compile(rb"\n[Cc](?i:ontent-).*+(?>\n[ \t].*+)*+")
# A digest's parts are messages without saying so.
_ATTACHED_MESSAGE = re.compile(rb"/(?i:(?<=message/)rfc822|(?<=multipart/)digest)")
_INDENTED_PART = re.compile(rb"(\n--.*+\n)(?=[ \t])")

Part = PyLazyMimePart


class Labels(NamedTuple):
    charset: str
    encoding: str


def parse_tree(head: bytes, content: bytes, defects: list[str]) -> Part:
    """Both have LF line ends. What is wrong with them is added to `defects`."""
    head = b"".join(_CONTENT_FIELD.findall(b"\n" + head))
    whole = b"%b\n\n%b" % (head, _within_limits(content, defects))
    masked = _BEFORE_ENCODING.sub(b"\n" + _MASK_BYTES, whole)[1:]
    masked = masked.replace(b"=?", b"=%b?" % _MASK_BYTES)
    try:
        return parse_email_tree(masked, mode="lazy")
    except ParseError:
        defects.append("broken-structure")
    try:
        return parse_email_tree(_INDENTED_PART.sub(rb"\1\n", masked), mode="lazy")
    except ParseError:
        return parse_email_tree(masked.partition(b"\n\n")[0] + b"\n\n", mode="lazy")


def kind_of(part: Part) -> str:
    return part.content_type.replace(_MASK, "")[:MAX_NAME_CHARS]


def filename_of(part: Part) -> str:
    name = part.filename
    return decode_words(name.replace(_MASK, ""))[-MAX_NAME_CHARS:] if name else ""


def content_of(part: Part) -> bytes:
    """Return the part's body, not decoded."""
    return (part.content or b"").replace(_MASK_BYTES, b"")


def labels_of(part: Part) -> Labels:
    charset = encoding = ""
    for name, values in part.headers.items():
        if (field := name.lower()) == "content-type":
            charset = named_charset(values[0].replace(_MASK, ""))
        elif field == _MASKED_ENCODING:
            named = _ENCODING_NAME.search(values[0].replace(_MASK, ""))
            encoding = named[0].lower() if named else ""
    return Labels(charset, encoding)


def _within_limits(content: bytes, defects: list[str]) -> bytes:
    if len(content) < 10 * MAX_BOUNDARY_LINES:
        return content
    pieces = content.split(b"\n--", MAX_BOUNDARY_LINES)
    if len(pieces) > MAX_BOUNDARY_LINES:
        defects.append("too-many-parts")
        content = content[: -len(pieces[-1]) - 3]
    if len(content) > MAX_BYTES_COPIED_FREELY:
        # Each attached message is copied, with all those inside it.
        pieces = _ATTACHED_MESSAGE.split(content, MAX_ATTACHED_MESSAGES)
        if len(pieces) > MAX_ATTACHED_MESSAGES:
            content = content[: len(content) - len(pieces[-1]) + MAX_BYTES_COPIED_FREELY]
    return content
