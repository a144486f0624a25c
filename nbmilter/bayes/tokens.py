"""Turn an extract into hashed tokens, in groups that are weighed apart.

`Tokenizer.tokens` is the fast way, with no Python loop over words. `Tokenizer.features` gives the
same tokens with names that a person can read.
"""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from nbmilter.bayes.fields import facts_of, steady_value
from nbmilter.bayes.memo import Memo
from nbmilter.bayes.spelling import chunks
from nbmilter.bayes.table import SLOT_BITS, SLOT_MASK, Tokens
from nbmilter.bayes.words import Vocabulary, number_of
from nbmilter.mail.extract import Extract

MAX_CHUNKS = 600
MAX_WORDS = 1000
OPENING_WORDS = 24
MAX_HEADER_BYTES = 2000
MAX_SOURCE_BYTES = 1000


class Group(IntEnum):
    WORD = 0
    OPENING = 1
    PAIR = 2
    HEADER = 3
    # The last three are runs of four bytes.
    STYLE = 4
    SUBJECT = 5
    SOURCE = 6


class Feature(NamedTuple):
    group: str
    name: str
    spelling: str
    """The name as the message has it, before stemming."""
    tokens: Tokens


_MIX = np.array(0x9E3779B1, np.uint32)
_PAIR_MIX = np.array(0x01000193, np.uint32)
_SHIFT = np.array(32 - SLOT_BITS, np.uint32)
# Each group's number goes above the slot, and a constant of its own scatters its slots.
_SALTS = np.array([it << SLOT_BITS | it * 0x2C9277B5 & int(SLOT_MASK) for it in Group], np.uint32)


class Tokenizer:
    def __init__(self, languages: Sequence[str], trusted_authserv_ids: Sequence[str]) -> None:
        self.vocabulary = Vocabulary(languages)
        self._trusted_ids = tuple(trusted_authserv_ids)
        self._read_line = Memo(_read_line, 5000, longest_key=200).__getitem__
        self._number_fact = Memo(number_of, 5000, longest_key=100).__getitem__

    def tokens(self, extract: Extract) -> Tokens:
        """Return the message's tokens, sorted, so that each group is a stretch, and once each."""
        groups = self._numbers(extract)
        tokens = np.concatenate(groups)
        tokens *= _MIX
        tokens >>= _SHIFT
        tokens ^= _SALTS.repeat([len(group) for group in groups])
        tokens.sort()
        is_first = np.empty(len(tokens), bool)
        is_first[:1] = True
        np.not_equal(tokens[1:], tokens[:-1], is_first[1:])
        return tokens.compress(is_first)

    def features(self, extract: Extract) -> Iterator[Feature]:
        """Name the tokens. A token that occurs twice in the message is named twice."""
        read = self.vocabulary.read(prose_of(extract), MAX_CHUNKS)[:MAX_WORDS]
        words, opening, pairs, _, style, subject, source = (
            _slotted(numbers, group)
            for numbers, group in zip(self._numbers(extract), Group, strict=True)
        )
        for at, (stem, word) in enumerate(read):
            yield Feature("word", stem, word, np.append(words[at], opening[at : at + 1]))
        for at in range(len(pairs)):
            stems, spellings = map(" ".join, zip(*read[at : at + 2], strict=True))
            yield Feature("pair", stems, spellings, pairs[at : at + 1])
        fields, lines, _ = self._read_headers(extract)
        names = [name for line in lines for name in _header_words(line.decode())]
        for name in names + facts_of(extract, fields, self._trusted_ids):
            yield Feature("header", name, name, _slotted(_array(number_of(name)), Group.HEADER))
        start = 0
        for line in lines:
            end = start + len(line) + 1
            yield Feature("style", line.decode(), line.decode(), style[start:end])
            start = end
        yield Feature(
            "style", f"Subject: {extract.subject}", f"Subject: {extract.subject}", subject
        )
        yield Feature("style", "(the start of the body)", "(the start of the body)", source)

    def word_tokens(self, text: str) -> Tokens:
        """Return a token for each word of the text, repeats included."""
        return _slotted(_array(self.vocabulary.numbers(text)), Group.WORD)

    def _numbers(self, extract: Extract) -> tuple[Tokens, ...]:
        words = _array(self.vocabulary.numbers(prose_of(extract), MAX_CHUNKS))[:MAX_WORDS]
        fields, lines, header_words = self._read_headers(extract)
        facts = facts_of(extract, fields, self._trusted_ids)
        return (
            words,
            words[:OPENING_WORDS],
            words[:-1] * _PAIR_MIX + words[1:],
            _array(b"".join([*header_words, *map(self._number_fact, facts)])),
            _runs(b"\n".join(lines)[:MAX_HEADER_BYTES]),
            _runs(extract.subject[:200].encode()),
            _runs((extract.source or extract.text.encode())[:MAX_SOURCE_BYTES]),
        )

    def _read_headers(
        self, extract: Extract
    ) -> tuple[Sequence[str], Sequence[bytes], Sequence[bytes]]:
        if not extract.headers:
            return (), (), ()
        read = map(self._read_line, extract.headers.split("\n"))
        fields, lines, words = zip(*read, strict=True)
        return fields, lines, words


def prose_of(extract: Extract) -> str:
    return f"{extract.subject} {extract.text}"


def _read_line(line: str) -> tuple[str, bytes, bytes]:
    """Return a header's name, its steady form, and the numbers of its words."""
    name, _, value = line.partition(": ")
    steady = f"{name}: {steady_value(name.lower(), value)}"
    return name, steady.encode(), b"".join(map(number_of, _header_words(steady)))


def _header_words(line: str) -> list[str]:
    name, _, value = line.partition(": ")
    field = name.lower() + ":"
    return [field + word.decode() for word in chunks(value)]


def _array(numbers: bytes) -> Tokens:
    return np.frombuffer(numbers, "<u4")


def _runs(data: bytes) -> Tokens:
    """View every run of four bytes as one number, without copying."""
    return np.ndarray((max(len(data) - 3, 0),), "<u4", data, 0, (1,))


def _slotted(numbers: Tokens, group: Group) -> Tokens:
    tokens: Tokens = (numbers * _MIX >> _SHIFT) ^ _SALTS[group]
    return tokens
