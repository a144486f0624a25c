"""One pass over one account: note what has changed, then teach what is due.

What is to be taught is stored before the cursors move, and cleared after the ledger has it.
A pass that is cut short therefore loses nothing, and a repeated vote changes nothing.
"""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext

from msgspec import Struct, field

from nbmilter.config.doors import DEFAULT_MAX_MESSAGE_BYTES
from nbmilter.config.settings import Settings
from nbmilter.config.values import DAY
from nbmilter.imap.connection.session import ImapSession
from nbmilter.imap.folders import Folder
from nbmilter.imap.polling.account_scan import AccountScan
from nbmilter.imap.polling.sent_mail import note_sent_mail
from nbmilter.learning.mailbox.claims import (
    REPORTS,
    Feedback,
    SkipCause,
    VoteCounts,
    agreements_spent,
    feedback_on,
    teach,
)
from nbmilter.learning.mailbox.due import due_among, due_opinion, mark_taught
from nbmilter.learning.mailbox.originals import Original, originals_of
from nbmilter.learning.mailbox.reports import is_forward
from nbmilter.learning.mailbox.review import Review, forget_old_mail, label_if_left
from nbmilter.learning.mailbox.rules import (
    AGREEMENTS,
    FIRST_SYNC,
    FolderRole,
    keep_newest,
)
from nbmilter.learning.trainer import LESSONS_A_TRANSACTION, Batch, Trainer
from nbmilter.learning.voting import Outcome
from nbmilter.metrics import IMAP_SKIPPED
from nbmilter.records import Label
from nbmilter.store.clock import trusted_now
from nbmilter.store.imap_state import GONE, KnownMessage, MailboxStore, VoteReason
from nbmilter.store.sql.database import Database
from nbmilter.text import printable

log = logging.getLogger(__name__)

_BYTES_A_FETCH = 4 << 20
_RETRY_CAPPED_SECONDS = 3600
_RETRY_UNREADABLE_SECONDS = DAY

Progress = Callable[[int, int], None]
"""Is told how many more messages are to be fetched, and how many more have been."""


def no_progress(more: int, done: int) -> None:
    """For passes that nobody watches."""


class PassResult(Struct):
    """What one pass over an account fetched and taught."""

    first_sync: bool
    fetched: int = 0
    tally: VoteCounts = field(default_factory=VoteCounts)


