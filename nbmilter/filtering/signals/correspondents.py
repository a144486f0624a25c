"""Answers to our users' mail, and mail from those whom a person has written to."""

import re

from nbmilter.config.settings import Settings
from nbmilter.filtering.signals.signal import (
    Adjustment,
    AdjustmentFor,
    Effect,
    Inspection,
    Recipient,
)
from nbmilter.filtering.signals.trust import is_near_the_line, is_sole_author
from nbmilter.mail.addresses import split_address
from nbmilter.mail.domains import are_aligned
from nbmilter.mail.extract import Extract
from nbmilter.mail.outgoing import ListPost, canonical, message_ids
from nbmilter.memories.correspondence import CorrespondenceMemory, KnownFacts
from nbmilter.memories.senders import author_of
from nbmilter.people.names import names_of

CORRESPONDENT_CREDIT = 2.0
"""Less than a rescue earns, because spam is often forged in the names of a stolen address book."""

_WROTE = "this recipient has written to its sender"
# They yield, because a correspondent's stolen account sends spam that others have reported.
_REPLY = Adjustment("reply", Effect.CLEAR, yields=True, detail="it answers mail sent from here")
_CORRESPONDENT = Adjustment("correspondent", Effect.CLEAR, yields=True, detail=_WROTE)
_UNPROVEN = Adjustment(
    "correspondent",
    Effect.MOVE,
    -CORRESPONDENT_CREDIT,
    yields=True,
    detail=f"{_WROTE}, but From is not proven",
)
_MOST_IDS = 10
_LIST_ADDRESS = re.compile(r"<mailto:([^<>?\s]+)")


class Correspondents:
    """Both count for the person who wrote. For others, only a reply near the line does."""

    def __init__(self, settings: Settings) -> None:
        self._memory = CorrespondenceMemory(settings.state_dir)
        self._known: KnownFacts | None = None
        self._own_domains = settings.own_domains
        self._is_on = settings.correspondents.keep_days > 0

    def examine(self, inspection: Inspection) -> AdjustmentFor | None:
        known = self._known = self._memory.read() if self._is_on else None
        if known is None or inspection.envelope.login:
            return None
        author, digests = canonical(author_of(inspection.extract.sender)), known.digests
        cited = _cited_ids(_searchable(inspection.extract))
        answered = [id for id in cited if digests.sent_to(id, author) in known]
        if answered and not is_sole_author(author, inspection):
            return None
        # A private id is known only to those who were sent it, which is proof enough.
        is_private = any(digests.public(id) not in known for id in answered)
        needs_no_proof = is_private and digests.is_list(author) not in known

        def adjustment(to: Recipient) -> Adjustment | None:
            people = {*names_of(to.mailbox, self._own_domains), *to.scopes[1:2]}
            has_written = any(digests.wrote_to(canonical(it), author) in known for it in people)
            # Anyone can draw an answer from one person, and must not gain a pass to all others.
            counts = answered and (has_written or is_near_the_line(inspection, to))
            if counts and (needs_no_proof or inspection.author_is_proven()):
                return _REPLY
            if not has_written:
                return None
            if not is_sole_author(author, inspection):
                return None
            if inspection.author_is_proven():
                return _CORRESPONDENT
            # Colleagues and public lists are the senders that anyone can guess.
            own_domains = (split_address(to.mailbox)[1], *(self._own_domains or ()))
            is_own = any(are_aligned(author.rpartition("@")[2], it) for it in own_domains)
            return None if answered or is_own else _UNPROVEN

        return adjustment

    def news_of_lists(self, extract: Extract) -> ListPost | None:
        """Return what this message shows to be public, unless that is known already."""
        headers = _searchable(extract)
        if not self._is_on or not ("\nlist-" in headers or "\nmailing-list: " in headers):
            return None
        found = _LIST_ADDRESS.search(_value(headers, "list-post"))
        address = canonical(found[1]) if found else ""
        ids: tuple[str, ...] = ()
        if known := self._known:
            digests = known.digests
            address = "" if digests.is_list(address) in known else address
            shown = _cited_ids(headers).union(message_ids(_value(headers, "message-id")))
            ids = tuple(
                id for id in shown if digests.sent(id) in known and digests.public(id) not in known
            )
        return ListPost(address, ids) if address or ids else None


def _searchable(extract: Extract) -> str:
    return f"\n{extract.headers}\n".lower()


def _value(headers: str, name: str) -> str:
    start = headers.find(f"\n{name}: ")
    return "" if start < 0 else headers[start + len(name) + 3 : headers.find("\n", start + 1)]


def _cited_ids(headers: str) -> set[str]:
    cited = _value(headers, "references") + _value(headers, "in-reply-to")
    return set(message_ids(cited)[-_MOST_IDS:])
