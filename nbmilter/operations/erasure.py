"""Removing a person from everything that is stored, for good."""

from contextlib import suppress

from msgspec import Struct

from nbmilter.config.settings import Settings
from nbmilter.learning.trainer import Trainer
from nbmilter.mail.addresses import mailbox_of, mentioned_addresses, split_address
from nbmilter.mail.extract import unpack
from nbmilter.memories.correspondence import refresh_correspondence
from nbmilter.memories.sender_rules import refresh_snapshot
from nbmilter.operations.actor import Actor
from nbmilter.people.names import folded
from nbmilter.records import SenderRule
from nbmilter.store import audit, imap_state
from nbmilter.store.correspondence import CorrespondenceStore
from nbmilter.store.deletions import DeletionStore
from nbmilter.store.fates import FateStore
from nbmilter.store.held import HeldFilter, HeldStore
from nbmilter.store.history import HistoryStore
from nbmilter.store.ledger.edit import Lesson
from nbmilter.store.logins import LoginTrafficStore
from nbmilter.store.mailed_reports import MailedReportStore
from nbmilter.store.outbox import CopyState, OutboxStore
from nbmilter.store.sender_rules import SenderRuleStore
from nbmilter.store.sql.database import Database
from nbmilter.store.web.submissions import SubmissionStore


class Erased(Struct):
    """How much of each kind an erasure removed."""

    lessons: int
    held: int
    history: int
    sender_rules: int
    correspondence: int  # Records of who wrote to whom.


class _RollBackError(Exception):
    """Ends a transaction that only served to count."""


def preview_erasure(
    settings: Settings, database: Database, trainer: Trainer, person: str, *, by_address: bool
) -> Erased:
    """Count what `erase` would remove, and change nothing."""
    mailbox = mailbox_of(person)
    logins = _logins_of(database, person, settings.own_domains or frozenset())
    about_them = _lessons_about(trainer, mailbox) if by_address else set()
    with suppress(_RollBackError), database.transaction():
        correspondence = CorrespondenceStore(database).erase(person, settings.own_domains)
        raise _RollBackError
    return Erased(
        len(about_them.union(trainer.queries.voted_on_by(person))),
        len(_held_copies(database, mailbox)) + len(_outbox_copies(database, mailbox)),
        len(_history_ids(database, mailbox, logins)),
        len(_rules_naming(SenderRuleStore(database), mailbox)),
        correspondence,
    )


def erase(
    actor: Actor,
    settings: Settings,
    database: Database,
    trainer: Trainer,
    person: str,
    *,
    by_address: bool,
) -> Erased:
    """Erase a user's votes and mail; `by_address` also takes others' lessons on that mail."""
    mailbox = mailbox_of(person)
    logins = _logins_of(database, person, settings.own_domains or frozenset())
    # First, and not while one is being taught: it would bring a vote back.
    with database.exclusive("reports", wait=True):
        for login in logins:
            MailedReportStore(database).erase(login)
            LoginTrafficStore(database).erase(login)
    DeletionStore(database).erase(mailbox)  # So would a deletion that is still to be taught.
    rules = SenderRuleStore(database)
    theirs = _rules_naming(rules, mailbox)
    for rule in theirs:
        rules.remove(rule.sender, rule.scope)
    refresh_snapshot(rules, settings.state_dir)
    erased = Erased(
        _erase_lessons(trainer, person, mailbox if by_address else None),
        _erase_copies(HeldStore(database), _held_copies(database, mailbox))
        + _erase_copies(OutboxStore(database), _outbox_copies(database, mailbox)),
        _erase_history(database, mailbox, logins),
        len(theirs),
        CorrespondenceStore(database).erase(person, settings.own_domains),
    )
    refresh_correspondence(settings, database)
    imap_state.erase_user(database, person)
    audit.erase_person(database, person)
    SubmissionStore(database).clear()  # Their notices can name the person.
    database.scrub()
    actor.record("erase")
    return erased


