"""Comparing an account with what is remembered of it. Nothing is stored before `save`."""

import time
from collections import Counter
from collections.abc import Iterable

from msgspec.structs import replace

from nbmilter.config.values import DAY
from nbmilter.imap.connection.session import ImapSession
from nbmilter.imap.failures import Cause, ImapError
from nbmilter.imap.polling.folder_reader import FolderReader
from nbmilter.imap.polling.folder_scan import changes_since
from nbmilter.learning.mailbox.rules import (
    FOLDER_SAMPLE,
    KEPT_ROLES,
    Circumstances,
    FolderRole,
    FoundMessage,
    follow,
    keep_newest,
    last_use,
    mostly_passed,
    note_original,
    survey,
)
from nbmilter.store.imap_state import (
    GONE,
    AccountState,
    FolderCursor,
    KnownMessage,
    MailboxStore,
    VoteReason,
)

_DISTRUST_UNFILED = 30 * DAY

_Place = tuple[int, int]
"""A folder's id and a UID."""


class AccountScan:
    """Finds what has changed in an account since its last pass."""

    def __init__(
        self,
        session: ImapSession,
        store: MailboxStore,
        most: int,
        *,
        trust_reading: bool,
        afresh: bool,
    ) -> None:
        self._session = session
        self._store = store
        self._most = most
        self._trust_reading = trust_reading
        before = store.state()
        self.is_first = afresh or before is None
        self._state = replace(before, read_at=time.time()) if before else AccountState(time.time())
        self._last_pass = before.read_at if before else 0
        self._stored = store.cursors()
        listing = session.listing()
        self.sent_folders = session.sent_folders(listing)
        self.folders = {folder.id: folder for folder in session.folders(listing)}
        self.cursors: dict[int, FolderCursor] = {
            id: now for id, folder in self.folders.items() if (now := session.status(folder))
        }
        if not self.cursors:
            # Saving now would use up the first sync before any mail could be read.
            raise ImapError(Cause.SESSION, "no folder can be read", "check the login's rights")
        self.noted: dict[int, KnownMessage] = {}
        """The messages that have changed, by fingerprint."""
        self._replaced = {id for id, then in self._stored.items() if self._is_replaced(id, then)}
        if self.is_first:
            self._survey(list(self.cursors), VoteReason.FOUND)
        else:
            self._follow_changes()

    @property
    def used_at(self) -> float:
        return self._state.used_at

    def save(self) -> None:
        for folder in self._replaced:
            # Otherwise renaming Junk would look like the rescue of everything in it.
            self._store.forget_folder(folder, keep_messages=not self._stored[folder].is_junk)
        self._store.save(list(self.noted.values()))
        self.noted = {}
        moved = {id: now for id, now in self.cursors.items() if now != self._stored.get(id)}
        self._store.save_progress(self._state, moved, self._replaced - moved.keys())

    def _is_replaced(self, folder: int, then: FolderCursor) -> bool:
        """Tell whether a folder has gone, or its UIDs are no longer valid (RFC 3501, 2.3.1.1)."""
        if now := self.cursors.get(folder):
            is_same = (now.uid_validity, now.is_junk) == (then.uid_validity, then.is_junk)
            return not is_same or now.next_uid < then.next_uid
        return folder not in self.folders

    def _open(self, folder: int) -> FolderReader:
        return FolderReader(self._session, self.folders[folder], self.cursors[folder])

    def _survey(self, folders: list[int], reason: VoteReason) -> None:
        mail: dict[int, FoundMessage] = {}
        own = [id for id in folders if self.folders[id].role is FolderRole.OWN]
        # Own folders come first, because a copy elsewhere says more. They share one allowance.
        for id in filter(lambda id: self.cursors[id].messages, dict.fromkeys([*own, *folders])):
            reader = self._open(id)
            most = self._most // len(own) if id in own else self._most
            for found in reader.describe(reader.first_sync_uids(most), is_new=True):
                if found.message.in_junk and (other := mail.get(found.message.fingerprint)):
                    note_original(found.message, other.message, stays_behind=True)
                mail[found.message.fingerprint] = found
        survey(mail.values(), reason, trust_reading=self._trust_reading)
        keep_newest((it.message for it in mail.values()), self._most)
        self._note_use(last_use(mail.values(), {}, 0))
        self.noted |= {fingerprint: it.message for fingerprint, it in mail.items()}
        unread = (
            it for it in mail.values() if not (it.message.is_read or it.message.folder in own)
        )
        if any(map(_is_flagged_outside_junk, unread)):
            self._state.unfiled_at = time.time()

    def _note_use(self, used_at: float) -> None:
        self._state.used_at = max(self._state.used_at, used_at)

    def _follow_changes(self) -> None:
        all_found: list[FoundMessage] = []
        recreated_junk = []
        changed = set(self._replaced)
        passed_through: Counter[FolderRole] = Counter()
        for folder, now in self.cursors.items():
            then = None if folder in self._replaced else self._stored.get(folder)
            if now.is_junk and folder in self._replaced:
                recreated_junk.append(folder)
            # Without CONDSTORE, a change of flags does not show in the status.
            elif now != then or (now.messages and not now.modseq):
                changes = changes_since(then, self._open(folder), self._store)
                changed.add(folder)
                self.noted |= {message.fingerprint: message for message in changes.departed}
                all_found += changes.found
                passed_through[self.folders[folder].role] += changes.passed_through
        if changed:
            self._follow(all_found, changed, passed_through)
        # A recreated Junk mostly holds its old mail, so it gives agreements and no corrections.
        self._survey(recreated_junk, VoteReason.AGREED)

    def _follow(
        self, all_found: list[FoundMessage], changed: set[int], passed_through: Counter[FolderRole]
    ) -> None:
        departed = dict(self.noted)
        originals_left = self._forget_departed_originals(changed)
        known = self._remembered(all_found) | self.noted
        self._note_use(last_use(all_found, known, self._last_pass))
        arrivals = [it for it in all_found if it.is_new]
        unknown = [it for it in arrivals if it.message.fingerprint not in known]
        rescued = self._rescued_unseen(unknown, passed_through[FolderRole.JUNK])
        unflagged_in_junk = sum(it.message.in_junk and not it.marks.spam_flag for it in unknown)
        unknown_in_own = sum(it.role is FolderRole.OWN for it in unknown)
        # Each message that entered or left Junk, as it was before.
        crossings = [
            before
            for it in arrivals
            if (before := known.get(it.message.fingerprint))
            and before.in_junk != it.message.in_junk
        ]
        present = self._present((it.folder, it.uid) for it in crossings)
        present |= {(it.message.folder, it.message.uid) for it in arrivals}
        from_junk = rescued | {it.fingerprint for it in crossings if it.in_junk}
        targets = {
            it.message.folder
            for it in arrivals
            if it.role is FolderRole.OWN and it.message.fingerprint in from_junk
        }
        good_folders = set(filter(self._holds_good_mail, targets))
        for found in all_found:
            fingerprint = found.message.fingerprint
            before = self.noted.get(fingerprint) or known.get(fingerprint)
            gone = departed.get(fingerprint)
            how = Circumstances(
                left_junk=fingerprint in rescued,
                left_inbox=unflagged_in_junk <= passed_through[FolderRole.INBOX],
                filed_unseen=found.is_new and unknown_in_own <= passed_through[FolderRole.INBOX],
                left_reports=bool(gone and self.folders[gone.folder].role is FolderRole.LEARN_SPAM),
                junk_copy_left=bool(gone and gone.in_junk),
                original_left=fingerprint in originals_left,
                stays_behind=bool(before and (before.folder, before.uid) in present),
                among_good_mail=found.message.folder in good_folders,
            )
            self.noted[fingerprint] = follow(before, found, how)

    def _forget_departed_originals(self, changed: set[int]) -> set[int]:
        """Return the fingerprints of the copies in Junk whose original has moved or gone."""
        copies = [it for it in self._store.copied_to_junk() if it.original_folder in changed]
        present = self._present((it.original_folder, it.original_uid) for it in copies)
        left = [it for it in copies if (it.original_folder, it.original_uid) not in present]
        for copy in left:
            self.noted.setdefault(copy.fingerprint, copy).original_uid = GONE
        return {copy.fingerprint for copy in left}

    def _present(self, places: Iterable[_Place]) -> set[_Place]:
        uids: dict[int, list[int]] = {}
        for folder, uid in places:
            if uid != GONE and folder in self.cursors and folder not in self._replaced:
                uids.setdefault(folder, []).append(uid)
        return {(id, uid) for id, some in uids.items() for uid in self._open(id).present(some)}

    def _holds_good_mail(self, folder: int) -> bool:
        reader = self._open(folder)
        mail = list(reader.describe(reader.uids()[-FOLDER_SAMPLE:], is_new=False))
        known = self._remembered(mail)
        # Spam that we passed still has our stamp, so only its past shows what it is.
        for found in mail:
            if before := known.get(found.message.fingerprint):
                found.message.in_junk = before.in_junk
        return mostly_passed(mail)

    def _remembered(self, all_found: list[FoundMessage]) -> dict[int, KnownMessage]:
        known = self._store.by_fingerprint([it.message.fingerprint for it in all_found])
        return {
            fingerprint: message
            for fingerprint, message in known.items()
            if not (message.in_junk and message.folder in self._replaced)
        }

    def _rescued_unseen(self, arrivals: list[FoundMessage], passed_through: int) -> set[int]:
        """Find flagged mail that was filed into Junk and taken out again between two passes.

        All it leaves in Junk is a used UID. Flagged mail that no such UID accounts for was
        delivered outside Junk, and in an account where that happens there is no telling.
        """
        unknown = {it.message.fingerprint for it in arrivals if _is_flagged_outside_junk(it)}
        if len(unknown) > passed_through:
            self._state.unfiled_at = time.time()
        return unknown if self._state.unfiled_at < time.time() - _DISTRUST_UNFILED else set()


def _is_flagged_outside_junk(found: FoundMessage) -> bool:
    # While we only observe, it is another filter's flag that files mail into Junk.
    is_flagged = found.marks.spam_flag if found.marks.observed else found.message.flagged
    return is_flagged and found.role in KEPT_ROLES
