"""The messages in one file: an mbox, an MMDF mailbox, a saved message or a bare text."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import BinaryIO

from nbmilter.errors import InputError
from nbmilter.mail.files.compression import read_blocks
from nbmilter.mail.wire import header_length

LARGEST_MESSAGE_BYTES = 256 << 20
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
_MMDF_MARK = b"\x01\x01\x01\x01"
_MMDF_SEPARATOR = re.compile(rb"\n\x01{4}\r?\n")
_FROM_DOVECOT = "copy the mail out with `doveadm backup`, or use `nbmilter imap sync`"
_NOT_MAIL = {
    rb"7z\xbc\xaf": "a 7z archive; unpack it first",
    rb"PK\x03\x04": "a zip archive; unpack it first",
    rb"(?s:.{257})ustar(?:  )?\0": "a tar archive; unpack it first",
    rb"\x04\x22\x4d\x18": "lz4-compressed; unpack it first",
    rb"%PDF-": "a PDF document; save the message as .eml",
    rb"\{\\rtf": "an RTF document; save the message as .eml",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "an image, not mail",
    rb"\xd0\xcf\x11\xe0": "an Outlook .msg file; save it as .eml",
    rb"!BDN": "an Outlook .pst file; export it as mbox",
    rb"BABYL OPTIONS:": "a Babyl mailbox; export it as mbox",
    rb"\xff\xfe|\xfe\xff|\0\0\xfe\xff|(?:\0[ -~]){4}|(?:[ -~]\0){4}": (
        "UTF-16 or UTF-32 text; save the message's original bytes"
    ),
    rb"Dovecot-LZ4": f"compressed with Dovecot's lz4; {_FROM_DOVECOT}",
    rb"CRYPTED\x03\x07": f"encrypted by Dovecot; {_FROM_DOVECOT}",
    # Such a file may hold expunged mail, and lack attachments that are stored elsewhere.
    rb"\d M[0-9a-f]+ C[0-9a-f]+\n": f"in Dovecot's sdbox or mdbox format; {_FROM_DOVECOT}",
}
_ANY_NOT_MAIL = re.compile(b"|".join(b"(%b)" % magic for magic in _NOT_MAIL))
_BINARY = re.compile(rb"[\0-\x08\x10-\x19]")
_FIELDS = re.compile(rb"(?>[!-9;-~]++[ \t]*+:.*+(?>\n[ \t].*+)*+\n?)*+")
_MAIL_HEADER = re.compile(
    rb"(?im)^(?:from|to|cc|subject|date|received|message-id|return-path|delivered-to"
    rb"|mime-version|content-[\w-]+|x-[\w-]+)[ \t]*:"
)
_TRANSPORT_HEADER = re.compile(rb"(?im)^(?:received|message-id)[ \t]*:")

Named = tuple[str, bytes]


def holds_many(name: str, file: BinaryIO) -> bool:
    """Tell a mailbox from a message. Raises InputError if the file holds no readable mail."""
    opening, _ = _open(name, file)
    return bool(_MBOX_START.match(opening)) or opening.startswith(_MMDF_MARK)


def split_file(name: str, file: BinaryIO) -> Iterator[Named]:
    opening, rest = _open(name, file)
    messages: Iterator[bytes]
    if opening.startswith(_MMDF_MARK):
        entries = _entries(name, b"\n" + opening, rest, _MMDF_SEPARATOR)
        messages = (_from_mmdf(it) for it in entries if it.strip(b"\x01\r\n"))
    elif _MBOX_START.match(opening):
        messages = map(_unquote, _entries(name, opening.partition(b"From ")[2], rest, _SEPARATOR))
    else:
        saved = _without_preamble(_whole(name, opening, rest))
        if saved and not saved.isspace():
            yield name, _with_body(saved)
        return
    first = list(islice(messages, 2))
    if len(first) == 1:
        yield name, _with_body(first[0])
        return
    for number, message in enumerate(chain(first, messages), 1):
        if not _NO_MAIL_IN_MBOX.search(b"\n" + message[: header_length(message)]):
            yield f"{name}:{number}", _with_body(message)


def _open(name: str, file: BinaryIO) -> tuple[bytes, Iterator[bytes]]:
    opening, rest = read_blocks(name, file)
    if magic := _ANY_NOT_MAIL.match(opening):
        raise InputError(f"{name}: this is {list(_NOT_MAIL.values())[(magic.lastindex or 1) - 1]}")
    # Mail may have any byte in its body, so only what does not start like mail is searched.
    starts_like_mail = _MAIL_HEADER.search(opening[:4096].partition(b"\0")[0])
    if not starts_like_mail and _BINARY.search(opening.replace(_MMDF_MARK, b"")):
        raise InputError(f"{name}: this is binary data, not mail")
    first_line = opening.partition(b"\n")[0]
    if b"\r" in first_line.rstrip(b"\r") and opening.count(b"\r") > 2 * opening.count(b"\n"):
        return _cr_to_lf(opening), map(_cr_to_lf, rest)  # The line ends of classic Mac OS.
    return opening, rest


def _cr_to_lf(block: bytes) -> bytes:
    return block.replace(b"\r", b"\n")


def _without_preamble(saved: bytes) -> bytes:
    saved = saved.removeprefix(b"\xef\xbb\xbf")
    if preamble := _PREAMBLE.match(saved):
        start, length = preamble.end(), preamble[1]
        return saved[start : start + int(length) if length else None]
    return saved


def _with_body(message: bytes) -> bytes:
    """Put an empty line before text that has none, or its identity would leave that text out.

    Mail that has travelled stays as it is, to keep the identity that it had on the way.
    """
    header = message[: header_length(message)]
    if not header or (len(header) < len(message) and _TRANSPORT_HEADER.search(header)):
        return message
    fields = _FIELDS.match(header)
    end = fields.end() if fields and _MAIL_HEADER.search(fields[0]) else 0
    return message if end == len(header) else b"%b\n%b" % (message[:end], message[end:])


def _whole(name: str, opening: bytes, rest: Iterator[bytes]) -> bytes:
    blocks, size = [opening], len(opening)
    for block in rest:
        blocks.append(block)
        _check_size(name, size := size + len(block))
    return b"".join(blocks)


def _entries(
    name: str, start: bytes, rest: Iterator[bytes], separators: re.Pattern[bytes]
) -> Iterator[bytearray]:
    pending = bytearray(start)
    searched = 0
    while True:
        taken = 0
        for separator in separators.finditer(pending, searched):
            yield pending[taken : separator.start()]
            taken = separator.end()
        pending = pending[taken:] if taken else pending
        _check_size(name, len(pending))
        searched = max(0, len(pending) - _LONGEST_SEPARATOR)
        block = next(rest, b"")
        if not block:
            yield pending
            return
        pending += block


def _check_size(name: str, size: int) -> None:
    if size > LARGEST_MESSAGE_BYTES:
        raise InputError(f"{name}: it holds a message of over {LARGEST_MESSAGE_BYTES >> 20} MB")


def _from_mmdf(entry: bytearray) -> bytes:
    """A mark both ends a message and starts the next, and an mbox's "From " line may follow it."""
    message = entry.removeprefix(_MMDF_MARK).removesuffix(_MMDF_MARK).lstrip(b"\r\n")
    return _unquote(message) if _MBOX_START.match(message) else bytes(message)


def _unquote(entry: bytearray) -> bytes:
    """Drop the rest of the separator line, and one level of ">From " quoting."""
    message = bytes(_SEPARATOR_LINES.sub(b"", entry, count=1)).removesuffix(b"\r")
    return _QUOTED_FROM.sub(b"\n", message) if b">From " in message else message
