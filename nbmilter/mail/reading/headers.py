"""Choose the headers that describe the sender, and leave out all the rest.

This is an allow-list because nobody can list every filter's and every mail store's headers. Such
a header is on each message in Junk and on no live one, so it would be learned as the best clue.
"""

import re
from typing import NamedTuple

from nbmilter.mail.reading.encodings import decode_words
from nbmilter.mail.reading.lengths import MAX_VALUE_CHARS
from nbmilter.mail.reading.parts import MAX_FIELD_BYTES, Part

MAX_FIELDS = 64
MAX_ENCODED_WORDS = 2000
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

_FOLD = re.compile(r"\n[ \t]++")
_NEXT_FIELD = re.compile(r"\n(?![ \t])")
_SIGNING_DOMAIN = re.compile(r";\s*+d\s*+=\s*+([\w.-]++)")
_SUBJECT_TAG = re.compile(
    r"""(?x)
    [\[{(<*]{1,8}+ \s? (?i: (?:(?:possible|probable|probably|suspected|likely|maybe)[ _-])?
    (?:spam|junk|bulk|phish(?:ing)?|suspicious|virus|external|ext)) \b
    [^\]})>*]{0,24} [\]})>*]{1,8} :? \s*
    """
)


class Headers(NamedTuple):
    """What is kept of a message's header. `Extract` describes the fields."""

    subject: str
    tagged_subject: str
    sender: str
    recipients: str
    authentication: list[str]
    lines: str
    is_8bit: bool


def read_headers(message: Part) -> Headers:
    kept = [field for field in message.field_values if field[0].lower() in _KEPT]
    if len(kept) > MAX_FIELDS:
        kept = _without_repeats(kept)
    try:
        fields = [(name.decode(), it[:MAX_FIELD_BYTES].decode("ascii")) for name, it, _ in kept]
        is_8bit = False
    except UnicodeDecodeError:
        fields, is_8bit = _decode_8bit(kept, message), True
    words_left, tagged_subject = MAX_ENCODED_WORDS, ""
    values: dict[str, str] = {}
    first: dict[str, str] = {}
    authentication = []
    for name, value in fields:
        key = name.lower()
        if key == "dkim-signature":
            value = " ".join([values.get(name, ""), *_SIGNING_DOMAIN.findall(f";{value}")])
        elif name in values:
            continue
        if "\n" in value:
            value = _FOLD.sub(" ", value)
        if key == "authentication-results":
            authentication.append(value.lstrip()[:MAX_VALUE_CHARS])
            continue
        if "=?" in value and (words_left := words_left - value.count("=?")) >= 0:
            value = decode_words(value, message.decoder)
        value = value.strip()[:MAX_VALUE_CHARS]
        if key == "subject":
            untagged = _SUBJECT_TAG.sub("", value).removeprefix("SPAM:").strip()
            if untagged != value and key not in first:
                tagged_subject = " ".join(value.split())
            value = untagged
        values[name] = value = value if value.isprintable() else " ".join(value.split())
        if key not in first:
            first[key] = value
    return Headers(
        subject=first.get("subject", ""),
        tagged_subject=tagged_subject,
        sender=first.get("from", ""),
        recipients=", ".join(filter(None, (first.get("to"), first.get("cc")))),
        authentication=authentication[:MAX_REPEATS],
        lines="\n".join(map(": ".join, values.items())),
        is_8bit=is_8bit,
    )


def _decode_8bit(fields: list[tuple[bytes, bytes, bytes]], message: Part) -> list[tuple[str, str]]:
    """Raw headers should be UTF-8 (RFC 6532); older programs use the charset of the body."""
    raw = b"".join([b"%b:%b\n" % (name, value[:MAX_FIELD_BYTES]) for name, value, _ in fields])
    text = message.decoder.decode(raw, message.first_charset)
    if text.count("\n") != raw.count(b"\n"):  # It was taken for UTF-16.
        text = raw.decode("latin-1")
    return [field.partition(":")[::2] for field in _NEXT_FIELD.split(text)[:-1]]


def _without_repeats(fields: list[tuple[bytes, bytes, bytes]]) -> list[tuple[bytes, bytes, bytes]]:
    """A flood of one header must not push the others out."""
    seen = dict.fromkeys(_KEPT, 0)
    kept = []
    for field in fields:
        name = field[0].lower()
        if seen[name] < MAX_REPEATS:
            seen[name] += 1
            kept.append(field)
    return kept
