"""Settings of the look-ups that prove senders and name clients."""

import ipaddress
from typing import Annotated, ClassVar

from nbmilter.config.values import Address, Network, Seconds, Section, about


class DnsSettings(Section, frozen=True):
    """The `dns` section."""

    resolver: Annotated[
        Address | None, about("An IP address and a port, such as 127.0.0.1:53. null: the system's.")
    ] = None
    timeout_seconds: Annotated[
        Seconds, about("For all of a message's look-ups. After that it is tagged at worst.")
    ] = 4
    own_relays: Annotated[
        tuple[Network, ...],
        about("Hosts that pass others' mail on to us, such as a backup MX. SPF ignores them."),
    ] = ()
    is_awaited: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if self.resolver and self.resolver.host != "localhost":
            try:
                ipaddress.ip_address(self.resolver.host)
            except ValueError:
                raise ValueError(
                    f"resolver: expected an IP address and a port, got {str(self.resolver)!r}"
                ) from None


class AwaitedDnsSettings(DnsSettings, frozen=True):
    """The same under a command's `--verify`, where the filter itself waits for the answers."""

    is_awaited: ClassVar[bool] = True
