"""DKIM (RFC 6376), as proof that a domain wrote a whole message."""

import base64
import hashlib
import logging
import re
from collections import Counter
from functools import cache
from itertools import islice

import dkim
from dkim.canonicalization import compress_whitespace
from dkim.util import InvalidTagValueList, parse_tag_value

from nbmilter.mail.domains import are_aligned
from nbmilter.mail.wire import CRLF, SLICE_BYTES, header_length, search_in_slices, to_lf
from nbmilter.proof.resolver import DnsError, MessageLookups

MOST_SIGNATURES_VERIFIED = 3
_MOST_SIGNATURES_READ = 20
# The library's time grows with the square of each of these.
_MOST_HEADER_LINES = 2000
_LARGEST_HEADER_BYTES = 200_000
_LARGEST_SIGNATURE_BYTES = 4000
_MOST_SIGNED_FIELDS = 200
_PADDING = re.compile(rb"\s{64}")
_LARGEST_KEY_BYTES = 1000  # An RSA key of 4,096 bits takes about 750.
# RFC 8301 withdraws SHA-1 and keys below 1,024 bits.
_ALGORITHMS = (b"rsa-sha256", b"ed25519-sha256")
_FEWEST_KEY_BITS = 1024
# A signature covers the lowest of two such fields, and a reader is shown the highest.
_SINGLE_FIELDS = (b"from", b"subject", b"content-type")
_NOT_WHITESPACE = re.compile(rb"[^ \t\r\n]")

# The library logs what senders wrote.
_SILENT = logging.Logger("dkim", logging.CRITICAL)


def is_signed_by(domain: str, message: bytes, lookups: MessageLookups) -> bool:
    """Raise DnsError if no signature holds, and the key of one could not be fetched."""
    end = header_length(message)
    if end > _LARGEST_HEADER_BYTES or message.count(b"\n", 0, end) > _MOST_HEADER_LINES:
        return False
    try:
        verifier = dkim.DKIM(message[:end], _SILENT, minkey=_FEWEST_KEY_BITS)
    except (dkim.DKIMException, IndexError):
        return False
    names = Counter(name.lower() for name, _ in verifier.headers)
    if any(names[name] > 1 for name in _SINGLE_FIELDS):
        return False
    values = (value for name, value in verifier.headers if name.lower() == b"dkim-signature")
    read = enumerate(islice(values, _MOST_SIGNATURES_READ))
    candidates = (number for number, value in read if _could_prove(domain, value))
    body_start = message.find(b"\n", end) + 1 or len(message)
    hash_of = cache(lambda is_relaxed: body_hash(message, body_start, is_relaxed))

    def key(name: bytes, timeout: float) -> bytes | None:
        records = map(b"".join, lookups.records(name.decode(), "TXT"))
        return next((it for it in records if b"p=" in it and len(it) <= _LARGEST_KEY_BYTES), None)

    failure = None
    for number in islice(candidates, MOST_SIGNATURES_VERIFIED):
        try:
            tags, signed, fields = verifier.verify_headerprep(number)
            # Without `bh` the library leaves the body to us. All of it is hashed whatever `l`
            # says, because anyone can add text after the part that a signature covers.
            claimed = base64.b64decode(tags.pop(b"bh"))
            is_whole = claimed == hash_of(tags.get(b"c", b"").endswith(b"/relaxed"))
            if is_whole and verifier.verify_sig(tags, signed, fields[number], key):
                return True
        except DnsError as error:
            failure = error
        except Exception:  # Malformed keys and signatures raise errors of many kinds.
            continue
    if failure:
        raise failure
    return False


def _could_prove(domain: str, signature: bytes) -> bool:
    if len(signature) > _LARGEST_SIGNATURE_BYTES or _PADDING.search(signature):
        return False
    try:
        tags = parse_tag_value(signature)
    except InvalidTagValueList:
        return False
    signed = [name.strip() for name in tags.get(b"h", b"").lower().split(b":")]
    return (
        tags.get(b"a") in _ALGORITHMS
        and b"from" in signed
        and len(signed) <= _MOST_SIGNED_FIELDS
        and are_aligned(domain, tags.get(b"d", b"").decode(errors="replace"))
    )


def body_hash(message: bytes, start: int, is_relaxed: bool) -> bytes:
    """Hash a canonical body (RFC 6376, 3.4) in slices, so that other mail goes on meanwhile.

    The library holds the interpreter for a whole body, and for minutes on a long run of spaces.
    """
    end = max(len(message.rstrip(b" \t\r\n" if is_relaxed else CRLF)), start)
    digest, ending = hashlib.sha256(), b"" if is_relaxed and start == end else CRLF
    while start < end:
        found = search_in_slices(_NOT_WHITESPACE, message, start + SLICE_BYTES, end)
        stop = found.start() if found else end
        piece = to_lf(message[start:stop])
        if is_relaxed:
            piece = compress_whitespace(piece).replace(b" \n", b"\n")
        digest.update(piece.replace(b"\n", CRLF))
        start = stop
    digest.update(ending)
    return digest.digest()
