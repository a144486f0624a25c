"""The snapshot of corrections: remembered messages, and people's choices about senders.

People, senders and words appear in it only as digests.
"""

from hashlib import blake2b
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import DTypeLike

from nbmilter.memories.array_file import ArrayFile
from nbmilter.memories.near_copies import SUBJECT_WORDS, TEXT_WORDS
from nbmilter.records import Label

REPEAT_DAYS = 30
NO_LABEL = 0
LABEL_CODES: dict[str, int] = {Label.HAM: 1, Label.SPAM: 2}
SEVERAL = 0
"""In place of the one person who corrected a message."""

_FORMAT = 1
_ODD, _EVEN = np.uint32(1), ~np.uint32(1)

OUTLINE = np.dtype(
    [
        ("identity", "u8"),
        ("subject", f"S{SUBJECT_WORDS}"),
        ("text", f"S{TEXT_WORDS}"),
        ("is_reply", "?"),
        ("layout", "u4"),
        ("domain", "u4"),
        ("links", "u4"),
    ]
)
# What the operator said of a message, and what people have said since.
SITE_VOTES = np.dtype(
    [
        ("operator_label", "u1"),
        ("operator_time", "f8"),
        ("label", "u1"),
        ("time", "f8"),
        ("person", "u8"),
        ("is_contested", "?"),
    ]
)
OPINION = np.dtype([("message", "u4"), ("label", "u1"), ("time", "f8")])
CHOICE = np.dtype([("if_signed", "u1"), ("if_unsigned", "u1"), ("time", "f8")])
# Kept so that the next snapshot need not read the lesson again.
SENDER_FACTS = np.dtype(
    [
        ("identity", "u8"),
        ("closest_name", "u8"),
        ("wider_name", "u8"),
        ("address", "u8"),
        ("domain", "u4"),
        ("is_bulk", "?"),
        ("is_signed", "?"),
        ("was_proven", "?"),
        ("is_internal", "?"),
    ]
)
# Each array of keys is sorted, and the array after it has the row for each key.
_LAYOUT: dict[str, DTypeLike] = {
    "outlines": OUTLINE,
    "site_votes": SITE_VOTES,
    "band_keys": "u4",
    "band_messages": "u4",
    "exact_keys": "u4",
    "exact_messages": "u4",
    "opinion_keys": "u8",
    "opinions": OPINION,
    "choice_keys": "u8",
    "choices": CHOICE,
    "chosen_domains": "u4",
    "sender_facts": SENDER_FACTS,
}


def corrections_file(state_dir: Path, fingerprint: str) -> ArrayFile:
    return ArrayFile(state_dir / f"memory-{_FORMAT}-{fingerprint}", _LAYOUT)


def filed_under(keys: Any, label: int) -> Any:
    """A band's key ends in a label's bit, so that a search need not meet the other label's rows."""
    return keys | _ODD if label == LABEL_CODES[Label.SPAM] else keys & _EVEN


def key_of(name: str) -> int:
    return int.from_bytes(blake2b(name.encode(errors="replace"), digest_size=8).digest())


def domain_key(address: str) -> int:
    return crc32(address.rpartition("@")[2].encode(errors="replace"))


def choice_key(person: int, name: int) -> int:
    """Not symmetric, so that two people's choices about each other have different keys."""
    return (3 * person + name) % (1 << 64)
