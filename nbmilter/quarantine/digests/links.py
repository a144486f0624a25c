"""The signed, expiring token that opens one person's held mail."""

import hmac
import time
from base64 import urlsafe_b64decode, urlsafe_b64encode

from nbmilter.errors import InputError

LINK_PATH = "/my"


class BadLinkError(InputError):
    """The token is not ours, has been edited or has expired."""


def make_token(key: bytes, reader: str, expires_at: float) -> str:
    claim = f"{_encode(reader.encode())}.{int(expires_at)}"
    return f"{claim}.{_signature(key, claim)}"


def reader_of(key: bytes, token: str) -> str:
    claim, _, signature = token.rpartition(".")
    if not (token.isascii() and hmac.compare_digest(signature, _signature(key, claim))):
        raise BadLinkError("This link is not valid. Open it from your newest digest, whole.")
    reader, _, expires_at = claim.partition(".")
    if time.time() >= int(expires_at):
        raise BadLinkError("This link has expired. Use the one in your newest digest.")
    return urlsafe_b64decode(reader + "==").decode()


def _signature(key: bytes, claim: str) -> str:
    # Hexadecimal, because mail readers leave a final "-" or "_" out of a link.
    return hmac.new(key, f"link:{claim}".encode(), "sha256").hexdigest()[:32]


def _encode(data: bytes) -> str:
    return urlsafe_b64encode(data).decode().rstrip("=")
