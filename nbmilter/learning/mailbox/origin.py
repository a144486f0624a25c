"""Who sent a delivered message, from where and when, as far as its header shows."""

import re
from email.utils import mktime_tz, parsedate_tz
from ipaddress import ip_address

from nbmilter.mail.addresses import header_addresses, split_address
from nbmilter.mail.wire import raw_values

_LONGEST_VALUE = 2000
_MOST_HOPS = 20
# Mailers put a subscriber's or an issue's number after one of these.
_TAG = re.compile(r"(?<=.)[+#=].*")
_CLIENT_CLAUSE_END = re.compile(r"\sby\s")
_ADDRESS_LITERAL = re.compile(r"\[(?:IPv6:)?([0-9a-f.:]{3,45})\]", re.IGNORECASE)
# A mailer's hosts share a /16, or in IPv6 a /32.
_NETWORK_BYTES = {4: 2, 6: 4}


def untagged_author(head: bytes) -> str:
    """Return the From address without its tag, or "" unless there is exactly one."""
    authors = header_addresses(",".join(raw_values(head, "From"))[:_LONGEST_VALUE])
    if len(authors) != 1:
        return ""
    local, domain = split_address(authors[0])
    return f"{_TAG.sub('', local)}@{domain}"


def network_of(head: bytes) -> bytes:
    """Return the network that handed the message to this site. A forger cannot choose it.

    Our own hosts wrote the Received lines down to the first that names a public client.
    """
    for hop in raw_values(head, "Received")[:_MOST_HOPS]:
        # The client's HELO comes first, and may itself look like an address or like "by".
        helo_onwards = hop[:_LONGEST_VALUE].split(None, 1)[-1:]
        clause = _CLIENT_CLAUSE_END.split("".join(helo_onwards), 1)[0]
        for literal in _ADDRESS_LITERAL.findall(clause)[-1:]:
            try:
                client = ip_address(literal)
            except ValueError:
                continue
            if client.is_global:
                return client.packed[: _NETWORK_BYTES[client.version]]
    return b""


def date_of(head: bytes) -> float | None:
    try:
        parts = parsedate_tz("".join(raw_values(head, "Date")[:1])[:_LONGEST_VALUE])
        return max(mktime_tz(parts), 0) if parts else None
    except (ValueError, OverflowError):
        return None
