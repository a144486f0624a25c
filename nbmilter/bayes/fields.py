"""What a message's headers, structure and shape say about its sender, as text to tokenise."""

import re
from collections.abc import Collection, Sequence
from itertools import pairwise

import numpy as np

from nbmilter.mail.authentication import trusted_results
from nbmilter.mail.extract import Extract

MAX_VALUE_CHARS = 200
MAX_RECIPIENTS_CHARS = 100
MAX_RESULTS = 12
TEXT_SHAPE_CHARS = 400

_SHAPE = bytes.maketrans(
    b"123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ",
    b"0" * 9 + b"a" * 26 + b"A" * 26,
)
# UTF-8 never has this byte, so it can separate the header from the text in one array.
_DIVIDER = b"\xff"
_OUTLINE = _SHAPE[:128] + b"x" * 127 + _DIVIDER
_BYTE = np.dtype(np.uint8)
_HOST = re.compile(r"(?:@|//)[\w.-]+")
_BLOB = re.compile(r"(?<![A-Za-z0-9])(?=[A-Za-z]*+\d)[A-Za-z0-9]{12,}+")
_LINK_CODE = re.compile(r"(?<=[/?=:+])(?<!//)[\w%=+.~-]{40,}+")
_THREAD_FIELDS = ("references", "in-reply-to")


def steady_value(field: str, value: str) -> str:
    """Keep what stays the same from one of a sender's messages to the next.

    Serial numbers, times and tracking codes are dropped, or reduced to their shape, which tells
    one mail program from another.
    """
    if field == "message-id":
        serial, at, host = value.partition("@")
        value = _shape(serial[:60]) + at + host
    elif field == "content-type":
        kind, name, boundary = value.partition("oundary=")
        value = kind + name + _shape(boundary)
    elif field in _THREAD_FIELDS:
        value = "".join(_HOST.findall(value)[:1])
    elif field == "thread-index":
        value = ""
    elif field == "list-unsubscribe":
        value = _BLOB.sub("", _LINK_CODE.sub("", value))
    elif field in ("to", "cc"):
        value = value[:MAX_RECIPIENTS_CHARS]
    elif field != "subject":
        value = _BLOB.sub("", value)
    return value[:MAX_VALUE_CHARS]


def order_facts(fields: Sequence[str]) -> list[str]:
    """Each mail program writes its headers in an order of its own."""
    return [f"order:{first}>{second}" for first, second in pairwise(["", *fields])]


def link_facts(host: str) -> list[str]:
    labels = host.split(".")
    return ["link:" + ".".join(labels[-depth:]) for depth in (1, 2, 3)]


def facts_of(extract: Extract, trusted_ids: Collection[str]) -> list[str]:
    facts = ["part:" + part for part in extract.parts]
    facts += ["defect:" + defect for defect in extract.defects]
    for name in extract.filenames:
        _, *extensions = name.lower().split(".")
        facts += ["attachment:" + ".".join(extensions[-depth:]) for depth in (1, 2)]
    if extract.pretended_links:
        facts += ["link-text:another-site", *("link-text:" + it for it in extract.pretended_links)]
    if extract.hidden:
        # Newsletters hide a line of preview text; padding is longer.
        facts.append("hidden:long" if len(extract.hidden) > 300 else "hidden:short")
    if trusted_ids and extract.authentication:
        # Only the topmost: one further down with our name on it may be the sender's forgery.
        for results in trusted_results(extract.authentication, trusted_ids)[:1]:
            for result in results[:MAX_RESULTS]:
                outcome = f"auth:{result.method}={result.outcome}"
                facts += [outcome, f"{outcome} {result.domain}".rstrip()]
    return facts


def shapes_of(extract: Extract) -> list[bytes]:
    """Return the shapes of From, To and Subject, and of the text: "WIN $500!" reads "A $0!".

    Words change from one campaign to the next, but habits of capitals and punctuation do not.
    """
    header = (
        f"{extract.sender[:MAX_VALUE_CHARS]}\n{extract.recipients[:MAX_RECIPIENTS_CHARS]}\n"
        f"{extract.subject[:MAX_VALUE_CHARS]}\n"
    )
    # A byte is kept if it differs from the one before it, so a space goes before the first.
    both = b" %b%b%b" % (header.encode(), _DIVIDER, extract.text[:TEXT_SHAPE_CHARS].encode())
    kinds = np.frombuffer(both.translate(_OUTLINE), _BYTE)
    later = kinds[1:]
    return later.compress(later != kinds[:-1]).tobytes().split(_DIVIDER)


def _shape(text: str) -> str:
    return text.encode().translate(_SHAPE).decode()
