"""Finding the messages in a file, an mbox, a Maildir, a directory or standard input."""

import logging
import os
import re
import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import BinaryIO

from nbmilter.errors import InputError
from nbmilter.mail.wire import header_length

log = logging.getLogger(__name__)

_BLOCK_BYTES = 1 << 20
_MBOX_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*From (?![ \t]*:)")
# Body lines that start with "From " are not always quoted, so a time and a header must follow.
# Thunderbird may leave the time out, and its exporters add a quoted separator of their own.
_SEPARATOR = re.compile(
    rb"\nFrom (?=(?:[^\n]{0,300}\d:\d\d[^\n]{0,60}|-?\r?)\n(?:>From |[!-9;-~]{1,200}[ \t]*:))"
)
_SEPARATOR_LINES = re.compile(rb"[^\n]*\n?(?:>From [^\n]*\n)?")
# Mail that was moved to Junk stays behind, marked as deleted, until the folder is compacted.
_DELETED_IN_MBOX = re.compile(rb"(?m)^X-(?:Status: \w*D|Mozilla-Status: \w{3}[89a-fA-F])")
_DELETED_IN_MAILDIR = re.compile(r":2,[A-Z]*T")
_LONGEST_SEPARATOR = 1024
_QUOTED_FROM = re.compile(rb"\n>(?=>*From )")
# What Dovecot, Courier, mbsync and Thunderbird keep beside the mail.
_BOOKKEEPING = re.compile(
    r"\..*|dovecot[.-].*|courier(?:imap|pop3)\w*|maildirfolder|maildirsize|subscriptions|.*\.msf",
    re.DOTALL,
)
_NOT_MAIL = {
    b"\x1f\x8b": "gzip-compressed; unpack it first",
    b"\xfd7zXZ": "xz-compressed; unpack it first",
    b"\x28\xb5\x2f\xfd": "zstd-compressed; unpack it first",
    b"PK\x03\x04": "a zip archive; unpack it first",
    b"\xd0\xcf\x11\xe0": "an Outlook .msg file; save it as .eml",
    b"!BDN": "an Outlook .pst file; export it as mbox",
    b"\xff\xfe": "UTF-16 text; save the message's original bytes",
}
_NOT_MAIL_STARTS = tuple(_NOT_MAIL)

Named = tuple[str, bytes]
# A message, or the name of a small file that whoever does the work will read.
Source = Named | str


def find_sources(paths: Iterable[str]) -> Iterator[Source]:
    """List what `paths` hold, in a stable order. A missing path fails before anything is read."""
    paths = list(paths)
    for path in paths:
        if path != "-" and not os.path.exists(path):  # noqa: PTH110 (pathlib would tidy the name)
            raise InputError(f"{path}: no such file or directory")
    return _sources(paths)


def read_source(source: Source) -> list[Named]:
    return list(_read_file(source)) if isinstance(source, str) else [source]


def source_size(source: Source) -> int:
    return 0 if isinstance(source, str) else len(source[1])


def read_messages(paths: Iterable[str]) -> Iterator[Named]:
    for source in find_sources(paths):
        yield from read_source(source)


def _sources(paths: list[str]) -> Iterator[Source]:
    for path in paths:
        if path == "-":
            yield from _split("-", sys.stdin.buffer)
        elif os.path.isdir(path):  # noqa: PTH112
            yield from _walk(path)
        else:
            yield from _read_file(path)


def _walk(directory: str) -> Iterator[Source]:
    try:
        entries = sorted(os.scandir(directory), key=lambda entry: entry.name)
    except OSError as error:
        raise InputError(f"{directory}: {error.strerror}") from None
    # A Maildir's dot-folders are other folders, such as .Junk under an Inbox; tmp is unfinished.
    folders = [entry for entry in entries if entry.name in ("cur", "new") and entry.is_dir()]
    is_maildir = any(entry.name == "cur" for entry in folders)
    for entry in folders if is_maildir else entries:
        if _BOOKKEEPING.fullmatch(entry.name) or _DELETED_IN_MAILDIR.search(entry.name):
            continue
        if entry.is_dir(follow_symlinks=is_maildir):
            yield from _walk(entry.path)
        elif entry.is_file():
            if _is_large(entry):
                yield from _read_file(entry.path)
            else:
                yield entry.path


def _is_large(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.stat().st_size > _BLOCK_BYTES
    except FileNotFoundError:
        return False


def _read_file(path: str) -> Iterator[Named]:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            yield from _split(path, file)
    except FileNotFoundError:  # In a Maildir, reading a message renames it.
        log.warning("%r was moved meanwhile, and is left out", path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def _split(name: str, file: BinaryIO) -> Iterator[Named]:
    start = file.read(1 << 16)
    if start.startswith(_NOT_MAIL_STARTS):
        kind = next(kind for magic, kind in _NOT_MAIL.items() if start.startswith(magic))
        raise InputError(f"{name}: this is {kind}")
    if opening := _MBOX_START.match(start):
        messages = _mbox_messages(start[opening.end() :], file)
        first = next(messages)
        second = next(messages, None)
        if second is None:
            yield name, first
            return
        for number, message in enumerate(chain((first, second), messages), 1):
            if not _DELETED_IN_MBOX.search(message, 0, header_length(message)):
                yield f"{name}:{number}", message
    elif start:
        yield name, (start + file.read()).removeprefix(b"\xef\xbb\xbf")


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
