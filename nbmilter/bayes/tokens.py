"""Turn an extract into hashed tokens, in groups that are weighed apart.

`Tokenizer.tokens` is the fast way, with no Python loop over words. `Tokenizer.features` gives the
same tokens with names that a person can read.
"""

from array import array
from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import repeat
from typing import NamedTuple
from zlib import crc32

import numpy as np

from nbmilter.bayes.fields import (
    MAX_VALUE_CHARS,
    facts_of,
    link_facts,
    order_facts,
    shapes_of,
    steady_value,
)
from nbmilter.bayes.memo import Memo
from nbmilter.bayes.spelling import chunks
from nbmilter.bayes.table import SLOT_BITS, SLOT_MASK, Tokens, distinct
from nbmilter.bayes.words import Vocabulary, number_of
from nbmilter.mail.extract import Extract

TOKENIZER_VERSION = 2
"""Goes up with any change to the tokens, the table or the weights, so that states are refitted."""
MAX_CHUNKS = 600
MAX_WORDS = 1000
END_WORDS = 24
# The start of a header says who wrote it. Whole, a mailing list's long ones drown the author's.
STYLE_LINE_BYTES = 50
MAX_HEADER_BYTES = 3000


class Group(IntEnum):
    WORD = 0
    OPENING = 1
    CLOSING = 2
    PAIR = 3
    HEADER = 4
    # The rest are runs of four bytes.
    STYLE = 5
    SUBJECT = 6
    SENDER = 7
    HEADER_SHAPE = 8
    TEXT_SHAPE = 9


class Feature(NamedTuple):
    group: str
    name: str
    spelling: str
    """The name as the message has it, before stemming."""
    tokens: Tokens


_NUMBER = np.dtype(np.uint32)
_LITTLE_ENDIAN = np.dtype("<u4")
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
        self._number_order = Memo(_number_order, 500).__getitem__
        self._number_link = Memo(_number_link, 5000).__getitem__

    def tokens(self, extract: Extract) -> Tokens:
        """Return the message's tokens, sorted, so that each group is a stretch, and once each."""
        groups = self._numbers(extract)
        tokens = np.concatenate(groups)
        tokens *= _MIX
        tokens >>= _SHIFT
        tokens ^= _SALTS.repeat(list(map(len, groups)))
        return distinct(tokens)

    def features(self, extract: Extract) -> Iterator[Feature]:
        """Name the tokens. A token that occurs twice in the message is named twice."""
        read = self.vocabulary.read(prose_of(extract), MAX_CHUNKS)[:MAX_WORDS]
        words, opening, closing, pairs, _, style, subject, sender, header_shape, text_shape = (
            _slotted(numbers, group)
            for numbers, group in zip(self._numbers(extract), Group, strict=True)
        )
        for at, (stem, word) in enumerate(read):
            left = len(words) - at
            ends = opening[at : at + 1], closing[::-1][left - 1 : left]
            yield Feature("word", stem, word, np.concatenate([words[at : at + 1], *ends]))
        for at in range(len(pairs)):
            stems, spellings = map(" ".join, zip(*read[at : at + 2], strict=True))
            yield Feature("pair", stems, spellings, pairs[at : at + 1])
        fields, cuts, _ = self._read_headers(extract)
        names = [name for line in extract.headers.split("\n") for name in _header_words(line)]
        names += order_facts(fields) + facts_of(extract, self._trusted_ids)
        for name in names + [fact for host in extract.links for fact in link_facts(host)]:
            yield Feature("header", name, name, _slotted(_array(number_of(name)), Group.HEADER))
        start = 0
        for cut in cuts:
            end = start + len(cut) + 1
            shown = cut.decode(errors="ignore")
            yield Feature("style", shown, shown, style[start:end])
            start = end
        header_outline, text_outline = (" ".join(it.decode().split()) for it in shapes_of(extract))
        for group, text, tokens in (
            ("subject", _headline(extract), subject),
            ("sender", _sender(extract), sender),
            ("shape", f"From, To and Subject: {header_outline[:60]}", header_shape),
            ("shape", f"Text: {text_outline[:60]}", text_shape),
        ):
            if len(tokens):
                yield Feature(group, text, text, tokens)

    def word_tokens(self, text: str) -> Tokens:
        """Return a token for each word of the text, repeats included."""
        return _slotted(_array(self.vocabulary.numbers(text)), Group.WORD)

    def _numbers(self, extract: Extract) -> tuple[Tokens, ...]:
        words = _array(self.vocabulary.numbers(prose_of(extract), MAX_CHUNKS))[:MAX_WORDS]
        fields, lines, header_words = self._read_headers(extract)
        facts = _number_all(facts_of(extract, self._trusted_ids)), self._number_order(fields)
        return (
            words,
            words[:END_WORDS],
            words[-END_WORDS:],
            words[:-1] * _PAIR_MIX + words[1:],
            _array(b"".join([*header_words, *facts, *map(self._number_link, extract.links)])),
            _runs(b"\n".join(lines)[:MAX_HEADER_BYTES]),
            _runs(_headline(extract).encode()),
            _runs(_sender(extract).encode()),
            *map(_runs, shapes_of(extract)),
        )

    def _read_headers(
        self, extract: Extract
    ) -> tuple[tuple[str, ...], Sequence[bytes], Sequence[bytes]]:
        if not extract.headers:
            return (), (), ()
        read = map(self._read_line, extract.headers.split("\n"))
        fields, lines, words = zip(*read, strict=True)
        return fields, lines, words


def prose_of(extract: Extract) -> str:
    return f"{extract.subject} {extract.text}"


def _headline(extract: Extract) -> str:
    """A text without headers, such as a CSV row, is its own subject."""
    return (extract.subject if extract.headers else extract.text)[:MAX_VALUE_CHARS]


def _sender(extract: Extract) -> str:
    return steady_value("from", extract.sender)


def _read_line(line: str) -> tuple[str, bytes, bytes]:
    """Return a header's name, the start of its steady form, and the numbers of its words."""
    name, _, value = line.partition(": ")
    field = name.lower()
    value = steady_value(field, value)
    # A CRC that starts from the prefix's is the CRC of the two together, as `features` names them.
    words = array("I", map(crc32, chunks(value), repeat(crc32(f"{field}:".encode()))))
    return name, f"{name}: {value}".encode()[:STYLE_LINE_BYTES], words.tobytes()


def _header_words(line: str) -> list[str]:
    name, _, value = line.partition(": ")
    field = name.lower()
    return [f"{field}:{word.decode()}" for word in chunks(steady_value(field, value))]


def _number_order(fields: tuple[str, ...]) -> bytes:
    return _number_all(order_facts(fields))


def _number_link(host: str) -> bytes:
    return _number_all(link_facts(host))


def _number_all(names: list[str]) -> bytes:
    return array("I", map(crc32, map(str.encode, names))).tobytes()


def _array(numbers: bytes) -> Tokens:
    return np.frombuffer(numbers, _NUMBER)


def _runs(data: bytes) -> Tokens:
    """View every run of four bytes as one number, without copying."""
    return np.ndarray((max(len(data) - 3, 0),), _LITTLE_ENDIAN, data, 0, (1,))


def _slotted(numbers: Tokens, group: Group) -> Tokens:
    tokens: Tokens = (numbers * _MIX >> _SHIFT) ^ _SALTS[group]
    return tokens
