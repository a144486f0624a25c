"""Answers to our users' mail, and mail from those whom a person has written to."""

import re
from collections.abc import Collection

from nbmilter.config.settings import Settings
from nbmilter.filtering.signals.signal import (
    Adjustment,
    AdjustmentFor,
    Effect,
    Inspection,
    Recipient,
)
from nbmilter.mail.addresses import split_address
from nbmilter.mail.domains import are_aligned
from nbmilter.mail.extract import Extract
from nbmilter.mail.outgoing import ListPost, canonical, message_ids
from nbmilter.mail.wire import raw_values
from nbmilter.memories.correspondence import CorrespondenceMemory, KnownFacts
from nbmilter.people.names import names_of

CORRESPONDENT_CREDIT = 2.0
"""Less than a rescue earns, because spam is often forged in the names of a stolen address book."""

# They yield, because a correspondent's stolen account sends spam that others have reported.
_REPLY = Adjustment("reply", Effect.CLEAR, yields=True)
_CORRESPONDENT = Adjustment("correspondent", Effect.CLEAR, yields=True)
_UNPROVEN = Adjustment("correspondent", Effect.MOVE, -CORRESPONDENT_CREDIT, yields=True)
_MOST_IDS = 10
_LONGEST_SEARCHED = 3000
_LIST_FIELD = re.compile(r"\n(?:List-(?:Id|Post)|Mailing-List):", re.IGNORECASE)
_LIST_POST = re.compile(r"\nList-Post: <mailto:([^<>?\s]+)", re.IGNORECASE)
_THREAD_FIELD = re.compile(r"\n(?:Message-ID|In-Reply-To|References): (.*)", re.IGNORECASE)
_REPLY_FIELD = re.compile(r"\n(?:In-Reply-To|References):", re.IGNORECASE)


class Correspondents:
    """A reply counts for everyone whom it reaches; a correspondent, for the person who wrote."""

    def __init__(self, settings: Settings) -> None:
        self._memory = CorrespondenceMemory(settings.state_dir)
        self._own_domains = settings.own_domains
        self._is_on = settings.correspondents.keep_days > 0

    def examine(self, inspection: Inspection) -> AdjustmentFor | None:
        known = self._memory.read() if self._is_on and not inspection.envelope.login else None
        if known is None or not (author := inspection.sole_author()):
            return None
        author, digests = canonical(author), known.digests
        answered = _answered_ids(inspection, author, known)
        # A private id is known only to those who were sent it, which is proof enough.
        is_private = any(digests.public(id) not in known for id in answered)
        if is_private and digests.is_list(author) not in known:
            return lambda _: _REPLY

        def adjustment(to: Recipient) -> Adjustment | None:
            if answered and inspection.author_is_proven():
                return _REPLY
            people = {*names_of(to.mailbox, self._own_domains), *to.scopes[1:2]}
            if not any(digests.wrote_to(canonical(it), author) in known for it in people):
                return None
            if inspection.author_is_proven():
                return _CORRESPONDENT
            # Colleagues and public lists are the senders that anyone can guess.
            own_domains = (split_address(to.mailbox)[1], *(self._own_domains or ()))
            return None if answered or _is_within(author, own_domains) else _UNPROVEN

        return adjustment

    def news_of_lists(self, extract: Extract) -> ListPost | None:
        """Return what this message shows to be public, unless that is known already."""
        headers = f"\n{extract.headers}"
        if not (self._is_on and _LIST_FIELD.search(headers)):
            return None
        address = canonical(found[1]) if (found := _LIST_POST.search(headers)) else ""
        ids: tuple[str, ...] = ()
        if known := self._memory.read():
            digests = known.digests
            address = "" if digests.is_list(address) in known else address
            ids = tuple(
                id
                for value in _THREAD_FIELD.findall(headers)
                for id in message_ids(value)[-_MOST_IDS:]
                if digests.sent(id) in known and digests.public(id) not in known
            )
        return ListPost(address, ids) if address or ids else None


def _answered_ids(inspection: Inspection, author: str, known: KnownFacts) -> list[str]:
    """List the messages that this one cites, and that our users sent to its author."""
    if not _REPLY_FIELD.search(f"\n{inspection.extract.headers}"):
        return []
    values = raw_values(inspection.raw, "References|In-Reply-To")[:2]
    cited = {id for it in values for id in message_ids(it[-_LONGEST_SEARCHED:])[-_MOST_IDS:]}
    return [id for id in cited if known.digests.sent_to(id, author) in known]


def _is_within(address: str, domains: Collection[str]) -> bool:
    return any(are_aligned(split_address(address)[1], domain) for domain in domains)
