"""Finding out what has changed in a folder, from flags and headers alone."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from nbmilter.imap.connection.session import ImapSession
from nbmilter.imap.folders import Folder
from nbmilter.learning.mailbox.rules import (
    KEYWORDS,
    SPAM_KEYWORDS,
    FolderRole,
    FoundMessage,
    keyword_bits,
)
from nbmilter.mail.stamp import stamped_verdict
from nbmilter.mail.wire import header_length
from nbmilter.records import Verdict
from nbmilter.store.imap_state import GONE, Cursor, KnownMessage, MailboxStore, digest
from nbmilter.store.sql.database import batches

# Only an import or a renamed folder changes more, and the daily cap would drop nearly all of it.
_MOST_CHANGES = 10_000
# UIDs follow dates only roughly, so the newest few are chosen from at least this many.
_FEWEST_SURVEYED = 1000
_HEADERS_A_FETCH = 250
# A sender decides how long a header is, so only its start is fetched.
_DESCRIPTION = ("FLAGS", "INTERNALDATE", "RFC822.SIZE", "BODY.PEEK[HEADER]<0.65536>")


class FolderChanges(Struct):
    """What has entered a folder, changed in it or left it."""

    all_found: list[FoundMessage] = []
    departed: list[KnownMessage] = []
    passed_through: int = 0  # Messages that entered Junk and left it again between two passes.


class FolderScan:
    """Opens one folder and compares it with what is remembered of it."""

    def __init__(
        self, session: ImapSession, store: MailboxStore, folder: Folder, now: Cursor
    ) -> None:
        self._session = session
        self._store = store
        self._folder = folder
        self._folder_id = folder.id
        self._now = now
        session.examine(folder, now.uid_validity)

    def existing_mail(self, most: int) -> Iterator[FoundMessage]:
        """Describe what a first sync chooses from, and all of Junk, to notice what leaves it."""
        if self._folder.role is FolderRole.JUNK:
            return self._describe(self._search("ALL"), is_new=True)
        most = max(most, _FEWEST_SURVEYED)
        uids = {
            *self._search("OR SEEN ANSWERED")[-most:],
            *self._search(_any_keyword(SPAM_KEYWORDS))[-most:],
            *self._search("ALL")[-(_FEWEST_SURVEYED if self._holds_good_mail else most) :],
        }
        return self._describe(sorted(uids), is_new=True)

    def changes_since(self, then: Cursor | None) -> FolderChanges:
        first_new = then.next_uid if then else 1
        arrivals = []
        if first_new < self._now.next_uid:
            arrivals = self._search(f"UID {first_new}:{self._now.next_uid - 1}")
        changes = FolderChanges()
        if then:
            touched = [uid for uid in self._touched_since(then) if uid < first_new]
            self._note_flags(touched[-_MOST_CHANGES:], changes)
        changes.all_found += self._describe(arrivals[-_MOST_CHANGES:], is_new=True)
        if self._folder.role is FolderRole.JUNK:
            changes.passed_through = self._now.next_uid - first_new - len(arrivals)
        if then and self._folder.role in (FolderRole.JUNK, FolderRole.LEARN_SPAM):
            left = self._store.uids(self._folder_id).difference(self._search("ALL"))
            gone = self._store.by_uid(self._folder_id, list(left)).values()
            changes.departed += map(_departed, gone)
        return changes

    @property
    def _holds_good_mail(self) -> bool:
        return self._folder.role in (FolderRole.INBOX, FolderRole.ARCHIVE)

    def _search(self, criteria: str, *, deleted_too: bool = False) -> list[int]:
        """Mail that arrives from now on is left to the next pass, where the cursor will put it."""
        found = self._session.search(criteria if deleted_too else f"UNDELETED {criteria}")
        return [uid for uid in found if uid < self._now.next_uid]

    def _touched_since(self, then: Cursor) -> list[int]:
        if then.modseq and then.modseq <= self._now.modseq:
            return self._search(f"MODSEQ {then.modseq + 1}", deleted_too=True)
        unread = self._store.uids(self._folder_id, unread_only=True)
        read_since = unread.intersection(self._search("OR SEEN ANSWERED")) if unread else set()
        return sorted(read_since.union(self._search(_any_keyword(-1))))

    def _note_flags(self, uids: Sequence[int], changes: FolderChanges) -> None:
        known = self._store.by_uid(self._folder_id, uids)
        for some in batches(list(known)):
            for uid, items in self._session.fetch(some, ["FLAGS"]).items():
                before, flags = known[uid], _flags(items)
                if "\\deleted" in flags:
                    changes.departed.append(_departed(before))
                    continue
                message = replace(before, is_read=_is_read(flags), keywords=keyword_bits(flags))
                if message != before:
                    message.noted_at = time.time()
                    changes.all_found.append(FoundMessage(message, self._folder.role, is_new=False))
        changes.all_found += self._describe([uid for uid in uids if uid not in known], is_new=False)

    def _describe(self, uids: Sequence[int], *, is_new: bool) -> Iterator[FoundMessage]:
        role, now = self._folder.role, time.time()
        for some in batches(uids, _HEADERS_A_FETCH):
            for uid, items in self._session.fetch(some, _DESCRIPTION).items():
                head, flags = items.get(b"BODY[HEADER]<0>"), _flags(items)
                if not head or "\\deleted" in flags:
                    continue
                size, date = items.get(b"RFC822.SIZE", 0), items.get(b"INTERNALDATE")
                message = KnownMessage(
                    # Unlike the identity, this tells a moved message from one that was sent again.
                    fingerprint=digest(b"%d %b" % (size, head[: header_length(head)])),
                    folder=self._folder_id,
                    uid=uid,
                    size=size,
                    delivered_at=min(date.timestamp(), now) if date else now,
                    flagged=stamped_verdict(head) is Verdict.SPAM,
                    in_junk=role is FolderRole.JUNK,
                    is_read=_is_read(flags),
                    keywords=keyword_bits(flags),
                    noted_at=now,
                )
                yield FoundMessage(message, role, is_new)


def _any_keyword(bits: int) -> str:
    tests = [f"KEYWORD {keyword}" for keyword in KEYWORDS if keyword_bits([keyword]) & bits]
    return "OR " * (len(tests) - 1) + " ".join(tests)


def _flags(items: dict[bytes, Any]) -> set[str]:
    # The library turns a keyword of digits into a number.
    flags = items.get(b"FLAGS", ())
    return {flag.decode("latin-1").lower() for flag in flags if isinstance(flag, bytes)}


def _is_read(flags: set[str]) -> bool:
    return "\\seen" in flags or "\\answered" in flags


def _departed(message: KnownMessage) -> KnownMessage:
    return replace(message, uid=GONE, noted_at=time.time())
