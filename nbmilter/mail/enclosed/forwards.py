"""Taking the mail out of a message that forwards it as an attachment.

The MIME parser is of no use here. It would read, and copy, all that lies inside an attached
message, without limit, and fail the forward over any fault in the spam that it carries.
"""

import binascii
import re
from collections import deque

from nbmilter.mail.reading.encodings import decode_base64, decode_words
from nbmilter.mail.wire import header_length, raw_values

MAX_PARTS = 1000
MAX_DEPTH = 5
_LONGEST_VALUE = 1000

# A bounce or a digest also encloses mail, but is itself what the user means.
_CONTAINER = re.compile(
    r'(?is)multipart/(?!report|digest).*?;\s*boundary\s*=\s*(?:"([^"]+)"|([^\s;]+))'
)
_MESSAGE = re.compile(r'(?i)^message/(?:rfc822|global)(?![\w-])|name\S*\s*=[^;]*\.eml"?\s*(?:;|$)')


def attached_messages(message: bytes) -> list[bytes]:
    attached = []
    waiting, room = deque([(message, 0)]), MAX_PARTS
    while waiting:
        part, depth = waiting.popleft()
        kind = _value(part, "Content-Type")
        if container := _CONTAINER.match(kind):
            if room > 0 and depth < MAX_DEPTH:
                inner = _parts_of(part, container[1] or container[2], room)
                waiting += [(it, depth + 1) for it in inner]
                room -= len(inner)
        elif _MESSAGE.search(decode_words(f"{kind};{_value(part, 'Content-Disposition')}")):
            attached.append(_content_of(part))
    return [content for content in attached if content]


def _value(part: bytes, name: str) -> str:
    return "".join(raw_values(part, name)[:1])[:_LONGEST_VALUE].strip()


def _parts_of(container: bytes, boundary: str, most: int) -> list[bytes]:
    delimiter = rb"\n--%b(?:--)?[ \t]*+(?:\r?\n|\Z)" % re.escape(boundary.encode())
    pieces = re.split(delimiter, container, maxsplit=most + 1)
    return [piece.removesuffix(b"\r") for piece in pieces[1 : most + 1]]


def _content_of(part: bytes) -> bytes:
    content = part[header_length(part) :].partition(b"\n")[2]
    encoding = _value(part, "Content-Transfer-Encoding").lower()
    if encoding == "base64":
        return decode_base64(content)
    return binascii.a2b_qp(content) if encoding == "quoted-printable" else content
