"""The messages in one file: an mbox, or a single message as mail programs save it."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import BinaryIO

from nbmilter.errors import InputError
from nbmilter.mail.wire import header_length

OPENING_BYTES = 1 << 16
_BLOCK_BYTES = 1 << 20
_MBOX_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*From (?![ \t]*:)")
# Body lines that start with "From " are not always quoted, so a time and a header must follow.
# A commit's id in place of the sender marks a patch that someone has pasted.
# Thunderbird may leave the time out, and its exporters add a quoted separator of their own.
_SEPARATOR = re.compile(
    rb"\nFrom (?![0-9a-f]{40} )"
    rb"(?=(?:[^\n]{0,300}\d:\d\d[^\n]{0,60}|-?\r?)\n(?:>From |[!-9;-~]{1,200}[ \t]*:))"
)
_SEPARATOR_LINES = re.compile(rb"[^\n]*\n?(?:>From [^\n]*\n)?")
# Mail that was moved to Junk stays behind, marked as deleted, until the folder is compacted.
# X-IMAP marks the server's own "folder internal data".
_NO_MAIL_IN_MBOX = re.compile(rb"\nX-(?:Status: \w*D|Mozilla-Status: \w{3}[89a-fA-F]|IMAP: \d)")
# Before the headers: the length that Apple Mail writes, empty lines, or a quoted separator.
_PREAMBLE = re.compile(rb"(?:(\d{1,10}) *\n|[\r\n]++|>From [^\n]*\n)(?=[A-Za-z][\w-]*:)")
_LONGEST_SEPARATOR = 1024
_QUOTED_FROM = re.compile(rb"\n>(?=>*From )")
_NOT_MAIL = {
    b"\x1f\x8b": "gzip-compressed; unpack it first",
    b"\xfd7zXZ": "xz-compressed; unpack it first",
    b"\x28\xb5\x2f\xfd": "zstd-compressed; unpack it first",
    b"BZh91AY": "bzip2-compressed; unpack it first",
    b"7z\xbc\xaf": "a 7z archive; unpack it first",
    b"%PDF-": "a PDF document; save the message as .eml",
    b"PK\x03\x04": "a zip archive; unpack it first",
    b"\xd0\xcf\x11\xe0": "an Outlook .msg file; save it as .eml",
    b"!BDN": "an Outlook .pst file; export it as mbox",
    b"\xff\xfe": "UTF-16 text; save the message's original bytes",
}
_NOT_MAIL_STARTS = tuple(_NOT_MAIL)

Named = tuple[str, bytes]


def is_mbox(name: str, opening: bytes) -> bool:
    """Raises InputError if the file is of a kind that holds no readable mail."""
    if opening.startswith(_NOT_MAIL_STARTS):
        kind = next(kind for magic, kind in _NOT_MAIL.items() if opening.startswith(magic))
        raise InputError(f"{name}: this is {kind}")
    if opening.startswith((b"ustar\0", b"ustar  \0"), 257):
        raise InputError(f"{name}: this is a tar archive; unpack it first")
    return bool(_MBOX_START.match(opening))


def split_file(name: str, file: BinaryIO) -> Iterator[Named]:
    opening = file.read(OPENING_BYTES)
    if not is_mbox(name, opening):
        if opening:
            yield name, _unwrap(opening + file.read())
        return
    messages = _mbox_messages(opening.partition(b"From ")[2], file)
    first = list(islice(messages, 2))
    if len(first) == 1:
        yield name, first[0]
        return
    for number, message in enumerate(chain(first, messages), 1):
        if not _NO_MAIL_IN_MBOX.search(b"\n" + message[: header_length(message)]):
            yield f"{name}:{number}", message


def _unwrap(saved: bytes) -> bytes:
    saved = saved.removeprefix(b"\xef\xbb\xbf")
    if preamble := _PREAMBLE.match(saved):
        start, length = preamble.end(), preamble[1]
        return saved[start : start + int(length) if length else None]
    return saved


def _mbox_messages(start: bytes, file: BinaryIO) -> Iterator[bytes]:
    pending = bytearray(start)
    searched = 0
    while True:
        taken = 0
        for separator in _SEPARATOR.finditer(pending, searched):
            yield _unquote(pending[taken : separator.start()])
            taken = separator.end()
        pending = pending[taken:] if taken else pending
        searched = max(0, len(pending) - _LONGEST_SEPARATOR)
        block = file.read(_BLOCK_BYTES)
        if not block:
            yield _unquote(pending)
            return
        pending += block


def _unquote(entry: bytearray) -> bytes:
    """Drop the rest of the separator line, and one level of ">From " quoting."""
    message = bytes(_SEPARATOR_LINES.sub(b"", entry, count=1)).removesuffix(b"\r")
    return _QUOTED_FROM.sub(b"\n", message) if b">From " in message else message
