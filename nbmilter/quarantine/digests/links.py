"""The signed, expiring token that opens one person's held mail."""

import hmac
import time
from functools import partial

from itsdangerous import Signer, base64_decode, base64_encode
from itsdangerous.signer import SigningAlgorithm

from nbmilter.errors import InputError

LINK_PATH = "/my"


class BadLinkError(InputError):
    """The token is not ours, has been edited or has expired."""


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
        raise BadLinkError("This link is not valid. Open it from your newest digest, whole.")
    reader, expires_at, _ = token.split(".")
    if time.time() >= int(expires_at):
        raise BadLinkError("This link has expired. Use the one in your newest digest.")
    return base64_decode(reader).decode()
