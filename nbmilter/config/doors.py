"""Settings of the two ways in for mail: the SMTP proxy and the milter."""

from pathlib import Path
from typing import Annotated, Literal

from nbmilter.config.values import Address, Count, Network, Seconds, Section, about

DEFAULT_MAX_MESSAGE_BYTES = 64 * 1024 * 1024


class SmtpSettings(Section, frozen=True):
    """The `smtp` section."""

    listen: Annotated[Address | None, about("Where mail comes in. null turns the proxy off.")] = (
        Address("127.0.0.1:10025")
    )
    next_hop: Annotated[Address, about("The Postfix smtpd that takes the filtered mail.")] = (
        Address("127.0.0.1:10026")
    )
    pass_client: Annotated[
        Literal["xforward", "proxy", "xclient"],
        about(
            "How the next hop learns who the client is: xforward behind Postfix; proxy or "
            "xclient when facing the internet."
        ),
    ] = "xforward"
    trusted_networks: Annotated[
        tuple[Network, ...],
        about("With xforward nobody else is served. Otherwise these escape the per-client limits."),
    ] = (Network("127.0.0.0/8"), Network("::1/128"))
    tls_certificate: Annotated[
        Path | None, about("A PEM certificate chain. Setting it offers STARTTLS.")
    ] = None
    tls_key: Annotated[
        Path | None, about("Its private key, unless that is in the certificate's file.")
    ] = None
    max_message_bytes: Annotated[
        Count | None, about("Larger mail gets 552. null: the next hop's SIZE, or else 64 MiB.")
    ] = None
    max_recipients: Annotated[Count, about("Further recipients of one message get 452.")] = 5000
    max_connections: Annotated[Count, about("Further connections to one worker get 421.")] = 2000
    max_connections_per_client: Annotated[
        Count, about("The same for one untrusted IPv4 address or IPv6 /64.")
    ] = 20
    max_errors: Annotated[
        Count, about("An untrusted client is cut off after this many refused commands.")
    ] = 20
    idle_seconds: Annotated[Seconds, about("A client that is silent for this long gets 421.")] = 300
    next_hop_seconds: Annotated[
        Seconds, about("Mail is deferred if the next hop is silent for this long.")
    ] = 90
    end_of_data_seconds: Annotated[
        Seconds, about("The same after a whole message, where giving up early would duplicate it.")
    ] = 600

    def __post_init__(self) -> None:
        if self.listen == self.next_hop:
            raise ValueError("next_hop is the same as listen, so mail would loop")
        if self.tls_key and not self.tls_certificate:
            raise ValueError("tls_key needs tls_certificate")
        if self.faces_internet and self.listen and self.listen.path:
            raise ValueError(f"pass_client: {self.pass_client} needs a TCP address in listen")

    @property
    def faces_internet(self) -> bool:
        return self.pass_client != "xforward"


class MilterSettings(Section, frozen=True):
    """The `milter` section."""

    listen: Annotated[
        Address | None, about("The address in Postfix's smtpd_milters, such as 127.0.0.1:10027.")
    ] = None
    score_authenticated: Annotated[
        bool, about("Also stamp mail from senders who logged in. It is never held.")
    ] = False
    max_message_bytes: Annotated[
        Count, about("Larger mail is scored on this much, and tagged instead of held.")
    ] = DEFAULT_MAX_MESSAGE_BYTES
    idle_seconds: Annotated[Seconds, about("A connection silent for this long is closed.")] = 7200
