"""Choose the headers that describe the sender, and leave out all the rest.

This is an allow-list because nobody can list every filter's and every mail store's headers. Such
a header is on each message in Junk and on no live one, so it would be learned as the best clue.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from nbmilter.mail.reading.encodings import decode_words
from nbmilter.mail.wire import to_lf

MAX_HEADER_BYTES = 1 << 20
MAX_BODY_BYTES = 4 << 20
MAX_FIELDS = 64
MAX_FIELD_BYTES = 8192
MAX_VALUE_CHARS = 1000
MAX_REPEATS = 8

_KEPT = frozenset(
    b"""
    from sender reply-to to cc subject message-id in-reply-to references organization
    mime-version content-type content-transfer-encoding content-disposition content-language
    content-class user-agent x-mailer x-mimeole x-priority x-msmail-priority importance
    precedence auto-submitted errors-to mail-followup-to disposition-notification-to
    list-id list-post list-unsubscribe list-unsubscribe-post list-help list-subscribe
    list-archive mailing-list x-mailing-list resent-from x-complaints-to thread-index
    x-ms-has-attach x-enigmail-version x-library
    x-beenthere x-mailman-version x-originating-ip x-sender x-accept-language
    x-php-originating-script x-loop priority dkim-signature authentication-results
    """.split()
)

_FIELD = re.compile(rb"([!-9;-~]++)[ \t]*+:(.*+(?>\n[ \t].*+)*+)\n?")
_FIELDS = re.compile(rb"(?>[!-9;-~]++[ \t]*+:.*+(?>\n[ \t].*+)*+\n?)*+")
_FOLD = re.compile(r"\n[ \t]++")
_SIGNING_DOMAIN = re.compile(r"(?:^|;)\s*d\s*=\s*([\w.-]+)")
_SUBJECT_TAG = re.compile(
    r"""(?x)
    [\[{(<*]{1,8}+ \s? (?i: (?:(?:possible|probable|probably|suspected|likely|maybe)[ _-])?
    (?:spam|junk|bulk|phish(?:ing)?|suspicious|virus|external|ext)) \b
    [^\]})>*]{0,24} [\]})>*]{1,8} :? \s*
    """
)


class Headers(NamedTuple):
    subject: str
    sender: str
    recipients: str
    authentication: list[str]
    lines: str


def split_message(raw: bytes) -> tuple[bytes, bytes]:
    """Return the kept header fields and the start of the body, both with LF line ends."""
    # Twice the limits, so that the cut falls in the same place whatever the line ends were.
    raw = raw[: 2 * (MAX_HEADER_BYTES + MAX_BODY_BYTES)]
    raw = to_lf(raw)
    start = raw.find(b"\n") + 1 if raw.startswith(b"From ") else 0
    # As in Postfix, the first line that is not a header starts the body.
    end = last_read = _end_of_fields(raw, start, len(raw))
    if end > start + MAX_HEADER_BYTES:
        # A search that ended inside a name would start again at each of its letters.
        last_read = _end_of_fields(raw, start, start + MAX_HEADER_BYTES)
    kept = [
        b"%b:%b\n" % (name, value[:MAX_FIELD_BYTES])
        for name, value in _FIELD.findall(raw, start, last_read)
        if name.lower() in _KEPT
    ]
    if len(kept) > MAX_FIELDS:
        kept = list(_without_repeats(kept))
    return b"".join(kept), raw[end : end + MAX_BODY_BYTES].strip(b"\n")


def _end_of_fields(raw: bytes, start: int, limit: int) -> int:
    block = _FIELDS.match(raw, start, limit)
    return block.end() if block else start


def _without_repeats(fields: list[bytes]) -> Iterator[bytes]:
    """A flood of one header must not push the others out."""
    seen: Counter[bytes] = Counter()
    for field in fields:
        name = field.partition(b":")[0].lower()
        seen[name] += 1
        if seen[name] <= MAX_REPEATS:
            yield field


def read_headers(head: str) -> Headers:
    """`head` is the fields that `split_message` kept."""
    values: dict[str, str] = {}
    first: dict[str, str] = {}
    authentication = []
    for field in _FOLD.sub(" ", head).split("\n")[:-1]:
        name, _, value = field.partition(":")
        key = name.lower()
        if key == "authentication-results":
            authentication.append(value.lstrip()[:MAX_VALUE_CHARS])
            continue
        if key == "dkim-signature":
            value = " ".join([values.get(name, ""), *_SIGNING_DOMAIN.findall(value)])
        elif name in values:
            continue
        elif "=?" in value:
            value = decode_words(value)
        value = value.strip()[:MAX_VALUE_CHARS]
        if key == "subject":
            value = _SUBJECT_TAG.sub("", value).removeprefix("SPAM:").strip()
        values[name] = value if value.isprintable() else " ".join(value.split())
        first.setdefault(key, values[name])
    return Headers(
        subject=first.get("subject", ""),
        sender=first.get("from", ""),
        recipients=", ".join(filter(None, (first.get("to"), first.get("cc")))),
        authentication=authentication[:MAX_REPEATS],
        lines="\n".join(map(": ".join, values.items())),
    )
