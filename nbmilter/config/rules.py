"""`policy.rules` and `policy.protect`: what an operator knows that the model cannot learn."""

import re
from typing import Annotated, NamedTuple

from msgspec import Meta

from nbmilter.config.entries import address_or_domain
from nbmilter.config.values import Network, Section

Texts = str | tuple[str, ...]
"""One text, or a list of which any may match."""

_FIELD_NAME = re.compile(r"[!-9;-~]+")
_MEDIA_TYPE = re.compile(r"[\w.+*?-]+/[\w.+*?-]+")
_REGULAR_EXPRESSION = re.compile(r"\A\^|\$\Z|\\[.dswb]|\A/.*/[a-z]*\Z|\A\.\*|\(.*\|.*\)")
_NAME_AND_ADDRESSES = re.compile(r"([^<>@]*[^\W_][^<>@]*)((?:<[^<>]+>[\s,]*)+)")


def listed(texts: Texts) -> tuple[str, ...]:
    return (texts,) if isinstance(texts, str) else texts


class LocalRule(Section, frozen=True):
    """Points for mail that meets all the conditions that are given."""

    name: str = ""
    points: Annotated[float, Meta(ge=-1000, le=1000)] = 0
    header: str = ""
    contains: Texts = ()
    matches: Texts = ()
    attachment_name: Texts = ()
    attachment_type: Texts = ()
    client: Texts = ()

    def __post_init__(self) -> None:
        try:
            self._check()
        except ValueError as error:
            raise ValueError(f"rule {self.name!r}: {error}" if self.name else str(error)) from None

    def _check(self) -> None:
        if not (self.header or self.attachment_name or self.attachment_type or self.client):
            raise ValueError("expected header, attachment_name, attachment_type or client")
        if not self.points:
            raise ValueError("expected points: above 0 for spam, or below 0 for good mail")
        if (self.contains or self.matches) and not self.header:
            raise ValueError("contains and matches need a header to look in")
        if self.header and not _FIELD_NAME.fullmatch(self.header):
            raise ValueError(
                f"header: expected a name such as X-Mailer, got {self.header!r}; "
                "its text goes in contains or matches"
            )
        for key in ("contains", "matches", "attachment_name", "attachment_type", "client"):
            for text in listed(getattr(self, key)):
                if fault := _fault_in(key, text):
                    raise ValueError(f"{key}: {fault}")


def _fault_in(key: str, text: str) -> str | None:
    if not text.strip():
        return "it is empty"
    if key == "client":
        try:
            Network(text)
        except ValueError as error:
            return str(error)
    elif key != "contains" and _REGULAR_EXPRESSION.search(text):
        return f"{text!r} looks like a regular expression; the only wildcards are * and ?"
    elif key == "attachment_type" and not _MEDIA_TYPE.fullmatch(text):
        return f"expected a type such as application/zip or image/*, got {text!r}"
    elif key == "attachment_name" and re.fullmatch(r"\.?\w{1,5}", text):
        return f"the whole name must match; for an ending write '*.{text.lstrip('.')}'"
    return None


class ProtectedPerson(NamedTuple):
    """A name, and the addresses that may bear it."""

    name: str
    addresses: tuple[str, ...]


def protected_person(entry: str) -> ProtectedPerson:
    """Read `Name <address>`, with any number of further addresses."""
    found = _NAME_AND_ADDRESSES.fullmatch(entry.strip())
    addresses = re.findall(r"[^\s<>,]+", found[2]) if found else []
    if not (found and addresses and all("@" in address[1:] for address in addresses)):
        raise ValueError(f"expected 'Name <address>' or 'Name <address> <address>', got {entry!r}")
    return ProtectedPerson(found[1].strip(' "'), tuple(map(address_or_domain, addresses)))
