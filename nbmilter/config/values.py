"""The kinds of value that settings have."""

import ipaddress
import re
from typing import Annotated

from msgspec import Meta, Struct

Count = Annotated[int, Meta(ge=1)]
# The upper bounds keep infinities out of timers and date arithmetic.
Seconds = Annotated[float, Meta(gt=0, le=86_400)]
Days = Annotated[float, Meta(gt=0, le=36_500)]
DAY = 86_400

_HOST_AND_PORT = re.compile(
    r"(?:\[([0-9A-Fa-f:.]+)\]|((?:[\w-]{1,63}\.)*[\w-]{1,63}\.?)):([0-9]{1,5})", re.ASCII
)
_LONGEST_SOCKET_PATH = 107


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    """A group of settings. A misspelt key is an error, never a silent default."""


def about(explanation: str) -> Meta:
    return Meta(description=explanation)


class Address:
    """A TCP endpoint, or a Unix socket if `path` is set."""

    __slots__ = ("host", "path", "port")

    def __init__(self, text: str) -> None:
        self.host, self.port, self.path = "", 0, ""
        if text.startswith("unix:/") and len(text.encode()) - len("unix:") <= _LONGEST_SOCKET_PATH:
            self.path = text.removeprefix("unix:")
        elif (found := _HOST_AND_PORT.fullmatch(text)) and 0 < int(found[3]) < 65_536:
            self.host, self.port = found[1] or found[2], int(found[3])
        else:
            raise ValueError(
                "expected host:port, [IPv6]:port or unix:/PATH "
                f"(at most {_LONGEST_SOCKET_PATH} bytes), got {text!r}"
            )

    @property
    def is_local(self) -> bool:
        if self.path or self.host == "localhost":
            return True
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return False

    def __str__(self) -> str:
        if self.path:
            return f"unix:{self.path}"
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Address) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))


class Network:
    """A range of IPv4 or IPv6 addresses."""

    __slots__ = ("range",)

    def __init__(self, text: str) -> None:
        try:
            # Postfix writes IPv6 networks in brackets, and people paste its `mynetworks`.
            self.range = ipaddress.ip_network(text.replace("[", "").replace("]", ""))
        except ValueError as error:
            raise ValueError(f"expected a network such as 192.0.2.0/24: {error}") from None

    def __str__(self) -> str:
        return str(self.range)
