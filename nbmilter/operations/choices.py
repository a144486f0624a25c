"""What people have chosen about senders, by junking and rescuing mail, and taking that back."""

from collections.abc import Sequence
from contextlib import ExitStack

from msgspec import Struct
from msgspec.structs import replace

from nbmilter.config.settings import Settings
from nbmilter.learning.trainer import Batch, Trainer
from nbmilter.mail.addresses import mailbox_of
from nbmilter.mail.extract import unpack
from nbmilter.memories.choices import choices_among, facts_of
from nbmilter.memories.senders import SenderKind, author_of, sender_of
from nbmilter.operations.actor import Actor
from nbmilter.people.names import folded, names_of
from nbmilter.records import Label, VoteRank
from nbmilter.store.corrections import CorrectionStore
from nbmilter.store.ledger.edit import Lesson
from nbmilter.store.ledger.state import Ledger
from nbmilter.store.sql.database import Database
from nbmilter.text import printable


class Choice(Struct):
    """A person's latest word on a sender, and every lesson in which they have had one."""

    user: str
    label: Label
    kind: SenderKind
    sender: str
    list_id: str
    time: float
    lessons: list[int]


def choices_of(settings: Settings, database: Database, person: str | None) -> list[Choice]:
    """List one person's choices, or everyone's, newest first."""
    store, trusted_ids = CorrectionStore(database), settings.classifier.trusted_authserv_ids
    facts, senders = {}, {}
    with database.snapshot():
        votes = store.corrections(_names(settings, person) if person else None)
        identities = {vote.lesson: vote.identity for vote in votes}
        extracts = map(unpack, Ledger(database).packed_extracts(list(identities)))
        for (lesson, identity), extract in zip(identities.items(), extracts, strict=True):
            facts[lesson] = facts_of(identity, extract, trusted_ids)
            senders[lesson] = sender_of(extract, author_of(extract.sender))
        chosen = list(choices_among(votes, facts, settings.own_domains, store.senders_of_good_mail))
    latest: dict[tuple[str, int], Choice] = {}
    for vote in chosen:
        sender = senders[vote.lesson]
        key = person or folded(vote.user), facts[vote.lesson].closest_name
        lessons = [*latest.pop(key).lessons, vote.lesson] if key in latest else [vote.lesson]
        names = printable(sender.address), printable(sender.list_id)
        latest[key] = Choice(key[0], Label(vote.label), sender.kind, *names, vote.time, lessons)
    return list(reversed(latest.values()))


def remove_choices(
    actor: Actor,
    settings: Settings,
    trainer: Trainer,
    person: str,
    choices: Sequence[Choice],
    *,
    refit: bool = True,
) -> None:
    """Undo the corrections behind a person's choices. Other people's votes stand.

    Without `refit`, the refit that this asks for is left to the daemon.
    """
    names = _names(settings, person)

    def undo(lesson: Lesson) -> None:
        for user, vote in lesson.votes.items():
            if folded(user) in names and vote.rank is VoteRank.CORRECTION:
                lesson.votes[user] = replace(vote, undone=True)

    with ExitStack() as stack:
        batch = stack.enter_context(trainer.batch()) if refit else Batch(trainer.ledger, stack)
        trainer.amend(sorted({id for choice in choices for id in choice.lessons}), undo, batch)
    for choice in choices:
        actor.record("remove-choice", choice.sender, f"for {person}")


def _names(settings: Settings, person: str) -> tuple[str, ...]:
    return names_of(mailbox_of(person), settings.own_domains)
