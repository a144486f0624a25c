"""Mail that borrows a protected person's name, one of our addresses, or the look of our domain."""

import re
from collections.abc import Collection, Sequence
from functools import lru_cache

from nbmilter.config.rules import ProtectedPerson
from nbmilter.filtering.signals.signal import Adjustment, AdjustmentFor, Effect, Inspection
from nbmilter.mail.addresses import (
    header_addresses,
    mailbox_of,
    mentioned_addresses,
    split_address,
    with_ascii_domain,
)
from nbmilter.mail.domains import are_aligned
from nbmilter.mail.reading.encodings import decode_words
from nbmilter.mail.wire import raw_values
from nbmilter.people.likeness import OwnDomains, ProtectedNames
from nbmilter.text import readable

_VIA = re.compile(r"(?i)\b(?:via|über|on behalf of)\b")
_LONGEST_VALUE = 2000
_MOST_FIELDS = 4
_MOST_ADDRESSES = 10
_SENDERS_REMEMBERED = 2000


class Impersonation:
    """Tags mail whose From would mislead a reader about who wrote it."""

    def __init__(
        self, people: Sequence[ProtectedPerson], own_domains: Collection[str] | None
    ) -> None:
        self._is_used = bool(people or own_domains)
        self._names = ProtectedNames(people)
        self._domains = OwnDomains(own_domains or ())
        self._addresses_of: dict[str, set[str]] = {}
        for person in people:
            theirs = self._names.addresses_for(person.name)
            self._addresses_of |= dict.fromkeys(map(_canonical, person.addresses), theirs)
        self._read = lru_cache(_SENDERS_REMEMBERED)(self._read_field)

    def examine(self, inspection: Inspection) -> AdjustmentFor | None:
        if self._is_used and not inspection.envelope.login and (how := self._misleads(inspection)):
            return lambda _: Adjustment("impersonation", Effect.TAG, detail=how)
        return None

    def _misleads(self, inspection: Inspection) -> str | None:
        """Say how it does, if it does."""
        raw, decoded = inspection.raw, inspection.extract.sender
        for value in _values(raw, "From") or [decoded]:
            # Only the reader knows the charset of a raw header that is not UTF-8.
            shown = decoded if "\ufffd" in value else decode_words(value)
            is_look_alike, borrowed = self._read(value, shown)
            if is_look_alike:
                return "From has a domain that looks like one of ours"
            if borrowed and not _is_relayed(raw, value, shown, borrowed):
                return f"From passes for {min(borrowed)}"
            if self._addresses_of and self._diverts_answers(inspection, value):
                return "it has a protected person's address, but sends answers elsewhere"
        return None

    def _diverts_answers(self, inspection: Inspection, author: str) -> bool:
        """Whoever forges the very address needs a Reply-To, or the answer goes to its owner."""
        theirs = {it for own in _mailboxes(author) for it in self._addresses_of.get(own, ())}
        if not theirs or raw_values(inspection.raw, "List-Id|List-Post|Mailing-List"):
            return False
        others = _mailboxes(*_values(inspection.raw, "Reply-To")) - theirs
        is_outside = not all(
            self._domains.covers(domain) or any(are_aligned(domain, _domain(it)) for it in theirs)
            for domain in map(_domain, others)
        )
        return is_outside and not inspection.author_is_proven()

    def _read_field(self, value: str, shown: str) -> tuple[bool, set[str]]:
        """Tell whether it has a look-alike domain, and whose addresses it passes for."""
        authors = header_addresses(value)[:_MOST_ADDRESSES]
        real = set(map(_canonical, authors))
        name = readable(shown)
        for address in authors:
            name = re.sub(rf"(?i)(?<![\w.+-]){re.escape(address)}(?![\w.-])", " ", name)
        # In `boss@example.org <other@example.net>`, the first is a name too.
        in_name = set(map(_canonical, mentioned_addresses(readable(shown))[:_MOST_ADDRESSES]))
        claimed = {it.strip("'[]") for it in in_name | real}
        if any(self._domains.is_imitated_by(_domain(it)) for it in claimed):
            return True, set()
        is_from_us = bool(real) and all(self._domains.covers(_domain(it)) for it in real)
        borrowed = self._names.addresses_for(name) if self._addresses_of else set()
        for address in claimed - real if len(real) == 1 else claimed:
            borrowed |= self._addresses_of.get(address, set())
            if not is_from_us and self._domains.covers(_domain(address)):
                borrowed.add(address)
        is_theirs = bool(real & borrowed) and (is_from_us or real <= borrowed)
        return False, set() if is_theirs else borrowed


def _is_relayed(raw: bytes, author: str, shown: str, theirs: set[str]) -> bool:
    """Tell whether a list or a service says that it passes on the person's own mail.

    For DMARC's sake, it puts its address in From. An answer must then go to it or to the person.
    """
    relay = _mailboxes(author)
    answers_to, posts_to = (_mailboxes(*_values(raw, it)) for it in ("Reply-To", "List-Post"))
    says_so = bool(_VIA.search(shown))
    if posts_to or raw_values(raw, "List-Id"):
        return (says_so or bool(relay & posts_to)) and answers_to <= theirs | relay | posts_to
    return says_so and bool(answers_to) and answers_to <= theirs


def _values(raw: bytes, name: str) -> list[str]:
    """Spaces are dropped before the cut, so that they cannot push a name out of sight."""
    values = raw_values(raw, name)[:_MOST_FIELDS]
    return [
        " ".join(it.split(None, _LONGEST_VALUE)[:_LONGEST_VALUE])[:_LONGEST_VALUE] for it in values
    ]


def _mailboxes(*values: str) -> set[str]:
    return {_canonical(address) for value in values for address in header_addresses(value)}


def _canonical(address: str) -> str:
    return with_ascii_domain(mailbox_of(address[-320:]))


def _domain(address: str) -> str:
    return split_address(address)[1]
