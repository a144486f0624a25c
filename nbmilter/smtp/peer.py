"""Who is at the other end, and the ways to tell Postfix and the message's reader."""

import asyncio
import ipaddress
import re
import socket
import time
from concurrent.futures import Executor
from functools import partial
from typing import TYPE_CHECKING

from msgspec import Struct

from nbmilter.mail.stamp import Header
from nbmilter.mail.trace import address_literal, received_header
from nbmilter.smtp.arguments import to_xtext

if TYPE_CHECKING:
    from nbmilter.proof.resolver import Resolver

IpAddress = ipaddress.IPv4Address | ipaddress.IPv6Address

UNKNOWN = b"[UNAVAILABLE]"
_UNKNOWN_FOR_NOW = b"[TEMPUNAVAIL]"
_LOOKUP_SECONDS = 10
# Postfix refuses an XCLIENT command that holds any other name.
_HOST_NAME = re.compile(
    r"(?=.{1,255}\Z)(?![\d.]+\Z)\w(?:[\w-]{0,61}\w)?(?:\.\w(?:[\w-]{0,61}\w)?)*", re.ASCII
)


def ip_of(host: str) -> IpAddress:
    address = ipaddress.ip_address(host.partition("%")[0])
    return getattr(address, "ipv4_mapped", None) or address


class Peer(Struct):
    """A TCP client, when we face the internet."""

    address: IpAddress
    port: int
    own_address: IpAddress
    own_port: int
    name: bytes = UNKNOWN  # Confirmed by a forward look-up.
    reverse_name: bytes = UNKNOWN
    was_looked_up: bool = False

    def proxy_line(self) -> bytes:
        ends = f"{self.address} {self.own_address} {self.port} {self.own_port}"
        return f"PROXY TCP{self.address.version} {ends}".encode()

    def xclient_attributes(self) -> list[tuple[bytes, bytes]]:
        """NAME resets REVERSE_NAME, and ADDR ends the right to use XCLIENT: hence the order."""
        return [
            (b"NAME", to_xtext(self.name)),
            (b"REVERSE_NAME", to_xtext(self.reverse_name)),
            (b"PORT", b"%d" % self.port),
            (b"ADDR", address_literal(str(self.address)).upper()),
        ]

    def received(self, helo: bytes, host: str, protocol: str) -> Header:
        name = b"unknown" if self.name.startswith(b"[") else self.name
        return received_header(
            helo, str(self.address), host, time.time(), client_name=name, protocol=protocol
        )

    async def look_up(self, threads: Executor, resolver: "Resolver | None") -> None:
        """Postfix does no look-up after XCLIENT, so its checks on names rest on ours."""
        if self.was_looked_up:
            return
        find = partial(_names_by_resolver, resolver) if resolver else _names_of
        names = asyncio.get_running_loop().run_in_executor(threads, find, self.address)
        try:
            self.name, self.reverse_name = await asyncio.wait_for(names, _LOOKUP_SECONDS)
        except TimeoutError:
            self.name = self.reverse_name = _UNKNOWN_FOR_NOW
        self.was_looked_up = True


def _names_by_resolver(resolver: "Resolver", address: IpAddress) -> tuple[bytes, bytes]:
    from nbmilter.proof.resolver import DnsError

    deadline, reverse_name = time.monotonic() + _LOOKUP_SECONDS, _UNKNOWN_FOR_NOW
    try:
        name = next(iter(resolver.records(address.reverse_pointer, "PTR", deadline)), "")
        if not _HOST_NAME.fullmatch(name):
            return UNKNOWN, UNKNOWN
        reverse_name = name.encode()
        found = resolver.records(name, "A" if address.version == 4 else "AAAA", deadline)
    except DnsError:
        return _UNKNOWN_FOR_NOW, reverse_name
    return (reverse_name if address in map(ip_of, found) else UNKNOWN), reverse_name


def _names_of(address: IpAddress) -> tuple[bytes, bytes]:
    reverse_name = None
    try:
        name = socket.getnameinfo((str(address), 0), socket.NI_NAMEREQD)[0]
        if not _HOST_NAME.fullmatch(name):
            return UNKNOWN, UNKNOWN
        reverse_name = name.encode()
        found = {ip_of(str(info[4][0])) for info in socket.getaddrinfo(name, None)}
    except (OSError, UnicodeError) as error:
        is_temporary = isinstance(error, socket.gaierror) and error.errno == socket.EAI_AGAIN
        unknown = _UNKNOWN_FOR_NOW if is_temporary else UNKNOWN
        return unknown, reverse_name or unknown
    return (reverse_name if address in found else UNKNOWN), reverse_name
