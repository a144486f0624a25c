"""Turn an extract into hashed tokens, in groups that are weighed apart.

`Tokenizer._groups` declares each group: its numbers, made with no Python loop over words, and a
function that names them for a person, which scoring never calls.
"""

from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import IntEnum
from itertools import chain, pairwise, repeat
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
from nbmilter.bayes.memo import Key, Memo
from nbmilter.bayes.spelling import chunks
from nbmilter.bayes.table import SLOT_BITS, SLOT_MASK, Tokens, distinct
from nbmilter.bayes.words import Vocabulary
from nbmilter.mail.extract import Extract

TOKENIZER_VERSION = 3
"""Goes up with any change to the tokens, the table or the weights, so that states are refitted."""
MAX_CHUNKS = 600
MAX_WORDS = 1000
END_WORDS = 24
# Only a header's start is used, or a mailing list's long headers would outvote the author's.
STYLE_LINE_BYTES = 50
MAX_HEADER_BYTES = 3000


class Group(IntEnum):
    """A set of tokens that votes as one."""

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
    """Something readable in a message, and the tokens that it gives."""

    group: str
    name: str
    spelling: str
    """The name as the message has it, before stemming."""
    tokens: Tokens


_Name = tuple[str, str, str, int]  # A feature's group, name and spelling, and a word's place.
_NamedNumbers = tuple[Tokens, Callable[[], Iterable[_Name]]]  # One name for each number.

_GROUPS = tuple(Group)
_NUMBER = np.dtype(np.uint32)
_LITTLE_ENDIAN = np.dtype("<u4")
_MIX = np.array(0x9E3779B1, np.uint32)
_PAIR_MIX = np.array(0x01000193, np.uint32)
_SHIFT = np.array(32 - SLOT_BITS, np.uint32)
# A salt puts the group's number in the bits above the slot, and gives each group different slots.
_SALTS = np.array([it << SLOT_BITS | it * 0x2C9277B5 & int(SLOT_MASK) for it in Group], np.uint32)


class Tokenizer:
    """Turns extracts into tokens, for one choice of languages and trusted hosts."""

    def __init__(self, languages: Sequence[str], trusted_authserv_ids: Sequence[str]) -> None:
        self.vocabulary = Vocabulary(languages)
        self._trusted_ids = tuple(trusted_authserv_ids)
        self._read_line = Memo(_read_line, 5000, longest_key=200).__getitem__
        self._number_order = _numbering(order_facts, 500)
        self._number_link = _numbering(link_facts, 5000)

    def tokens(self, extract: Extract) -> Tokens:
        """Return the message's tokens, sorted, so that each group is a stretch, and once each."""
        groups = self._groups(extract)
        numbers = [groups[group][0] for group in _GROUPS]
        return distinct(_slotted(np.concatenate(numbers), _SALTS.repeat(list(map(len, numbers)))))

    def features(self, extract: Extract) -> Iterator[Feature]:
        """Name the tokens. A word that occurs twice in the message is named twice."""
        named: dict[_Name, list[int]] = {}
        for group, (numbers, names) in self._groups(extract).items():
            for token, name in zip(_slotted(numbers, _SALTS[group]), names(), strict=False):
                named.setdefault(name, []).append(token)
        for (kind, text, spelling, _), tokens in named.items():
            yield Feature(kind, text, spelling, np.array(tokens, _NUMBER))

    def word_tokens(self, text: str) -> Tokens:
        """Return a token for each word of the text, repeats included."""
        return _slotted(_array(self.vocabulary.numbers(text)), _SALTS[Group.WORD])

    def _groups(self, extract: Extract) -> dict[Group, _NamedNumbers]:
        prose = prose_of(extract)
        words = _array(self.vocabulary.numbers(prose, MAX_CHUNKS))[:MAX_WORDS]
        lines = extract.headers.split("\n") if extract.headers else []
        read = zip(*map(self._read_line, lines), strict=True)
        fields, starts, header_words = read if lines else ((), (), ())
        facts = facts_of(extract, self._trusted_ids)
        header = [*header_words, self._number_order(fields), _number_all(facts)]
        header += map(self._number_link, extract.links)
        header_shape, text_shape = shapes_of(extract)

        def word_names() -> list[_Name]:
            read = self.vocabulary.read(prose, MAX_CHUNKS)[:MAX_WORDS]
            return [("word", stem, word, at) for at, (stem, word) in enumerate(read)]

        def pair_names() -> Iterator[_Name]:
            for (_, stem, word, at), (_, next_stem, next_word, _) in pairwise(word_names()):
                yield "pair", f"{stem} {next_stem}", f"{word} {next_word}", at

        def header_names() -> Iterator[_Name]:
            names = *map(_header_words, lines), order_facts(fields), facts
            return (_name("header", it) for it in chain(*names, *map(link_facts, extract.links)))

        def style_names() -> Iterator[_Name]:
            for start in starts:
                yield from repeat(_name("style", start.decode(errors="ignore")), len(start) + 1)

        return {
            Group.WORD: (words, word_names),
            Group.OPENING: (words[:END_WORDS], word_names),
            Group.CLOSING: (words[-END_WORDS:], lambda: word_names()[-END_WORDS:]),
            Group.PAIR: (words[:-1] * _PAIR_MIX + words[1:], pair_names),
            Group.HEADER: (_array(b"".join(header)), header_names),
            Group.STYLE: (_runs(b"\n".join(starts)[:MAX_HEADER_BYTES]), style_names),
            Group.SUBJECT: _text_runs("subject", _headline(extract)),
            Group.SENDER: _text_runs("sender", steady_value("from", extract.sender)),
            Group.HEADER_SHAPE: _shape_runs("From, To and Subject", header_shape),
            Group.TEXT_SHAPE: _shape_runs("Text", text_shape),
        }


