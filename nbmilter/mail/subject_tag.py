"""Putting a tag such as "[SPAM]" before a subject, and taking it off again.

One of our headers records just what was added. So tagged mail is known for the message that it
was, whatever the tag and even after the setting has changed.
"""

import re
from email.charset import Charset

from nbmilter.mail.reading.encodings import decode_words
from nbmilter.mail.wire import FIELD_VALUE, header_length

TAG_HEADER = b"X-Spam-Subject-Tag"
_MADE_HEADER = b"X-Spam-Subject-Added"  # In its place, if the message had no Subject.
_SUBJECT = re.compile(rb"(?im)^(subject[ \t]*+:)(%b)" % FIELD_VALUE)
_RECORD = re.compile(rb"(?m)^(%b|%b): (.*+)\n" % (TAG_HEADER, _MADE_HEADER))
_REPLY_PREFIXES = r"(?:\w{1,6} ?: *){0,5}"
_LONGEST_LINE = 998 - len("Subject: ")  # RFC 5322, 2.1.1.
_SUBJECT_BYTES_READ = 1000


def tag_subject(
    message: bytes, headers: list[tuple[bytes, bytes]]
) -> tuple[list[tuple[bytes, bytes]], bytes | None]:
    """Follow a stamp's TAG_HEADER. Return the headers to add, and the first Subject's new value."""
    if not headers or headers[-1][0] != TAG_HEADER:
        return headers, None
    *others, (_, wanted) = headers
    tag, subject = wanted.decode(), _SUBJECT.search(message, 0, header_length(message))
    if subject is None:
        return [*others, (_MADE_HEADER, _encoded(tag)), (b"Subject", _encoded(tag))], None
    value = subject[2].removesuffix(b"\r").lstrip()
    shown = decode_words(value[:_SUBJECT_BYTES_READ].decode(errors="replace"))
    if re.match(_REPLY_PREFIXES + re.escape(tag), " ".join(shown.split())):
        return others, None
    # The space between two encoded words is not shown (RFC 2047, 6.2), so it goes inside ours.
    added = _encoded(f"{tag} " if value.startswith(b"=?") and not tag.isascii() else tag)
    fits = len(added) + len(value.partition(b"\r")[0]) < _LONGEST_LINE
    tagged = added + (b" " if fits else b"\r\n ") + value if value else added
    return [*others, (TAG_HEADER, added)], tagged


def with_subject(head: bytes, value: bytes) -> bytes:
    """Replace the value of the first Subject in a CRLF header."""
    return _SUBJECT.sub(lambda it: b"%b %b\r" % (it[1], value), head, 1)


def without_subject_tag(message: bytes) -> bytes:
    """Return delivered mail with the subject that it came with. A sender can forge our record."""
    end = header_length(message)
    if message.find(b"X-Spam-Subject-", 0, end) < 0 or not (
        record := _RECORD.search(message, 0, end)
    ):
        return message
    head, added = message[: record.start()] + message[record.end() : end], record[2].strip()
    subject = _SUBJECT.search(head)
    if subject is None or not (value := subject[2].lstrip()).startswith(added):
        return message
    field = b"" if record[1] == _MADE_HEADER else subject[1] + value[len(added) :] + b"\n"
    return head[: subject.start()] + field + head[subject.end() + 1 :] + message[end:]


def _encoded(tag: str) -> bytes:
    return (tag if tag.isascii() else Charset("utf-8").header_encode(tag)).encode()
