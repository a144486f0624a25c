"""A person's own sender entries and their choices, as one list that they can add to and cut."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from nbmilter.config.settings import Settings
from nbmilter.learning.trainer import Trainer
from nbmilter.memories.sender_rules import configured_rules
from nbmilter.operations.actor import Actor
from nbmilter.operations.choices import Choice, choices_of, remove_choices
from nbmilter.operations.senders import remove_rule
from nbmilter.records import SenderRule
from nbmilter.store.sender_rules import SenderRuleStore
from nbmilter.store.sql.database import Database


class Preference(NamedTuple):
    """What one person wants done with one sender's mail."""

    person: str
    sender: str
    wish: str  # An entry's "allow" or "block", or a choice's "ham" or "spam".
    entry: SenderRule | None = None
    choice: Choice | None = None

    @property
    def is_removable(self) -> bool:
        """An entry in the settings is not."""
        return bool(self.entry or self.choice)

    @property
    def id(self) -> str:
        about = (self.choice.kind.value, self.choice.list_id) if self.choice else ()
        named = ascii((self.person, self.sender, self.wish, about))
        return hashlib.sha256(named.encode()).hexdigest()[:24]


def preferences_of(
    settings: Settings, database: Database, person: str | None, aliases: Sequence[str] = ()
) -> list[Preference]:
    """List one person's, or everyone's: entries by sender, then choices from the newest."""
    entries = [(rule, True) for rule in SenderRuleStore(database).all()]
    entries += [(rule, False) for rule in configured_rules(settings)]
    scopes = {person, *aliases}
    return [
        Preference(it.scope, it.sender, "allow" if it.allow else "block", it if is_stored else None)
        for it, is_stored in entries
        if "@" in it.scope and (person is None or it.scope in scopes)
    ] + [
        Preference(it.user, it.sender, it.label.value, choice=it)
        for it in choices_of(settings, database, person)
    ]


def remove_preferences(
    actor: Actor, settings: Settings, trainer: Trainer, preferences: Sequence[Preference]
) -> None:
    """It takes effect at once. The refit that removed choices ask for is left to the daemon."""
    rules, choices = SenderRuleStore(trainer.ledger.database), dict[str, list[Choice]]()
    for it in preferences:
        if it.entry:
            remove_rule(actor, rules, settings, it.entry.sender, it.entry.scope)
        elif it.choice:
            choices.setdefault(it.person, []).append(it.choice)
    for person, theirs in choices.items():
        remove_choices(actor, settings, trainer, person, theirs, refit=False)