class AccountPass:
    """Reads one account once, and teaches what is due."""

    def __init__(
        self,
        settings: Settings,
        database: Database,
        trainer: Trainer,
        session: ImapSession,
        most: int,
        *,
        afresh: bool = False,
    ) -> None:
        """A first sync takes `most` messages of each label. `afresh` makes this one."""
        account = session.account
        self._settings = settings
        self._trainer = trainer
        self._session = session
        self._store = MailboxStore(database, account.id, account.user)
        self._database = database
        self._afresh = afresh
        self._is_role = account.is_among(settings.imap.role_users)
        self._trusts_reading = not (
            self._is_role or account.is_among(settings.imap.corrections_only)
        )
        self._scan = AccountScan(
            session, self._store, most, trust_reading=self._trusts_reading, afresh=afresh
        )
        self._result = PassResult(self._scan.is_first)
        self._agreements_capped = False
        if self._trusts_reading:
            self._review(most)

    def _review(self, most: int) -> None:
        scan = self._scan
        review = Review(
            self._store, scan.noted, self._settled_before(), scan.used_at, is_first=scan.is_first
        )
        if review.borne_out:
            spent = agreements_spent(self._trainer, self._session.account.user, time.time())
            for message in review.cast(self._settings.ledger.daily_lessons_per_user, spent):
                self._result.tally.add(label_if_left(message), Outcome.CAPPED)
        scan.noted |= review.changed
        if scan.is_first:
            keep_newest(scan.noted.values(), most)

    def _settled_before(self) -> float:
        return trusted_now(self._database) - self._settings.imap.settle_days * DAY

    def preview(self) -> PassResult:
        """Count the messages that `run` would fetch, and store nothing."""
        waiting = {it.fingerprint: it for it in self._store.waiting()} | self._scan.noted
        for message in self._due(list(waiting.values())):
            self._result.tally.add(due_opinion(message)[0], Outcome.LEARNED)
        return self._result

    def run(self, progress: Progress = no_progress, batch: Batch | None = None) -> PassResult:
        has_changed = bool(self._scan.noted)
        self._scan.save()
        due = self._due(self._store.waiting())
        progress(len(due), 0)
        # A first sync teaches spam first. The batch hides the model until it has the ham too.
        needs_batch = batch is None and any(it.reason in FIRST_SYNC for it in due)
        with self._trainer.batch(wait=False) if needs_batch else nullcontext(batch) as batch:
            opened = None
            for some in _fetchable(due):
                if (folder := some[0].folder) != opened:
                    cursor = self._scan.cursors[folder]
                    self._session.examine(self._scan.folders[folder], cursor.uid_validity)
                    opened = folder
                self._teach(some, batch)
                self._store.save(some)
                progress(0, len(some))
        if has_changed:
            forget_old_mail(self._store, self._settings, trusted_now(self._database))
        sent = self._scan.sent_folders
        note_sent_mail(self._settings, self._database, self._session, sent, afresh=self._afresh)
        return self._result

    def _due(self, waiting: list[KnownMessage]) -> list[KnownMessage]:
        fetchable = (
            message
            for message in waiting
            if message.folder in self._scan.cursors and message.size <= DEFAULT_MAX_MESSAGE_BYTES
        )
        return due_among(
            fetchable, time.time(), self._settled_before(), trust_reading=self._trusts_reading
        )

    def _teach(self, messages: Sequence[KnownMessage], batch: Batch | None) -> None:
        if self._agreements_capped and all(
            due_opinion(it)[1] is VoteReason.AGREED for it in messages
        ):
            for message in messages:
                self._result.tally.add(due_opinion(message)[0], Outcome.CAPPED)
                mark_taught(message)
            return
        folder = self._scan.folders[messages[0].folder]
        bodies = self._bodies(folder, messages)
        claims: list[tuple[KnownMessage, Feedback]] = []
        for message in messages:
            if body := bodies.pop(message.uid, None):
                self._result.fetched += 1
                if not (feedback := self._feedback(body, folder, *due_opinion(message))):
                    self._skip(folder, message, "no-original")
                    mark_taught(message)
                claims += [(message, it) for it in feedback]
            elif (folder, message.uid) not in self._session.unreadable:
                message.uid = GONE  # If it was moved, it will be met again.
        teach(self._trainer, [claim for _, claim in claims], "poll", batch)
        for message, claim in claims:
            self._result.tally.add(claim.label, claim.outcome)
            is_capped = claim.outcome is Outcome.CAPPED
            self._agreements_capped |= is_capped and claim.reason is VoteReason.AGREED
            if is_capped and claim.reverses and claim.reason not in AGREEMENTS:
                # Dropping this would leave a vote standing that the user has taken back.
                message.label, message.reason = claim.label, claim.reason
                message.not_before = time.time() + _RETRY_CAPPED_SECONDS
            elif claim.outcome is None and not claim.is_digest:
                message.label = message.reason = None
            else:
                mark_taught(message)

    def _bodies(self, folder: Folder, messages: Sequence[KnownMessage]) -> dict[int, bytes]:
        try:
            return self._session.bodies([message.uid for message in messages])
        finally:
            # Also when the pass fails, or many damaged messages would fail every later one.
            unreadable = [it for it in messages if (folder, it.uid) in self._session.unreadable]
            for message in unreadable:
                self._skip(folder, message, "unreadable")
                message.not_before = time.time() + _RETRY_UNREADABLE_SECONDS
            self._store.save(unreadable)

    def _feedback(
        self, message: bytes, folder: Folder, label: Label, reason: VoteReason
    ) -> list[Feedback]:
        user, domains = self._session.account.user, self._settings.local_domains or ()
        # A report that is withdrawn lies in Inbox too, but was not delivered there as one.
        name = "" if folder.role is FolderRole.INBOX else folder.name
        mail: list[Original] = [message]
        if reason in REPORTS and is_forward(message, user, name, domains):
            mail = originals_of(message, self._database)
        return [
            feedback_on(it, user, label, reason, from_role_mailbox=self._is_role) for it in mail
        ]

    def _skip(self, folder: Folder, message: KnownMessage, cause: SkipCause) -> None:
        self._result.tally.skipped += 1
        IMAP_SKIPPED.labels(cause).inc()
        where = f"UID {message.uid} in {printable(folder.name)}"
        log.info("imap: %s: skipped %s: %s", self._session.account, where, cause)


def _fetchable(messages: Sequence[KnownMessage]) -> Iterator[list[KnownMessage]]:
    """Cut a list into runs that lie in one folder and fit in memory."""
    run: list[KnownMessage] = []
    size = 0
    for message in messages:
        is_full = len(run) == LESSONS_A_TRANSACTION or size + message.size > _BYTES_A_FETCH
        if run and (is_full or message.folder != run[0].folder):
            yield run
            run, size = [], 0
        run.append(message)
        size += message.size
    if run:
        yield run
