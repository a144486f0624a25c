"""Every question that a pass asks about a folder. `doctor` asks the same ones."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

from nbmilter.imap.connection.session import ImapSession
from nbmilter.imap.failures import SearchRefusedError
from nbmilter.imap.folders import Folder
from nbmilter.learning.mailbox.rules import (
    FOLDER_SAMPLE,
    KEYWORDS,
    SPAM_KEYWORDS,
    FolderRole,
    FoundMessage,
    keyword_bits,
)
from nbmilter.learning.mailbox.sighting import sight
from nbmilter.store.imap_state import FolderCursor
from nbmilter.store.sql.database import batches

# Only an import or a renamed folder changes more, and the daily cap would drop nearly all of it.
MOST_CHANGES = 10_000
# UIDs follow dates only roughly, so the newest few are chosen from at least this many.
_FEWEST_SURVEYED = 1000
_HEADERS_A_FETCH = 250
# A sender decides how long a header is, so only its start is fetched (RFC 3501, 6.4.5).
_DESCRIPTION = ("FLAGS", "INTERNALDATE", "RFC822.SIZE", "BODY.PEEK[HEADER]<0.65536>")


class FolderReader:
    """Opens a folder, and reads it as it was at `now`. Later mail is left to the next pass."""

    def __init__(self, session: ImapSession, folder: Folder, now: FolderCursor) -> None:
        self.folder = folder
        self.now = now
        self._session = session
        self._keywords = keyword_bits(session.examine(folder, now.uid_validity))

    def try_every_command(self) -> None:
        """Ask each kind of question once, about one message at most."""
        newest = self.first_sync_uids(1)[-1:]
        self.arrivals(self.now.next_uid - 1 or 1)
        self.marked()
        if self.now.modseq:
            self.changed_since(self.now.modseq)
        if newest:
            self.present(newest)
            list(self.flags(newest))
            list(self.describe(newest, is_new=True))
            self._session.bodies(newest)

    def first_sync_uids(self, most: int) -> list[int]:
        """List what a first sync chooses from, and all of Junk, to notice what leaves it."""
        if self.folder.role is FolderRole.JUNK:
            return self.uids()
        if self.folder.role is FolderRole.OWN:
            return self.uids()[-max(most, FOLDER_SAMPLE) :]
        most = max(most, _FEWEST_SURVEYED)
        newest = self.uids()[-most:]
        return sorted({*self.read()[-most:], *self.marked(SPAM_KEYWORDS)[-most:], *newest})

    def uids(self) -> list[int]:
        return self._search("UNDELETED ALL")

    def read(self) -> list[int]:
        return self._search("UNDELETED OR SEEN ANSWERED")

    def arrivals(self, first: int) -> list[int]:
        last = self.now.next_uid - 1
        return self._search(f"UNDELETED UID {first}:{last}") if first <= last else []

    def present(self, uids: Sequence[int]) -> set[int]:
        """Return those of `uids` that are still in the folder, and not marked as deleted."""
        sets = (",".join(map(str, some)) for some in batches(uids, _HEADERS_A_FETCH))
        return {uid for it in sets for uid in self._search(f"UNDELETED UID {it}")}

    def changed_since(self, modseq: int) -> list[int]:
        return self._search(f"MODSEQ {modseq + 1}")  # RFC 7162, 3.1.5

    def marked(self, bits: int = -1) -> list[int]:
        """List the messages that have one of these junk keywords."""
        # Exchange has no keywords and refuses a search for one, so only listed ones are asked for.
        bits &= self._keywords
        tests = [f"KEYWORD {keyword}" for keyword in KEYWORDS if keyword_bits([keyword]) & bits]
        if not tests:
            return []
        try:
            return self._search("UNDELETED " + "OR " * (len(tests) - 1) + " ".join(tests))
        except SearchRefusedError:
            newest = self.flags(self.uids()[-MOST_CHANGES:])
            return sorted(uid for uid, flags in newest if keyword_bits(flags) & bits)

    def flags(self, uids: Sequence[int]) -> Iterator[tuple[int, set[str]]]:
        for some in batches(uids):
            for uid, items in self._session.fetch(some, ["FLAGS"]).items():
                yield uid, _flags(items)

    def describe(self, uids: Sequence[int], *, is_new: bool) -> Iterator[FoundMessage]:
        role, now = self.folder.role, time.time()
        for some in batches(uids, _HEADERS_A_FETCH):
            for uid, items in self._session.fetch(some, _DESCRIPTION).items():
                head, flags = items.get(b"BODY[HEADER]<0>"), _flags(items)
                if not head or "\\deleted" in flags:
                    continue
                date = items.get(b"INTERNALDATE")
                yield sight(
                    head,
                    flags,
                    role,
                    folder=self.folder.id,
                    uid=uid,
                    size=items.get(b"RFC822.SIZE", 0),
                    delivered_at=min(date.timestamp(), now) if date else now,
                    now=now,
                    is_new=is_new,
                )

    def headers(self, uids: Sequence[int]) -> Iterator[tuple[bytes, float]]:
        """Yield each message's header, and when it was stored. Drafts are left out."""
        for some in batches(uids, _HEADERS_A_FETCH):
            for items in self._session.fetch(some, _DESCRIPTION).values():
                head, date = items.get(b"BODY[HEADER]<0>"), items.get(b"INTERNALDATE")
                if head and date and "\\draft" not in _flags(items):
                    yield head, min(date.timestamp(), time.time())

    def _search(self, criteria: str) -> list[int]:
        return [uid for uid in self._session.search(criteria) if uid < self.now.next_uid]


def _flags(items: dict[bytes, Any]) -> set[str]:
    # The library turns a keyword of digits into a number.
    flags = items.get(b"FLAGS", ())
    return {flag.decode("latin-1").lower() for flag in flags if isinstance(flag, bytes)}
