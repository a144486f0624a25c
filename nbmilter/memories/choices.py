"""Which corrections are a person's choice about a sender, and which may be about a forgery."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache
from typing import NamedTuple

from nbmilter.mail.addresses import mailbox_of
from nbmilter.mail.extract import Extract
from nbmilter.memories.corrections import domain_key, key_of
from nbmilter.memories.senders import (
    SenderKind,
    author_of,
    is_sent_within_its_domain,
    is_signed,
    sender_of,
    was_proven,
)
from nbmilter.people.names import people_of
from nbmilter.records import Label
from nbmilter.store.corrections import StandingVote

_JUNKED_BEFORE_A_KNOWN_SENDER_COUNTS = 2


class SenderFacts(NamedTuple):
    """What a choice needs to know of a corrected message. Names are keys, and 0 for none."""

    identity: int
    closest_name: int
    wider_name: int
    address: int
    domain: int
    is_bulk: bool
    is_signed: bool
    was_proven: bool
    is_internal: bool


def short_identity(identity: bytes) -> int:
    return int.from_bytes(identity[:8])


def facts_of(identity: bytes, extract: Extract, trusted_ids: Collection[str]) -> SenderFacts:
    address = author_of(extract.sender)
    sender = sender_of(extract, address)
    closest, wider, *_ = [*map(key_of, sender.names), 0] if address else [0, 0]
    return SenderFacts(
        short_identity(identity),
        closest,
        wider,
        key_of(address),
        domain_key(address),
        sender.kind is SenderKind.NEWSLETTER,
        is_signed(extract, address, trusted_ids),
        was_proven(extract, address, trusted_ids),
        is_sent_within_its_domain(extract, address),
    )


def choices_among(
    corrections: Collection[StandingVote],
    facts: Mapping[int, SenderFacts],
    own_domains: Collection[str] | None,
    senders_of_good_mail: Callable[[], Iterable[str]],
) -> list[StandingVote]:
    """Return the corrections that are choices, oldest first. `facts` are by lesson.

    Anyone can write a colleague's or a customer's address into From. So without proof, junked mail
    from our own domains is never a choice, and that of a known sender only the second time.
    It does end an earlier rescue, unless the rescued mail was signed and the junked mail is not.
    """
    ours = set(map(domain_key, own_domains or ()))
    known = cache(lambda: {key_of(author_of(sender)) for sender in senders_of_good_mail()})
    junked: Counter[tuple[str, int]] = Counter()
    people = people_of({vote.user for vote in corrections})
    rescues: dict[tuple[str, int], list[StandingVote]] = {}
    chosen: dict[StandingVote, None] = {}
    for vote in sorted(corrections, key=lambda it: (it.time, it.lesson)):
        about = facts[vote.lesson]
        if not about.closest_name:
            continue
        key = people[vote.user], about.closest_name
        if vote.label == Label.HAM:
            rescues.setdefault(key, []).append(vote)
        elif not (about.is_bulk or about.was_proven):
            junked[key] += 1
            is_colleague = (
                about.domain == domain_key(mailbox_of(vote.user))
                or about.domain in ours
                or (about.is_internal and "@" not in vote.user)
            )
            is_repeated = junked[key] >= _JUNKED_BEFORE_A_KNOWN_SENDER_COUNTS
            if is_colleague or (not is_repeated and about.address in known()):
                for rescue in rescues.get(key, ()):
                    if about.is_signed or not facts[rescue.lesson].is_signed:
                        chosen.pop(rescue, None)
                continue
        chosen[vote] = None
    return list(chosen)
