"""What the engine asks of a classifier, and the way to get one by name."""

import math
from collections.abc import Sequence
from typing import Protocol
from zlib import crc32

import numpy as np

from nbmilter.bayes.table import FULL_WEIGHT, LEAN_UNIT, SLOT_BITS, Table, Tokens
from nbmilter.bayes.tokens import GROUPS, Tokenizer
from nbmilter.mail.extract import Extract
from nbmilter.records import Assessment, Census, Clue, Label

TOKENIZER_VERSION = 1
UNSURE_AT = 2.5


class Model(Protocol):
    fingerprint: str
    """Short and safe in a file name; differs whenever the tokens or the table would."""
    weighs_lessons: bool
    """If not, every lesson is added with weight 1 and nothing is ever refitted."""

    def tokens(self, extract: Extract) -> Tokens: ...

    def assess(self, table: Table, tokens: Tokens, census: Census) -> Assessment: ...

    def weigh(self, table: Table, tokens: Tokens, label: Label, census: Census) -> int:
        """Return the weight with which to add a lesson that the table does not yet hold."""

    def lacks(self, census: Census) -> str | None:
        """Say what is missing before the model is ready."""

    def clues(self, table: Table, extract: Extract, census: Census) -> list[Clue]:
        """Return the readable tokens that moved the score, strongest first."""


class Adaptive:
    weighs_lessons = True

    def __init__(self, tokenizer: Tokenizer, fingerprint: str) -> None:
        self.fingerprint = fingerprint
        self._tokenizer = tokenizer

    def tokens(self, extract: Extract) -> Tokens:
        return self._tokenizer.tokens(extract)

    def _evidence(self, table: Table, tokens: Tokens) -> float:
        groups = tokens >> SLOT_BITS
        sums = np.bincount(groups, table.leans(tokens), len(GROUPS))
        sizes = np.bincount(groups, minlength=len(GROUPS))
        return float((sums / (sizes + 10)) @ [1, 1, 1, 2, 1]) * 16 / 6 / LEAN_UNIT

    def assess(self, table: Table, tokens: Tokens, census: Census) -> Assessment:
        evidence = self._evidence(table, tokens)
        spam, ham = max(census.spam, 1), max(census.ham, 1)
        line = 1.2 + 0.5 * math.log(spam / ham) + 200 / ham
        probability = 1 / (1 + math.exp(-evidence))
        return Assessment(
            evidence, 5 + 2.5 * (evidence - line), probability, not self.lacks(census)
        )

    def weigh(self, table: Table, tokens: Tokens, label: Label, census: Census) -> int:
        evidence = self._evidence(table, tokens)
        error = 1 / (1 + math.exp(evidence if label is Label.SPAM else -evidence))
        return round(error * FULL_WEIGHT) if error >= 0.01 else 0

    def lacks(self, census: Census) -> str | None:
        counts = {"spam": census.spam, "ham": census.ham}
        return " and ".join(f"{50 - n} more {name}" for name, n in counts.items() if n < 50) or None

    def clues(self, table: Table, extract: Extract, census: Census) -> list[Clue]:
        return []


def make_model(name: str, languages: Sequence[str], trusted_authserv_ids: Sequence[str]) -> Model:
    settings = crc32(repr((list(languages), sorted(trusted_authserv_ids))).encode())
    fingerprint = f"{name}-{TOKENIZER_VERSION}-{settings:08x}"
    return Adaptive(Tokenizer(languages, trusted_authserv_ids), fingerprint)
