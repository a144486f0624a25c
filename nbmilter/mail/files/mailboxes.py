"""Finding the messages in a file, a Maildir, a directory or standard input."""

import logging
import os
import re
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from nbmilter.errors import InputError
from nbmilter.mail.enclosed.wrappers import original_of
from nbmilter.mail.files.formats import Named, holds_many, split_file

log = logging.getLogger(__name__)

_LARGEST_MBOX_READ_WHOLE = 1 << 20
_DELETED_IN_MAILDIR = re.compile(r":2,[A-Z]*T")
# What Dovecot, Courier, Cyrus, mbsync, Thunderbird and Apple Mail keep beside the mail.
_BOOKKEEPING = re.compile(
    r"\..*|dovecot[.-].*|courier(?:imap|pop3)\w*|maildirfolder|maildirsize|subscriptions"
    r"|cyrus\.(?:index|cache|header|squat|expunge|annotations)"
    r"|.*\.msf|msgFilterRules\.dat|popstate\.dat|filterlog\.html|table_of_contents|Info\.plist",
    re.DOTALL,
)

# A message, or the name of a file that whoever does the work will read.
Source = Named | str
_FileId = tuple[int, int]


def find_sources(paths: Iterable[str], besides: Iterable[str] = ()) -> Iterator[Source]:
    """List what `paths` hold, in a stable order, without any of `besides` that lie inside them.

    A path that is missing, or is not mail, fails before anything is read.
    """
    paths = list(paths)
    for path in paths:
        if path != "-" and not os.path.exists(path):  # noqa: PTH110 (pathlib would tidy the name)
            raise InputError(f"{path}: no such file or directory")
        if path != "-" and os.path.isfile(path):  # noqa: PTH113
            _opens_as_mbox(path)  # Refuses an archive.
    return _sources(paths, {_id_of(it.stat()) for it in map(Path, besides) if it.exists()})


def read_source(source: Source) -> list[Named]:
    """Return the messages, each out of any wrapper that another filter put around it."""
    return [(name, original_of(message)) for name, message in read_as_stored(source)]


def read_as_stored(source: Source) -> list[Named]:
    return list(_read_file(source)) if isinstance(source, str) else [source]


def source_size(source: Source) -> int:
    return 0 if isinstance(source, str) else len(source[1])


def read_messages(paths: Iterable[str], besides: Iterable[str] = ()) -> Iterator[Named]:
    for source in find_sources(paths, besides):
        yield from read_source(source)


def _sources(paths: list[str], besides: Collection[_FileId]) -> Iterator[Source]:
    for path in paths:
        if path == "-":
            yield from split_file("-", sys.stdin.buffer)
        elif os.path.isdir(path):  # noqa: PTH112
            yield from _walk(path, besides)
        elif os.path.isfile(path):  # noqa: PTH113
            yield from _file_sources(path, os.path.getsize(path))  # noqa: PTH202
        else:
            yield from _read_file(path)


def _walk(directory: str, besides: Collection[_FileId]) -> Iterator[Source]:
    try:
        entries = sorted(os.scandir(directory), key=lambda entry: entry.name)
    except OSError as error:
        raise InputError(f"{directory}: {error.strerror}") from None
    # A Maildir's dot-folders are other folders, such as .Junk under an Inbox; tmp is unfinished.
    folders = [entry for entry in entries if entry.name in ("cur", "new") and entry.is_dir()]
    is_maildir = any(entry.name == "cur" for entry in folders)
    if {"Messages", "Attachments"} <= {entry.name for entry in entries}:  # Apple Mail's layout.
        entries = [entry for entry in entries if entry.name != "Attachments"]
    for entry in folders if is_maildir else entries:
        if _BOOKKEEPING.fullmatch(entry.name) or _DELETED_IN_MAILDIR.search(entry.name):
            continue
        try:
            status = entry.stat()
        except FileNotFoundError:
            _warn_of_move(entry.path)
            continue
        if _id_of(status) in besides:
            continue
        if entry.is_file():
            yield from _file_sources(entry.path, status.st_size)
        elif entry.is_dir(follow_symlinks=is_maildir):
            yield from _walk(entry.path, besides)
        elif entry.is_dir():
            log.warning("%r is a link to a directory, and is read only if it is named", entry.path)


def _file_sources(path: str, size: int) -> Iterable[Source]:
    """A large mbox is shared out message by message. Anything else is cheaper to pass by name."""
    return _read_file(path) if size > _LARGEST_MBOX_READ_WHOLE and _opens_as_mbox(path) else [path]


def _opens_as_mbox(path: str) -> bool:
    """A file that cannot be opened is reported when its turn comes."""
    with suppress(OSError), Path(path).open("rb", buffering=0) as file:
        return holds_many(path, file)
    return False


def _read_file(path: str) -> Iterator[Named]:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            yield from split_file(path, file)
    except FileNotFoundError:
        _warn_of_move(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def _warn_of_move(path: str) -> None:
    """In a Maildir, reading a message renames it."""
    log.warning("%r was moved meanwhile, and is left out", path)


def _id_of(status: os.stat_result) -> _FileId:
    return status.st_dev, status.st_ino
