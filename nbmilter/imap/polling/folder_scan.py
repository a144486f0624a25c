"""Finding out what has changed in a folder, from flags and headers alone."""

import time
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from nbmilter.imap.polling.folder_reader import MOST_CHANGES, FolderReader
from nbmilter.learning.mailbox.rules import FolderRole, FoundMessage, keyword_bits
from nbmilter.learning.mailbox.sighting import is_read
from nbmilter.store.imap_state import GONE, FolderCursor, KnownMessage, MailboxStore


class FolderChanges(Struct):
    """What has entered a folder, changed in it or left it."""

    found: list[FoundMessage] = []
    departed: list[KnownMessage] = []
    passed_through: int = 0  # Messages that entered and left again between two passes.


def changes_since(
    then: FolderCursor | None, reader: FolderReader, store: MailboxStore
) -> FolderChanges:
    first_new = then.next_uid if then else 1
    arrivals = reader.arrivals(first_new)
    changes = FolderChanges(passed_through=reader.now.next_uid - first_new - len(arrivals))
    if then:
        touched = [uid for uid in _touched_since(then, reader, store) if uid < first_new]
        _note_flags(touched[-MOST_CHANGES:], reader, store, changes)
        folder = reader.folder
        watched = store.uids(folder.id, junk_only=folder.role is not FolderRole.LEARN_SPAM)
        if watched and (left := watched.difference(reader.uids())):
            changes.departed += map(_departed, store.by_uid(folder.id, list(left)).values())
    changes.found += reader.describe(arrivals[-MOST_CHANGES:], is_new=True)
    return changes


def _touched_since(then: FolderCursor, reader: FolderReader, store: MailboxStore) -> list[int]:
    if then.modseq and then.modseq <= reader.now.modseq:
        return reader.changed_since(then.modseq)
    unread = store.uids(reader.folder.id, unread_only=True)
    read_since = unread.intersection(reader.read()) if unread else set()
    return sorted(read_since.union(reader.marked()))


def _note_flags(
    uids: Sequence[int], reader: FolderReader, store: MailboxStore, changes: FolderChanges
) -> None:
    known = store.by_uid(reader.folder.id, uids)
    for uid, flags in reader.flags(list(known)):
        before = known[uid]
        if "\\deleted" in flags:
            changes.departed.append(_departed(before))
            continue
        message = replace(before, is_read=is_read(flags), keywords=keyword_bits(flags))
        if message != before:
            message.noted_at = time.time()
            changes.found.append(FoundMessage(message, reader.folder.role, is_new=False))
    changes.found += reader.describe([uid for uid in uids if uid not in known], is_new=False)


def _departed(message: KnownMessage) -> KnownMessage:
    return replace(message, uid=GONE, noted_at=time.time())
