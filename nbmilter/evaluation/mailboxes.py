"""A simulated person's folders. What they teach is decided by the rules that polling uses."""

from itertools import count

from msgspec import Struct
from msgspec.structs import replace

from nbmilter.config.settings import Settings
from nbmilter.config.values import DAY
from nbmilter.evaluation.corpus import Sample
from nbmilter.evaluation.people import Handling
from nbmilter.evaluation.replay import ScoredSample
from nbmilter.learning.mailbox.due import due_among, due_opinion, mark_taught
from nbmilter.learning.mailbox.review import Review, forget_old_mail
from nbmilter.learning.mailbox.rules import (
    Circumstances,
    FolderRole,
    FoundMessage,
    follow,
    last_use,
)
from nbmilter.learning.mailbox.sighting import sight
from nbmilter.mail.stamp import Stamp, stamp_message
from nbmilter.mail.wire import header_length
from nbmilter.records import Label, Verdict
from nbmilter.store.imap_state import KnownMessage, MailboxStore, VoteReason, digest
from nbmilter.store.sql.database import Database

_FOLDERS = {FolderRole.INBOX: 1, FolderRole.JUNK: 2}
_MOVES = {Handling.JUNK: FolderRole.JUNK, Handling.RESCUE: FolderRole.INBOX}


class MailboxLesson(Struct, frozen=True):
    """What one person's mailbox says of one message."""

    sample: Sample
    user: str
    label: Label
    reason: VoteReason


class SimulatedMailbox:
    """An Inbox and a Junk folder that are polled once each evening."""

    def __init__(self, settings: Settings, database: Database, user: str) -> None:
        self._settings = settings
        self._user = user
        self._store = MailboxStore(database, digest(user.encode()), user)
        self._uids = count(1)
        self._noted: dict[int, KnownMessage] = {}
        self._samples: dict[int, Sample] = {}
        self._used_at = 0.0

    def receive(
        self, sample: Sample, raw: bytes, said: ScoredSample, handling: Handling, now: float
    ) -> None:
        uid, line = next(self._uids), self._settings.policy.tag_at
        stamp = Stamp(str(uid), said.verdict, said.score, line, 0.5, said.reason)
        head = b"".join(stamp_message(raw[: header_length(raw)], stamp.headers("evaluate")))
        role = FolderRole.JUNK if said.verdict is Verdict.SPAM else FolderRole.INBOX
        found = sight(
            head,
            {"\\seen"} if handling is Handling.READ else set(),
            role,
            folder=_FOLDERS[role],
            uid=uid,
            size=len(raw),
            delivered_at=now,
            now=now,
            is_new=True,
        )
        self._used_at = max(self._used_at, last_use([found], {}, 0))
        message = follow(None, found, Circumstances())
        if target := _MOVES.get(handling):
            moved = replace(message, folder=_FOLDERS[target], in_junk=target is FolderRole.JUNK)
            message = follow(
                message, FoundMessage(moved, target, True, found.marks), Circumstances()
            )
        self._noted[message.fingerprint] = message
        if message.label or message.settling or message.left_as:
            self._samples[message.fingerprint] = sample

    def save(self) -> None:
        self._store.save(list(self._noted.values()))
        self._noted = {}

    def poll(self, now: float) -> list[MailboxLesson]:
        """Return what is due among the saved mail. Polls must be a day apart."""
        settled_before = now - self._settings.imap.settle_days * DAY
        review = Review(self._store, {}, settled_before, self._used_at)
        review.cast(self._settings.ledger.daily_lessons_per_user, spent=0)
        waiting = {it.fingerprint: it for it in self._store.waiting()} | review.changed
        due = due_among(waiting.values(), now, settled_before, trust_reading=True)
        lessons = [
            MailboxLesson(self._samples.pop(it.fingerprint), self._user, *due_opinion(it))
            for it in due
        ]
        for message in due:
            mark_taught(message)
        for fingerprint, message in review.changed.items():
            if message.left_as is None:
                self._samples.pop(fingerprint, None)
        self._store.save(list((review.changed | {it.fingerprint: it for it in due}).values()))
        forget_old_mail(self._store, self._settings, now)
        return lessons
