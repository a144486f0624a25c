"""SPF (RFC 7208), as proof that a domain's own host sent a message."""

import ipaddress
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import spf

from nbmilter.config.values import Network
from nbmilter.mail.addresses import split_address, with_ascii_domain
from nbmilter.mail.domains import are_aligned
from nbmilter.proof.resolver import DnsError, MessageLookups
from nbmilter.records import Envelope

# Reserved addresses, which only a record that permits the whole internet covers.
_NOBODY = {4: "240.0.0.1", 6: "100::1"}


class _SpfQuery(spf.query):  # type: ignore[misc]
    """The library's evaluation and limits, with our resolver in place of the system's."""

    def __init__(self, client: str, sender: str, helo: str, lookups: MessageLookups) -> None:
        super().__init__(client, sender, helo)
        self._lookups = lookups

    def dns(self, name: str, qtype: str, cnames: Any = None, ignore_void: bool = False) -> Any:
        records = self._lookups.records(name, qtype)
        if not (records or ignore_void):
            self.void_lookups += 1
            if self.void_lookups > spf.MAX_VOID_LOOKUPS:
                raise spf.PermError("too many void look-ups")
        return records

    def get_explanation(self, spec: str) -> None:
        """Nobody is shown one, so it is not fetched."""

    def passes(self) -> bool:
        try:
            return bool(self.check()[0] == "pass")
        except DnsError:
            raise
        except Exception:  # Malformed records raise errors of many kinds.
            return False


def is_sent_by(
    domain: str, envelope: Envelope, own_relays: Iterable[Network], lookups: MessageLookups
) -> bool:
    """Raise DnsError if the domain's record could not be read to the end."""
    # RFC 7208, 2.4: a bounce is checked by the name that its client gave.
    sender = with_ascii_domain(envelope.sender.address or f"postmaster@{envelope.helo}")
    if sender.count("@") != 1 or not are_aligned(domain, split_address(sender)[1]):
        return False
    try:
        client = ipaddress.ip_address(envelope.client.lower().removeprefix("ipv6:"))
    except ValueError:
        return False
    client = getattr(client, "ipv4_mapped", None) or client
    if any(client in relay.range for relay in own_relays):
        return False
    if not _SpfQuery(str(client), sender, envelope.helo, lookups).passes():
        return False
    with suppress(DnsError):
        return not _SpfQuery(_NOBODY[client.version], sender, envelope.helo, lookups).passes()
    return True
