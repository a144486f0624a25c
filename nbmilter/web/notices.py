"""What an action has to say, carried in a signed cookie to the page that follows it."""

import hmac
from base64 import urlsafe_b64decode, urlsafe_b64encode
from typing import Literal, NamedTuple

from msgspec import msgpack

# Together these keep the cookie within the 4 kB that browsers take.
MOST_NOTICES = 5
_LONGEST_NOTICE_BYTES = 450


class Notice(NamedTuple):
    kind: Literal["done", "problem"]
    text: str


def seal(key: bytes, notices: list[Notice]) -> str:
    short = [
        (kind, text.encode()[:_LONGEST_NOTICE_BYTES].decode(errors="ignore"))
        for kind, text in notices[:MOST_NOTICES]
    ]
    payload = urlsafe_b64encode(msgpack.encode(short)).decode().rstrip("=")
    return f"{payload}.{_signature(key, payload)}"


def unseal(key: bytes, cookie: str) -> list[Notice]:
    payload, _, signature = cookie.partition(".")
    if not (cookie.isascii() and hmac.compare_digest(signature, _signature(key, payload))):
        return []
    return msgpack.decode(urlsafe_b64decode(payload + "=="), type=list[Notice])


def _signature(key: bytes, payload: str) -> str:
    return hmac.new(key, f"notice:{payload}".encode(), "sha256").hexdigest()