def prose_of(extract: Extract) -> str:
    return f"{extract.subject} {extract.text}"


def _headline(extract: Extract) -> str:
    """A text without headers, such as a CSV row, is its own subject."""
    return (extract.subject if extract.headers else extract.text)[:MAX_VALUE_CHARS]


def _name(kind: str, text: str) -> _Name:
    return kind, text, text, 0


def _text_runs(kind: str, text: str) -> _NamedNumbers:
    return _runs(text.encode()), lambda: repeat(_name(kind, text))


def _shape_runs(title: str, shape: bytes) -> _NamedNumbers:
    def names() -> Iterator[_Name]:
        return repeat(_name("shape", f"{title}: {' '.join(shape.decode().split())[:60]}"))

    return _runs(shape), names


def _read_line(line: str) -> tuple[str, bytes, bytes]:
    """Return a header's name, the start of its steady form, and the numbers of its words."""
    name, _, value = line.partition(": ")
    field = name.lower()
    value = steady_value(field, value)
    # Continuing the CRC of "field:" gives the CRC of "field:word", without joining the two.
    words = array("I", map(crc32, chunks(value), repeat(crc32(f"{field}:".encode()))))
    return name, f"{name}: {value}".encode()[:STYLE_LINE_BYTES], words.tobytes()


def _header_words(line: str) -> list[str]:
    name, _, value = line.partition(": ")
    field = name.lower()
    return [f"{field}:{word.decode()}" for word in chunks(steady_value(field, value))]


def _numbering(name: Callable[[Key], list[str]], entries: int) -> Callable[[Key], bytes]:
    return Memo[Key, bytes](lambda key: _number_all(name(key)), entries).__getitem__


def _number_all(names: list[str]) -> bytes:
    return array("I", map(crc32, map(str.encode, names))).tobytes()


def _array(numbers: bytes) -> Tokens:
    return np.frombuffer(numbers, _NUMBER)


def _runs(data: bytes) -> Tokens:
    """View every run of four bytes as one number, without copying."""
    return np.ndarray((max(len(data) - 3, 0),), _LITTLE_ENDIAN, data, 0, (1,))


def runs_in_headers(*runs: bytes) -> Tokens:
    """Return the token that a message has if the start of a header holds each four bytes."""
    return _slotted(np.frombuffer(b"".join(runs), _LITTLE_ENDIAN), _SALTS[Group.STYLE])


def _slotted(numbers: Tokens, salts: Tokens) -> Tokens:
    tokens: Tokens = (numbers * _MIX >> _SHIFT) ^ salts
    return tokens