def _names(mailbox: str, *addresses: str) -> bool:
    return any("@" in address and mailbox_of(address) == mailbox for address in addresses)


def _rules_naming(rules: SenderRuleStore, mailbox: str) -> list[SenderRule]:
    return [rule for rule in rules.all() if _names(mailbox, rule.sender, rule.scope)]


def _logins_of(database: Database, person: str, own_domains: frozenset[str]) -> set[str]:
    """A stranger's address may have the same local part as one of our logins."""
    mailbox = mailbox_of(person)
    local, domain = split_address(mailbox)
    is_ours = domain in own_domains or any(
        _names(mailbox, entry.sender) for entry in HistoryStore(database).find(login=local)
    )
    return {folded(person), mailbox, local if is_ours else ""} - {""}


def _lessons_about(trainer: Trainer, mailbox: str) -> set[int]:
    found = set()
    with trainer.ledger.snapshot():
        for lesson, kept in trainer.queries.everything():
            if kept:
                extract = unpack(kept.packed)
                people = mentioned_addresses(f"{extract.sender},{extract.recipients}")
                if _names(mailbox, *people):
                    found.add(lesson.id)
    return found


def _erase_lessons(trainer: Trainer, user: str, mailbox: str | None) -> int:
    about_them = _lessons_about(trainer, mailbox) if mailbox else set()

    def remove_votes(lesson: Lesson) -> None:
        lesson.votes = {
            voter: vote
            for voter, vote in lesson.votes.items()
            if lesson.id not in about_them and folded(voter) != folded(user)
        }

    lessons = sorted(about_them.union(trainer.queries.voted_on_by(user)))
    with trainer.batch() as batch:
        trainer.amend(lessons, remove_votes, batch)
    # Lessons without votes are left by an earlier erasure that was interrupted.
    if trainer.queries.has_unvoted():
        # A refit makes every host rebuild its index, so the erased text is not needed again.
        trainer.refit()
    return len(lessons)


def _erase_copies(store: HeldStore | OutboxStore, recipients_by_id: dict[str, list[str]]) -> int:
    for id, recipients in recipients_by_id.items():
        store.remove(id, recipients)
    return len(recipients_by_id)


def _held_copies(database: Database, mailbox: str) -> dict[str, list[str]]:
    found = {}
    for held in HeldStore(database).find(HeldFilter(words=mailbox.replace("@", " @"))):
        wrote_it = _names(mailbox, held.sender, *mentioned_addresses(held.author))
        if copies := [to for to in held.recipients if wrote_it or _names(mailbox, to)]:
            found[held.id] = copies
    return found


def _outbox_copies(database: Database, mailbox: str) -> dict[str, list[str]]:
    """Mail that the person wrote is still owed to its recipients, until it has been refused."""
    found = {}
    for entry in OutboxStore(database).find():
        wrote_it = _names(mailbox, entry.sender, *mentioned_addresses(entry.author))
        if copies := [
            it.recipient
            for it in entry.copies
            if _names(mailbox, it.recipient) or (wrote_it and it.state is CopyState.REFUSED)
        ]:
            found[entry.id] = copies
    return found


def _history_ids(database: Database, mailbox: str, logins: set[str]) -> list[str]:
    store = HistoryStore(database)
    ids = [
        entry.id
        for entry in store.find(mailbox.replace("@", " @"))
        if _names(
            mailbox,
            entry.sender,
            *entry.recipients.splitlines(),
            *mentioned_addresses(entry.author),
        )
    ]
    return sorted({*ids, *(entry.id for it in logins for entry in store.find(login=it))})


def _erase_history(database: Database, mailbox: str, logins: set[str]) -> int:
    ids = _history_ids(database, mailbox, logins)
    HistoryStore(database).remove(ids)
    FateStore(database).erase(mailbox)
    return len(ids)
