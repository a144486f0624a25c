"""Addresses as rules and people see them. The envelope itself is always passed on as it came."""

import re

from nbmilter.records import EnvelopePath
from nbmilter.text import printable

_QUOTED_OR_COMMENT = re.compile(r'"(?>[^"\\]|\\.)*+"|\([^()]*+\)')
_ADDRESS = re.compile(r"(?<![^\s<>,;:])[^\s<>,;:@]++@[^\s<>,;:@]++")
_PLAIN_PATH = re.compile(rb"<(?!@)([^\s(<>,;]*+)>")
_PATH_TOKEN = re.compile(rb'"(?>[^"\\]|\\.)*+"?|\\.|\s*+[@.]\s*+|\s++|.', re.DOTALL)
_SOURCE_ROUTE = re.compile(rb"^@[^:]*:")


def envelope_path(wire: bytes, parameters: tuple[bytes, ...] = ()) -> EnvelopePath:
    return EnvelopePath(printable(bare_address(wire).decode(errors="replace")), wire, parameters)


def bare_address(path: bytes) -> bytes:
    """Read an SMTP path as Postfix does, which passes over a name, comments, spaces and a route."""
    if plain := _PLAIN_PATH.fullmatch(path):
        return plain[1]
    kept: list[bytes] = []
    open_comments = 0
    for token in _PATH_TOKEN.findall(path):
        if open_comments or token == b"(":
            open_comments += (token == b"(") - (token == b")")
        elif token == b">":
            break
        elif token == b"<":
            kept.clear()
        else:
            kept.append(token.strip() or token)
    address = b"".join(kept).strip(b" \t,")
    if address.endswith(b";"):  # A group of one.
        address = address.split(b":", 1)[-1].strip(b" \t;")
    return _SOURCE_ROUTE.sub(b"", address)


def header_addresses(value: str) -> list[str]:
    """Return the addresses in a From, To or Cc value, in lower case, without display names."""
    return _ADDRESS.findall(_QUOTED_OR_COMMENT.sub(" ", value).lower())


def mentioned_addresses(value: str) -> list[str]:
    """Return all that looks like an address. Once decoded, a name's stray quote could hide one."""
    return _ADDRESS.findall(re.sub(r'["()]', " ", value).lower()) + header_addresses(value)


def split_address(address: str) -> tuple[str, str]:
    """Return the local part and the domain, in lower case. `postmaster` has no domain."""
    local, at, domain = address.lower().rpartition("@")
    return (local.strip('"'), domain.rstrip(".")) if at else (domain, "")


def mailbox_of(address: str) -> str:
    """Fold case and drop a +extension."""
    local, domain = split_address(address)
    local = local.partition("+")[0] or local
    return f"{local}@{domain}" if domain else local


def with_ascii_domain(address: str) -> str:
    """Python's idna codec follows the old standard, which takes straße.de for strasse.de."""
    local, at, domain = address.rpartition("@")
    labels = [
        label if label.isascii() else "xn--" + label.encode("punycode").decode()
        for label in domain.split(".")
    ]
    return local + at + ".".join(labels)


def scopes_of(recipient: str, mailbox: str) -> tuple[str, ...]:
    """Name the scopes whose rules apply to an address that leads to `mailbox`, closest first."""
    domains = mailbox.partition("@")[2], split_address(recipient)[1]
    return recipient.lower(), mailbox_of(recipient), mailbox, *filter(None, domains), ""
