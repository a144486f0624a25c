"""Addresses as rules and people see them. The envelope itself is always passed on as it came."""

import re
from contextlib import suppress

from nbmilter.records import EnvelopePath
from nbmilter.text import printable

_QUOTED_OR_COMMENT = re.compile(r'"(?>[^"\\]|\\.)*+"|\([^()]*+\)')
_ADDRESS = re.compile(r"(?<![^\s<>,;:])[^\s<>,;:@]++@[^\s<>,;:@]++")
_PLAIN_PATH = re.compile(rb"<(?!@)([^\s(<>,;]*+)>")
_PATH_TOKEN = re.compile(rb'"(?>[^"\\]|\\.)*+"?|\\.|\s*+[@.]\s*+|\s++|.', re.DOTALL)
_SOURCE_ROUTE = re.compile(rb"^@[^:]*:")

# BATV, with the tag first or last, and Microsoft's and Barracuda's forms of it.
_BATV = re.compile(r"prvs=(.+)[=/]\d{4}[0-9a-f]{6}|(?:(?:ms)?prvs1?=[^=]+=|btv1==[^=]+==)(.+)")
# SRS0=hash=time=domain=local. A second forwarder makes that SRS1=hash=first==hash=time=…
_SRS = re.compile(r"srs(?:0|1[=+-][^=]+=[^=]+=)[=+-][^=]+=[^=]+=([^=]+)=(.+)")
# Exchange Online: forwarder+SRS=hash=time=domain=local.
_EXCHANGE_SRS = re.compile(r"[^=]+\+srs=[^=]+=[^=]+=([^=]+)=(.+)")
_LONGEST_LOCAL_PART = 320
_MOST_REWRITINGS = 4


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


def with_unicode_domain(address: str) -> str:
    local, at, domain = address.rpartition("@")
    labels = domain.split(".")
    for position, label in enumerate(labels):
        if label.startswith("xn--"):
            with suppress(UnicodeError):
                labels[position] = label[4:].encode().decode("punycode")
    return local + at + ".".join(labels)


def unwrapped_senders(sender: str) -> list[str]:
    """List an address in lower case, and then each that BATV or SRS has rewritten into it."""
    found = [sender.lower()]
    for _ in range(_MOST_REWRITINGS):
        local, domain = split_address(found[-1])
        if "=" not in local or len(local) > _LONGEST_LOCAL_PART:
            break
        if srs := _SRS.fullmatch(local) or _EXCHANGE_SRS.fullmatch(local):
            found.append(f"{srs[2]}@{srs[1]}")
        elif batv := _BATV.fullmatch(local):
            found.append(f"{batv[1] or batv[2]}@{domain}")
        else:
            break
    return found


def scopes_of(recipient: str, mailbox: str) -> tuple[str, ...]:
    """Name the scopes whose rules apply to an address that leads to `mailbox`, closest first."""
    domains = mailbox.partition("@")[2], split_address(recipient)[1]
    scopes = recipient.lower(), mailbox_of(recipient), mailbox, *filter(None, domains), ""
    if all(it.isascii() and "xn--" not in it for it in domains):
        return scopes
    return tuple(spell(it) for it in scopes for spell in (with_ascii_domain, with_unicode_domain))
