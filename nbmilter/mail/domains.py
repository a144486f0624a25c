"""Which domains have one owner, by the public suffix list."""

from functools import lru_cache

from nbmilter.mail.addresses import with_ascii_domain
from nbmilter.mail.reading.links import public_suffixes


@lru_cache(maxsize=1024)
def are_aligned(one: str, other: str) -> bool:
    """Tell whether two domains are in relaxed alignment (RFC 7489, 3.1)."""
    one, other = (with_ascii_domain(it.lower().removesuffix(".")) for it in (one, other))
    if one == other:
        return "." in one
    if one.split(".")[-2:] != other.split(".")[-2:]:
        return False
    registered = public_suffixes().privatesuffix(one)
    return registered is not None and registered == public_suffixes().privatesuffix(other)
