"""The signed, expiring token that opens one person's held mail."""

import hmac
import time
from functools import partial
from typing import NamedTuple

from itsdangerous import BadData, Signer, base64_decode, base64_encode
from itsdangerous.signer import SigningAlgorithm

from nbmilter.config.settings import Settings
from nbmilter.config.values import DAY
from nbmilter.config.web import PLAIN_ADDRESS
from nbmilter.errors import InputError
from nbmilter.store.digests import OPERATOR
from nbmilter.store.sql.database import Database
from nbmilter.store.web.accounts import OperatorStore
from nbmilter.store.web.secret import signing_key

LINK_PATH = "/my"


class BadLinkError(InputError):
    """The token is not ours, has been edited or has expired."""


class ExpiredLinkError(BadLinkError):
    """The token is ours, and too old."""


class Link(NamedTuple):
    """Where a reader finds their held mail. The operator's leads to a login, and never expires."""

    reader: str
    url: str
    messages_url: str
    expires_at: float | None

    def to_message(self, id: str) -> str:
        return f"{self.messages_url}/{id}"


class _HexHmac(SigningAlgorithm):
    """Signs in hexadecimal, because mail readers leave a final "-" or "_" out of a link."""

    def get_signature(self, key: bytes, value: bytes) -> bytes:
        # The signer encodes this in base64, which gives the 32 digits back.
        return base64_decode(hmac.new(key, b"link:" + value, "sha256").hexdigest()[:32])


_signer = partial(Signer, key_derivation="none", algorithm=_HexHmac())


def make_token(key: bytes, reader: str, expires_at: float) -> str:
    return _signer(key).sign(b"%b.%d" % (base64_encode(reader), expires_at)).decode()


def reader_of(key: bytes, token: str) -> str:
    if not (token.isascii() and _signer(key).validate(token)):
        raise BadLinkError("This link is not valid.")
    reader, expires_at, _ = token.split(".")
    if time.time() >= int(expires_at):
        raise ExpiredLinkError("This link has expired.")
    return base64_decode(reader).decode()


def claimed_reader(token: str) -> str:
    """Return the address in a token that may be forged, or "". It proves nothing."""
    try:
        address = base64_decode(token.partition(".")[0]).decode(errors="replace")
    except BadData:
        return ""
    return address if PLAIN_ADDRESS.fullmatch(address) else ""


def page_is_locked(database: Database) -> bool:
    return not OperatorStore(database).names()


def link_for(settings: Settings, database: Database, reader: str) -> Link | None:
    """Return None if there is no page that it would open."""
    base = settings.web.base_url
    if base is None or page_is_locked(database):
        return None
    if reader == OPERATOR:
        return Link(reader, f"{base}/quarantine?order=lowest", f"{base}/held", None)
    expires_at = time.time() + settings.digest.link_days * DAY
    url = f"{base}{LINK_PATH}/{make_token(signing_key(database), reader, expires_at)}"
    return Link(reader, url, url, expires_at)
