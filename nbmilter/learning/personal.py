"""A person's correction by another route than their mailbox."""

from collections.abc import Sequence

from nbmilter.config.imap import ImapSettings
from nbmilter.errors import InputError
from nbmilter.learning.mailbox.claims import Feedback, feedback_on, teach
from nbmilter.learning.mailbox.originals import Original
from nbmilter.learning.mailbox.rules import FolderRole, opinion_of
from nbmilter.learning.trainer import Batch, Trainer
from nbmilter.learning.voting import Outcome
from nbmilter.people.names import is_listed
from nbmilter.records import Label, Verdict
from nbmilter.store.imap_state import VoteReason
from nbmilter.store.ledger.edit import LessonContent


def teach_as_moves(
    trainer: Trainer,
    settings: ImapSettings,
    user: str,
    moves: Sequence[tuple[LessonContent, Label]],
    batch: Batch | None = None,
) -> list[Outcome | None]:
    """Teach as if `user` had moved each spam into Junk and each ham out of it."""
    if is_listed(user, settings.ignore_users):
        raise InputError(f"{user} is in imap.ignore_users, and so teaches nothing")
    is_role = is_listed(user, settings.role_users)
    feedback = []
    for content, label in moves:
        opinion = opinion_of(
            FolderRole.JUNK if label is Label.SPAM else FolderRole.INBOX,
            flagged=content.verdict is Verdict.SPAM,
            entered=True,
            was_in_junk=label is Label.HAM,
            new_keywords=0,
        )
        assert opinion, "a move into or out of Junk always says something"
        feedback.append(Feedback(user, content, *opinion, from_role_mailbox=is_role))
    teach(trainer, feedback, "poll", batch)
    return [it.outcome for it in feedback]


def teach_as_reports(
    trainer: Trainer, settings: ImapSettings, user: str, mail: Sequence[Original], label: Label
) -> list[Outcome | None]:
    """Teach as if `user` had put it in a learn folder. Unlike a move, that is always meant."""
    is_role = is_listed(user, settings.role_users)
    feedback = [
        feedback_on(it, user, label, VoteReason.REPORTED, from_role_mailbox=is_role) for it in mail
    ]
    teach(trainer, feedback, "poll")
    return [it.outcome for it in feedback]
