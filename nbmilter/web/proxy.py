"""Who is asking, when a reverse proxy stands in between."""

from ipaddress import IPv4Address, IPv6Address, ip_address

from aiohttp import web

from nbmilter.config.web import WebSettings


def client_of(request: web.Request, settings: WebSettings) -> str:
    """Walk back from our peer for as long as each hop is trusted; the rest can be forged."""
    client = _address(request.remote or "")
    hops = ",".join(request.headers.getall("X-Forwarded-For", ())).split(",")
    for hop in map(_address, reversed(hops)):
        if hop is None or not _is_trusted(client, settings):
            break
        client = hop
    return str(client or "local")


def is_https(request: web.Request, settings: WebSettings) -> bool:
    if settings.url and settings.url.startswith("https:"):
        return True
    claimed = request.headers.get("X-Forwarded-Proto", "").lower() == "https"
    return claimed and _is_trusted(_address(request.remote or ""), settings)


def _is_trusted(peer: IPv4Address | IPv6Address | None, settings: WebSettings) -> bool:
    # A peer with no address came through our Unix socket.
    return peer is None or any(peer in network.range for network in settings.trusted_proxies)


def _address(text: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(text.strip().partition("%")[0])
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address
