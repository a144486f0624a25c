"""Checks of our own ports, of the servers that we deliver to, and of the certificate."""

import asyncio
import errno
import ipaddress
import ssl
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from nbmilter.config.settings import Settings
from nbmilter.config.values import DAY, Address
from nbmilter.daemon.listeners import bind, key_of, wanted_addresses
from nbmilter.errors import DeliveryError
from nbmilter.files import daemon_is_running
from nbmilter.records import Finding
from nbmilter.smtp.client import SmtpClient
from nbmilter.smtp.connection import GREETING
from nbmilter.smtp.next_hop import NextHop
from nbmilter.smtp.peer import Peer
from nbmilter.smtp.relay import FAITHFUL_EXTENSIONS
from nbmilter.smtp.tls import server_context

_PATIENCE_SECONDS = 5
_RENEW_DAYS = 14
_GUIDE = "as in docs/postfix.md"
# Reserved for documentation, so no site counts it among its own networks.
_STRANGER = Peer(
    ipaddress.ip_address("192.0.2.1"),
    1025,
    ipaddress.ip_address("192.0.2.2"),
    25,
    was_looked_up=True,
)


def check_listeners(settings: Settings) -> Iterator[Finding]:
    is_running = daemon_is_running(settings.state_dir)
    for name, address in wanted_addresses(settings).items():
        topic, trouble = key_of(name), _trouble_binding(address)
        if trouble is None:
            fix = f"systemctl {'reload' if is_running else 'start'} nbmilter"
            yield Finding("warn", topic, f"{address} is free, and the daemon is not on it", fix)
        elif is_running and trouble.errno in (errno.EADDRINUSE, errno.EACCES):
            yield Finding("ok", topic, f"{address} is in use, and the daemon is running")
        else:
            cause = (trouble.strerror or "").partition(" (while")[0]
            fix = f"Change {topic}, or see what has it with `ss -lnp`."
            yield Finding("fail", topic, f"cannot listen on {address}: {cause}", fix)
    smtp = settings.smtp
    is_exposed = smtp.listen and not smtp.listen.is_local and not smtp.faces_internet
    if is_exposed and any(it.range.prefixlen == 0 for it in smtp.trusted_networks):
        fix = "Narrow smtp.trusted_networks, or set smtp.pass_client to proxy."
        yield Finding("fail", "smtp.listen", "anyone can relay through the next hop", fix)
    milter = settings.milter.listen
    if milter and not milter.is_local:
        fix = "Listen on loopback, or let a firewall admit only your Postfix hosts."
        yield Finding("warn", "milter.listen", "the milter protocol has no login", fix)


def _trouble_binding(address: Address) -> OSError | None:
    try:
        bind(address, 0o600).close()
    except OSError as error:
        return error
    if address.path:
        Path(address.path).unlink()
    return None


def check_next_hop(settings: Settings) -> Iterator[Finding]:
    if settings.smtp.listen:
        yield from _check_server("next hop", settings, settings.smtp.faces_internet)


def check_release_route(settings: Settings) -> Iterator[Finding]:
    route = settings.release_route
    if route is None:
        fix = f"Set quarantine.release_via to the return listener, {_GUIDE}."
        if not settings.policy.observe:
            text = "there is none, so where recipients' verdicts differ, all get the mildest"
            yield Finding("warn", "release route", text, fix)
        if settings.digest.is_used:
            yield Finding("fail", "release route", "digests cannot be sent", fix)
    elif settings.quarantine.release_via:
        as_next_hop = replace(settings, smtp=replace(settings.smtp, listen=None, next_hop=route))
        yield from _check_server("release route", as_next_hop, for_stranger=False)
    else:
        yield Finding("ok", "release route", "the next hop")


def _check_server(topic: str, settings: Settings, for_stranger: bool) -> Iterator[Finding]:
    address = settings.smtp.next_hop
    try:
        client = asyncio.run(_greet(settings, _STRANGER if for_stranger else None))
    except DeliveryError as error:
        kind = f"pass_client: {settings.smtp.pass_client}" if for_stranger else "filtered mail"
        fix = f"Give Postfix a listener on {address} for {kind}, {_GUIDE}, and reload it."
        yield Finding("fail", topic, str(error), fix)
        return
    if client.greeting.endswith(GREETING):
        fix = f"Point it at Postfix's return listener, {_GUIDE}."
        yield Finding("fail", topic, f"{address} is nbmilter itself, so mail would loop", fix)
    elif missing := [
        name.decode() for name in FAITHFUL_EXTENSIONS if name not in client.extensions
    ]:
        text = f"{address} does not offer {', '.join(missing)}, so neither can we"
        fix = "Check smtputf8_enable and smtpd_discard_ehlo_keywords for that listener."
        yield Finding("warn", topic, text, fix)
    else:
        yield Finding("ok", topic, f"{address} offers {b' '.join(client.extensions).decode()}")
    if topic == "next hop" and not for_stranger and b"XFORWARD" not in client.extensions:
        fix = "Add `-o smtpd_authorized_xforward_hosts=127.0.0.0/8` to that listener."
        yield Finding("warn", topic, "without XFORWARD, its log cannot name the real client", fix)


async def _greet(settings: Settings, peer: Peer | None) -> SmtpClient:
    impatient = replace(settings.smtp, next_hop_seconds=_PATIENCE_SECONDS)
    next_hop = NextHop(replace(settings, smtp=impatient))
    client = await next_hop.connect(peer, settings.own_name.encode())
    client.quit()
    return client


def check_certificate(settings: Settings) -> Iterator[Finding]:
    topic, smtp = "certificate", settings.smtp
    context = server_context(smtp)
    if context is None:
        if smtp.listen and smtp.faces_internet:
            fix = "Set smtp.tls_certificate and smtp.tls_key."
            yield Finding("warn", topic, "there is none, so all mail arrives unencrypted", fix)
        return
    fix = "Renew it, then run `systemctl reload nbmilter`."
    try:
        days = (_expiry(context, str(smtp.tls_certificate)) - time.time()) / DAY
    except ssl.SSLCertVerificationError as error:
        yield Finding("fail", topic, f"{smtp.tls_certificate}: {error.verify_message}", fix)
        return
    text = f"{smtp.tls_certificate} is valid for {days:.0f} more days"
    yield Finding("warn", topic, text, fix) if days < _RENEW_DAYS else Finding("ok", topic, text)


def _expiry(server: ssl.SSLContext, certificate: str) -> float:
    """The standard library shows a certificate's dates only after a handshake, so make one."""
    trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    trusting.check_hostname = False
    trusting.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    trusting.load_verify_locations(certificate)
    to_client, to_server = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = trusting.wrap_bio(to_client, to_server)
    for side in (client, server.wrap_bio(to_server, to_client, server_side=True)) * 3:
        with suppress(ssl.SSLWantReadError):
            side.do_handshake()
    return ssl.cert_time_to_seconds(str((client.getpeercert() or {})["notAfter"]))
