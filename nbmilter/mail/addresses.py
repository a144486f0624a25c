"""Addresses as rules and people see them. The envelope itself is always passed on as it came."""

import re

from nbmilter.records import EnvelopePath
from nbmilter.text import printable

_QUOTED_OR_COMMENT = re.compile(r'"(?>[^"\\]|\\.)*+"|\([^()]*+\)')
_ADDRESS = re.compile(r"(?<![^\s<>,;:])[^\s<>,;:@]++@[^\s<>,;:@]++")
_SOURCE_ROUTE = re.compile(r"^@[^:]*:")


def envelope_path(wire: bytes, parameters: tuple[bytes, ...] = ()) -> EnvelopePath:
    address = printable(wire.decode(errors="replace")).removeprefix("<").removesuffix(">")
    if address.startswith("@"):
        address = _SOURCE_ROUTE.sub("", address)
    return EnvelopePath(address, wire, parameters)


def header_addresses(value: str) -> list[str]:
    """Return the addresses in a From, To or Cc value, in lower case, without display names."""
    return _ADDRESS.findall(_QUOTED_OR_COMMENT.sub(" ", value).lower())


def split_address(address: str) -> tuple[str, str]:
    """Return the local part and the domain, in lower case. `postmaster` has no domain."""
    local, at, domain = address.lower().rpartition("@")
    return (local.strip('"'), domain.rstrip(".")) if at else (domain, "")


def mailbox_of(address: str) -> str:
    """Fold case and drop a +extension."""
    local, domain = split_address(address)
    local = local.partition("+")[0] or local
    return f"{local}@{domain}" if domain else local


def scopes_of(recipient: str) -> tuple[str, ...]:
    """Name the scopes whose rules can apply to a recipient, closest first; "" is the site."""
    return recipient.lower(), mailbox_of(recipient), split_address(recipient)[1], ""
