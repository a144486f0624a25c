"""Telling whether one message is a near copy of another: keys to find it, and words to be sure.

The share of common text cannot tell a rewritten copy from another letter with the same footer.
Where they differ can: a copy differs in scattered words, and another letter in a whole passage.
"""

import re
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from nbmilter.bayes.table import SLOT_BITS, SLOTS, Tokens
from nbmilter.bayes.tokens import Group
from nbmilter.bayes.words import Vocabulary
from nbmilter.mail.extract import Extract

BANDS = 20
"""Texts that share 55% of their word pairs have a band in common 999 times in 1,000."""
SUBJECT_WORDS = 12
TEXT_WORDS = 128

_FEWEST_WORDS = 6
# With fewer, the layout is all that is left, and everyone with the same mail program has it.
_FEWEST_SHORT_WORDS = 2
MOST_SHORT_WORDS = 20
_LONGEST_SHORT_CHARS = 400
_SHORT_SHARE_IN_COMMON = 0.65
_LEAST_SHARE_IN_COMMON = 0.6
# The words around an edit count as changed with it, so a name or a phrase makes a run this long.
_LONGEST_EDIT = 8
_LONGEST_EDIT_SHARE = 0.12
_LONGEST_EDIT_IN_A_TEMPLATE = 4
_OPENING_WORDS = 8
_CHARS_READ = 4000
_ENOUGH_CHUNKS = 2 * TEXT_WORDS
# A word that a copy has gained or lost shifts where each text is cut off.
_SLACK_AT_THE_CUT = 24

_STARTS = (np.arange(2 * BANDS + 1) * SLOTS // (2 * BANDS) + (Group.PAIR << SLOT_BITS)).astype("u4")
_MIX = np.uint32(0x9E3779B1)
_NO_BANDS = np.empty((2, 0), np.uint32)
_SIGNATURE = re.compile(r"\n(?:--|_{20,})\n")
_QUOTED_LINE = re.compile(r"(?m)^>.*")
# What a campaign changes from copy to copy: links, addresses, numbers and codes.
_VARIABLE = re.compile(r"(?:https?)?://[!-~]*+|www\.[!-~]*+|@[\w.-]*+|[A-Za-z]*+\d[A-Za-z\d]*+")
_FIELD_NAME = re.compile(r"\n[^:]*+")
_REPLY = re.compile(r"(?im)^(?:in-reply-to|references): |^subject: (?:re|fwd?|aw|wg|sv|tr) ?:")


class Outline(NamedTuple):
    """A message's own words, a byte each, without those that vary or that it quotes."""

    subject: bytes
    text: bytes
    is_reply: bool
    layout: int

    @property
    def words(self) -> tuple[bytes, bytes]:
        return self.subject, self.text


def band_pairs(tokens: Tokens) -> NDArray[np.uint32]:
    """Return two rows of pair tokens: the lowest in each of equal parts of the table (MinHash)."""
    at = tokens.searchsorted(_STARTS)
    end = at.item(-1)
    return tokens[:end].take(at[:-1], mode="clip").reshape(2, -1) if end > at.item(0) else _NO_BANDS


def band_keys(pairs: NDArray[np.uint32]) -> NDArray[np.uint32]:
    keys: NDArray[np.uint32] = pairs[0] * _MIX + pairs[1]
    return keys


def exact_key(extract: Extract) -> int:
    """Name the very same content. Blank mail has none to lose, so its layout is enough."""
    has_content = extract.text or extract.subject or extract.links or extract.filenames
    if not has_content and all(part.startswith("text/") for part in extract.parts):
        return layout_key(extract)
    others = " ".join([extract.sender, extract.subject, *extract.links, *extract.filenames])
    return crc32(extract.text[:_CHARS_READ].encode(), crc32(others.encode()))


def links_key(extract: Extract) -> int:
    return crc32(" ".join(sorted(extract.links)).encode())


def layout_key(extract: Extract) -> int:
    """Name how a short message was put together: a picture or a link has few words to go by."""
    if len(extract.text) > _LONGEST_SHORT_CHARS:
        return 0
    layout = " ".join([*_FIELD_NAME.findall(f"\n{extract.headers}"), *extract.parts])
    return crc32(layout.encode())


def outline_of(extract: Extract, vocabulary: Vocabulary) -> Outline:
    def words(text: str, most: int) -> bytes:
        numbers = vocabulary.numbers(_VARIABLE.sub(" ", text), _ENOUGH_CHUNKS)
        return numbers[: 4 * most : 4].replace(b"\0", b"\1")  # NumPy would drop a final zero.

    text = _SIGNATURE.split(extract.text[:_CHARS_READ], 1)[0]
    own = words(_QUOTED_LINE.sub("", text), TEXT_WORDS)
    return Outline(
        words(extract.subject, SUBJECT_WORDS),
        own,
        bool(_REPLY.search(extract.headers)),
        layout_key(extract),
    )


def is_near_copy(one: Outline, other: Outline, *, may_be_a_template: bool) -> bool:
    """Two uses of a template can differ in very little, so then no more than a phrase may."""
    if one.is_reply != other.is_reply:
        return False
    return _reads_alike(one, other, may_be_a_template) or _looks_alike(one, other)


def _looks_alike(one: Outline, other: Outline) -> bool:
    """Short mail must be put together in the same way, from mostly the same words."""
    ours, theirs = set(one.subject + one.text), set(other.subject + other.text)
    most = max(len(ours), len(theirs))
    is_short = one.layout and _FEWEST_SHORT_WORDS <= most <= MOST_SHORT_WORDS
    is_alike = len(ours & theirs) >= _SHORT_SHARE_IN_COMMON * most
    return bool(is_short and is_alike and one.layout == other.layout)


def _reads_alike(one: Outline, other: Outline, may_be_a_template: bool) -> bool:
    shorter = min(len(one.text), len(other.text))
    if shorter < _FEWEST_WORDS:
        return False
    shared = len(set(one.subject) & set(other.subject))
    same_subject = 2 * shared > max(len(set(one.subject)), len(set(other.subject)))
    longest_edit = max(_LONGEST_EDIT, _LONGEST_EDIT_SHARE * shorter if same_subject else 0)
    if may_be_a_template:
        longest_edit = _LONGEST_EDIT_IN_A_TEMPLATE if same_subject else 0
    for text, rival in ((one.text, other.text), (other.text, one.text)):
        marks = _in_common(text, rival)
        if len(rival) == TEXT_WORDS:
            marks = marks[: TEXT_WORDS - _SLACK_AT_THE_CUT]
        opens_alike = 2 * marks[:_OPENING_WORDS].count(b"=") >= _OPENING_WORDS
        if (
            marks.count(b"=") < _LEAST_SHARE_IN_COMMON * len(marks)
            or max(map(len, marks.split(b"="))) > longest_edit
            or not (same_subject or opens_alike)
        ):
            return False
    return True


def _in_common(text: bytes, rival: bytes) -> bytearray:
    """Mark with = each word that stands beside the same neighbour in `rival`."""
    pairs = {rival[at : at + 2] for at in range(len(rival) - 1)}
    marks = bytearray(b"x" * len(text))
    for at in range(len(text) - 1):
        if text[at : at + 2] in pairs:
            marks[at : at + 2] = b"=="
    return marks
