"""Whom a message is from, as a person's choice sees it: a sender, a newsletter or a poster."""

import re
from collections.abc import Collection
from enum import StrEnum
from typing import NamedTuple

from nbmilter.mail.addresses import mailbox_of, mentioned_addresses, split_address
from nbmilter.mail.authentication import is_authenticated, trusted_results
from nbmilter.mail.extract import Extract

_FIELD = re.compile(r"(?im)^(list-id|list-post|list-unsubscribe|precedence|dkim-signature): (.*)")
_LAST_ADDRESS = re.compile(r"([^\s<>,;:@\"()]++@[^\s<>,;:@\"()]++)[^@]*+\Z")
_LAST_COMMENT = re.compile(r"\([^()]*+\)\s*+\Z")
_BRACKETED = re.compile(r"<([^<>]*)>")
_SERIAL = re.compile(r"[a-f]*+\d[a-f\d]*+")
_LONGEST_SENDER = 400


class SenderKind(StrEnum):
    """What a choice is about."""

    SENDER = "sender"
    NEWSLETTER = "newsletter"
    POSTER = "poster"  # One author on a discussion list.


class Sender(NamedTuple):
    """`names` are what a choice on this message is filed under, the closest first."""

    kind: SenderKind
    address: str
    list_id: str
    names: tuple[str, ...]

    @property
    def covering_names(self) -> tuple[str, ...]:
        """A choice about an address also covers its newsletters and posts."""
        return self.names if self.kind is SenderKind.SENDER else (*self.names, self.address)


def author_of(sender: str) -> str:
    """Return the address in a decoded From value. A name or a comment may imitate one."""
    found = _LAST_ADDRESS.search(_LAST_COMMENT.sub("", sender[-_LONGEST_SENDER:]))
    return mailbox_of(found[1]) if found else ""


def sender_of(extract: Extract, address: str) -> Sender:
    fields = _fields(extract)
    named = fields.get("list-id", "")
    list_id = found[1] if (found := _BRACKETED.search(named)) else named
    if "mailto:" in fields.get("list-post", ""):
        # Lists rewrite the address for DMARC's sake, and then only the name tells posters apart.
        name = f"post {list_id} {extract.sender.lower()}"
        return Sender(SenderKind.POSTER, address, list_id, (name,))
    if list_id or "list-unsubscribe" in fields or fields.get("precedence") == "bulk":
        local, domain = split_address(address)
        by_address = f"bulk {_SERIAL.sub('', local)}@{domain}"
        names = (f"list {list_id} {domain}", by_address) if list_id else (by_address,)
        return Sender(SenderKind.NEWSLETTER, address, list_id, names)
    return Sender(SenderKind.SENDER, address, "", (address,))


def was_proven(extract: Extract, address: str, trusted_ids: Collection[str]) -> bool:
    results = "".join(f"Authentication-Results: {it}\r\n" for it in extract.authentication)
    return is_authenticated(split_address(address)[1], results.encode(), trusted_ids)


def is_signed(extract: Extract, address: str, trusted_ids: Collection[str]) -> bool:
    """Go by our own hosts' results, or else by whether the sender's domain claims a signature."""
    if trusted_results(extract.authentication, trusted_ids):
        return was_proven(extract, address, trusted_ids)
    signers = _fields(extract).get("dkim-signature", "").split()
    domain = f".{split_address(address)[1]}"
    return any(domain.endswith(f".{it}") or it.endswith(domain) for it in signers)


def is_sent_within_its_domain(extract: Extract, address: str) -> bool:
    domains = {split_address(it)[1] for it in mentioned_addresses(extract.recipients)}
    return split_address(address)[1] in domains


def _fields(extract: Extract) -> dict[str, str]:
    return {name.lower(): value.lower() for name, value in _FIELD.findall(extract.headers)}
