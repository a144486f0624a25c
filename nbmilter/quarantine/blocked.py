"""The held mail that a person does not want to hear of, since they have blocked its sender."""

from collections.abc import Collection, Iterator
from itertools import chain

from nbmilter.config.settings import Settings
from nbmilter.mail.addresses import mailbox_of, split_address, unwrapped_senders, with_ascii_domain
from nbmilter.memories.sender_rules import configured_rules
from nbmilter.store.held import Held
from nbmilter.store.sender_rules import SenderRuleStore
from nbmilter.store.sql.database import Database


class BlockedMail:
    """Goes by today's entries, so removing one brings the mail that is still held back to view."""

    def __init__(self, settings: Settings, database: Database) -> None:
        self._allows: dict[tuple[str, str], bool] = {
            (rule.scope, with_ascii_domain(rule.sender)): rule.allow
            for rule in (*configured_rules(settings), *SenderRuleStore(database).all())
            if "@" in rule.scope
        }
        self._people = {scope for scope, _ in self._allows}

    def is_hidden_from(self, reader: str, held: Held) -> bool:
        """`held.recipients` are the reader's own addresses."""
        return all(
            self._blocks(self._people & {reader, to.lower(), mailbox_of(to)}, held)
            for to in held.recipients
        )

    def _blocks(self, scopes: Collection[str], held: Held) -> bool:
        senders = (held.author_address, held.sender) if scopes else ()
        for address in chain.from_iterable(map(unwrapped_senders, senders)):
            for name in _entries_matching(with_ascii_domain(address.lower())):
                if said := [self._allows[it, name] for it in scopes if (it, name) in self._allows]:
                    return not any(said)
        return False


def _entries_matching(address: str) -> Iterator[str]:
    """Yield them closest first."""
    yield from (address, mailbox_of(address))
    domain = split_address(address)[1]
    while domain:
        yield domain
        domain = domain.partition(".")[2]
