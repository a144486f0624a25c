"""Turn an extract into hashed tokens, in groups that are weighed apart."""

from collections.abc import Sequence
from zlib import crc32

import numpy as np

from nbmilter.bayes.table import SLOT_BITS, Tokens
from nbmilter.bayes.words import Vocabulary, split
from nbmilter.mail.extract import Extract

GROUPS = ("word", "pair", "header", "header-shape", "body-shape")
_MIX = np.uint32(0x9E3779B1)


def _grams(data: bytes) -> Tokens:
    return np.ndarray((max(len(data) - 3, 0),), np.uint32, data, strides=(1,))


class Tokenizer:
    def __init__(self, languages: Sequence[str], trusted_authserv_ids: Sequence[str]) -> None:
        self.vocabulary = Vocabulary(languages)

    def tokens(self, extract: Extract) -> Tokens:
        words = np.frombuffer(
            self.vocabulary.numbers(f"{extract.subject} {extract.text}"), np.uint32
        )
        facts = [crc32(fact.encode()) for fact in extract.links + extract.parts + extract.defects]
        for line in extract.headers.split("\n"):
            name, _, value = line.partition(":")
            seed = crc32(name.lower().encode())
            facts += [crc32(word, seed) for word in split(value)]
        groups = (
            words,
            words[:-1] * _MIX + words[1:],
            np.array(facts, np.uint32),
            _grams(extract.headers[:3000].encode()),
            _grams(extract.source[:1500]),
        )
        tokens = np.concatenate(
            [
                ((group + np.uint32(number)) * _MIX >> np.uint32(32 - SLOT_BITS))
                | np.uint32(number << SLOT_BITS)
                for number, group in enumerate(groups)
            ]
        )
        tokens.sort()
        first = np.ones(len(tokens), bool)
        first[1:] = tokens[1:] != tokens[:-1]
        return tokens[first]
