"""Comparing an account with what is remembered of it. Nothing is stored before `save`."""

import time

from nbmilter.config.values import DAY
from nbmilter.imap.connection.session import ImapSession
from nbmilter.imap.failures import Cause, ImapError
from nbmilter.imap.polling.folder_scan import FolderScan
from nbmilter.learning.mailbox.rules import FolderRole, FoundMessage, follow, survey
from nbmilter.store.imap_state import AccountState, Cursor, KnownMessage, MailboxStore, VoteReason

_DISTRUST_UNFILED = 30 * DAY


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
        self._state = AccountState(time.time(), before.unfiled_at if before else 0)
        self._stored = store.cursors()
        self.folders = {folder.id: folder for folder in session.folders(session.listing())}
        self.cursors: dict[int, Cursor] = {
            id: now for id, folder in self.folders.items() if (now := session.status(folder))
        }
        if not self.cursors:
            # Saving now would use up the first sync before any mail could be read.
            raise ImapError(Cause.SESSION, "no folder can be read", "check the login's rights")
        self.noted: dict[int, KnownMessage] = {}
        """The messages that have changed, by fingerprint."""
        self._replaced = {id for id, then in self._stored.items() if self._is_replaced(id, then)}
        if self.is_first:
            wanted = [id for id in self.cursors if self.folders[id].role is not FolderRole.OWN]
            self._survey(wanted, VoteReason.FOUND)
        else:
            self._follow_changes()

    def save(self) -> None:
        for folder in self._replaced:
            # Otherwise renaming Junk would look like the rescue of everything in it.
            self._store.forget_folder(folder, keep_messages=not self._stored[folder].is_junk)
        self._store.save(list(self.noted.values()))
        self.noted = {}
        moved = {id: now for id, now in self.cursors.items() if now != self._stored.get(id)}
        self._store.save_progress(self._state, moved, self._replaced - moved.keys())

    def _is_replaced(self, folder: int, then: Cursor) -> bool:
        """Tell whether a folder has gone, or its UIDs are no longer valid (RFC 3501, 2.3.1.1)."""
        if now := self.cursors.get(folder):
            is_same = (now.uid_validity, now.is_junk) == (then.uid_validity, then.is_junk)
            return not is_same or now.next_uid < then.next_uid
        return folder not in self.folders

    def _open(self, folder: int) -> FolderScan:
        return FolderScan(self._session, self._store, self.folders[folder], self.cursors[folder])

    def _survey(self, folders: list[int], reason: VoteReason) -> None:
        mail = {
            found.message.fingerprint: found
            for folder in folders
            if self.cursors[folder].messages
            for found in self._open(folder).existing_mail(self._most)
        }
        survey(list(mail.values()), self._most, reason, trust_reading=self._trust_reading)
        self.noted |= {fingerprint: it.message for fingerprint, it in mail.items()}
        if any(_is_flagged_outside_junk(it) and not it.message.is_read for it in mail.values()):
            self._state.unfiled_at = time.time()

    def _follow_changes(self) -> None:
        all_found: list[FoundMessage] = []
        recreated_junk = []
        passed_through = 0
        for folder, now in self.cursors.items():
            then = None if folder in self._replaced else self._stored.get(folder)
            if now.is_junk and folder in self._replaced:
                recreated_junk.append(folder)
            # Without CONDSTORE, a change of flags does not show in the status.
            elif now != then or (now.messages and not now.modseq):
                changes = self._open(folder).changes_since(then)
                self.noted |= {message.fingerprint: message for message in changes.departed}
                all_found += changes.all_found
                passed_through += changes.passed_through
        known = self._remembered(all_found)
        rescued = self._rescued_unseen(all_found, known, passed_through)
        withdrawn = {
            fingerprint
            for fingerprint, departed in self.noted.items()
            if self.folders[departed.folder].role is FolderRole.LEARN_SPAM
        }
        for found in all_found:
            fingerprint = found.message.fingerprint
            before = self.noted.get(fingerprint) or known.get(fingerprint)
            self.noted[fingerprint] = follow(
                before,
                found,
                left_junk=fingerprint in rescued,
                left_reports=fingerprint in withdrawn,
            )
        # A recreated Junk mostly holds its old mail, so it gives agreements and no corrections.
        self._survey(recreated_junk, VoteReason.AGREED)

    def _remembered(self, all_found: list[FoundMessage]) -> dict[int, KnownMessage]:
        known = self._store.by_fingerprint([it.message.fingerprint for it in all_found])
        return {
            fingerprint: message
            for fingerprint, message in known.items()
            if not (message.in_junk and message.folder in self._replaced)
        }

    def _rescued_unseen(
        self, all_found: list[FoundMessage], known: dict[int, KnownMessage], passed_through: int
    ) -> set[int]:
        """Find flagged mail that was filed into Junk and taken out again between two passes.

        All it leaves in Junk is a used UID. Flagged mail that no such UID accounts for was
        delivered outside Junk, and in an account where that happens there is no telling.
        """
        unknown = {
            it.message.fingerprint
            for it in all_found
            if it.is_new and _is_flagged_outside_junk(it) and it.message.fingerprint not in known
        }
        if len(unknown) > passed_through:
            self._state.unfiled_at = time.time()
        return unknown if self._state.unfiled_at < time.time() - _DISTRUST_UNFILED else set()


def _is_flagged_outside_junk(found: FoundMessage) -> bool:
    kept = (FolderRole.INBOX, FolderRole.ARCHIVE, FolderRole.OWN)
    return found.message.flagged and found.role in kept
