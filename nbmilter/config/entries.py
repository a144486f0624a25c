"""Reading the senders and recipients that an operator names. Each refusal gives its reason."""

import ipaddress
import re
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from publicsuffixlist import PublicSuffixList

_LABEL = r"[a-z0-9_\x80-\U0010ffff-]+"
_ADDRESS_OR_DOMAIN = re.compile(rf"(?:[^\s@<>*,;:\"()]*@)?{_LABEL}(?:\.{_LABEL})*")
_AFTER_A_NAME = re.compile(r'(?:"[^"]*"|[^<>"])*<([^<>]*)>')
_URL = re.compile(r"(?:[a-z]+://)?(?:www\.)?([^\s/:?#@]*)[/:?#]?[^@]*")
# Reserved by RFC 2606, 6762 and 8375, or usual on private networks.
_PRIVATE_ENDINGS = [
    "example",
    "test",
    "invalid",
    "localhost",
    "localdomain",
    "local",
    "internal",
    "lan",
    "home",
    "corp",
]


def address_or_domain(text: str) -> str:
    """Return the form in which entries are kept: lower case, with no name and no leading `@`."""
    named = _AFTER_A_NAME.fullmatch(text.strip())
    entry = (named[1] if named else text).strip().lower().removeprefix("mailto:").removesuffix(".")
    if _is_network(entry):
        raise ValueError(
            f"{text!r} is an IP address or network, and an entry names an address or a domain; "
            "give a client points with policy.rules"
        )
    if not (_ADDRESS_OR_DOMAIN.fullmatch(entry) and entry.isprintable()):
        raise ValueError(_fault_of(text, entry))
    return entry.removeprefix("@")


def sender_entry(text: str, own_domains: Collection[str] = (), *, allow: bool = False) -> str:
    """Read the sender of an allow or block entry."""
    entry = address_or_domain(text)
    if "@" in entry or entry in own_domains:
        return entry
    # A host such as github.io gives subdomains to anyone. It may be blocked, but not trusted.
    if suffix_list(with_hosters=allow).is_public(entry):
        raise ValueError(
            f"{text!r} is an ending that anyone can have a domain under; "
            f"name one domain, such as example.{entry}"
        )
    return _known_domain(text, entry)


def recipient_entry(text: str, own_domains: Collection[str] = ()) -> str:
    """Read the recipient, or the domain, for which an entry or a threshold holds."""
    entry = address_or_domain(text)
    return entry if "@" in entry or entry in own_domains else _known_domain(text, entry)


def _known_domain(text: str, entry: str) -> str:
    if not ("." in entry and suffix_list(with_hosters=False).publicsuffix(entry)):
        raise ValueError(
            f"{text!r} is neither an address nor a domain; write a person as {entry}@example.org, "
            "and list a private domain in local_domains"
        )
    return entry


def _is_network(entry: str) -> bool:
    try:
        ipaddress.ip_network(entry.replace("[", "").replace("]", ""), strict=False)
    except ValueError:
        return bool(re.fullmatch(r"[\d.]+(?:/\d+)?", entry))
    return True


def _fault_of(text: str, entry: str) -> str:
    if "*" in entry or entry.startswith("."):
        return (
            f"expected an address or a domain, without wildcards, got {text!r}; "
            "a domain covers all its addresses"
        )
    if "/" in entry and (url := _URL.fullmatch(entry)) and "." in url[1]:
        return f"{text!r} is a link, and entries match senders; for mail from there write {url[1]}"
    if entry.count("@") > 1 or "," in entry:
        return f"expected one address or domain, got {text!r}; make an entry for each"
    return f"expected an address or a domain, got {text!r}"


@cache
def suffix_list(*, with_hosters: bool) -> "PublicSuffixList":
    # Imported late: most settings name no domain, and the list takes a while to read.
    from publicsuffixlist import PSLFILE, PublicSuffixList

    rules = Path(PSLFILE).read_text("utf-8").splitlines()
    start = next(at for at, line in enumerate(rules) if "BEGIN ICANN" in line) + 1
    rules[start:start] = _PRIVATE_ENDINGS
    return PublicSuffixList(rules, accept_unknown=False, only_icann=not with_hosters)
