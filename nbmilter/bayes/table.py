"""Spam and ham counts per hashed token, kept in a buffer that the caller owns.

The bytes depend only on the sum of what was added, never on its order, so a subtraction is exact
and two hosts with the same lessons hold the same table. A buffer of zeros is an empty table.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from nbmilter.bayes.constants import FITTED
from nbmilter.records import Label

Tokens: TypeAlias = NDArray[np.uint32]
"""A slot number in the low SLOT_BITS of each; the bits above are the model's own."""

SLOT_BITS = 22
SLOTS = 1 << SLOT_BITS
SLOT_MASK = np.uint32(SLOTS - 1)
FULL_WEIGHT = 1024
"""What counts as one whole lesson in the adaptive model."""
LEAN_UNIT = 1024
"""Leans are stored as integers, this many to a unit of log odds."""
SMOOTHING = FULL_WEIGHT

_HEADER_BYTES = 4096
_LARGEST_LEAN = 15 * LEAN_UNIT
_COLUMN = {Label.SPAM: 0, Label.HAM: 1}
# The header's 64-bit words. The weight and the occurrences have one for each label.
_CHECKSUM, _VOCABULARY, _WEIGHT, _OCCURRENCES = 0, 1, 2, 4


class Table:
    """Each slot's spam and ham counts, and the log odds (its lean) that follow from them."""

    SIZE = _HEADER_BYTES + SLOTS * (2 + 4 + 4)

    def __init__(
        self, buffer: memoryview, experience_power: float = FITTED.experience_power
    ) -> None:
        self._power = experience_power
        self._words = np.frombuffer(buffer, np.uint64, self.SIZE // 8)
        self._header = self._words[: _HEADER_BYTES // 8].view(np.int64)
        # Scoring reads only the leans, which are a fifth of the table and so stay in cache.
        self._leans = np.frombuffer(buffer, np.int16, SLOTS, _HEADER_BYTES)
        counts = np.frombuffer(buffer, np.int32, 2 * SLOTS, _HEADER_BYTES + 2 * SLOTS)
        self._counts = counts.reshape(SLOTS, 2)
        self._count_words = counts.view(np.uint64)

    def add(self, tokens: Tokens, label: Label, weight: int) -> None:
        """Count each token `weight` times more; a negative weight takes a lesson back."""
        if not weight:
            return
        column = _COLUMN[label]
        every_slot = tokens & SLOT_MASK
        slots = distinct(every_slot).astype(np.intp)

        old_words = self._count_words.take(slots)
        np.add.at(self._counts[:, column], every_slot, np.int32(weight))
        words = self._count_words.take(slots)
        old_leans, leans = self._leans.take(slots), _leans_of(words.view(np.int32), self._power)
        self._leans[slots] = leans

        newly_used = np.count_nonzero(words) - np.count_nonzero(old_words)
        self._header[_VOCABULARY] += newly_used
        self._header[_WEIGHT + column] += weight
        self._header[_OCCURRENCES + column] += weight * len(tokens)

        # The checksum is the sum of the buffer's 64-bit words, each of which holds four leans.
        lean_changes = np.subtract(leans.view(np.uint16), old_leans.view(np.uint16), dtype=np.int64)
        changes = (lean_changes << (slots & 3) * 16).view(np.uint64) + words - old_words
        change = int(changes.sum()) + int(newly_used) + weight + weight * len(tokens)
        self._words[_CHECKSUM] = (int(self._words[_CHECKSUM]) + change) % (1 << 64)

    def reweigh(self, tokens: Tokens, old: int, new: int) -> None:
        """Replace a lesson's signed weight, which is positive for spam and negative for ham."""
        for weight, direction in ((old, -1), (new, 1)):
            self.add(tokens, Label.SPAM if weight > 0 else Label.HAM, direction * abs(weight))

    def clear(self) -> None:
        self._words.fill(0)

    def leans_after(self, tokens: Tokens, label: Label, weight: int) -> NDArray[np.int16]:
        """Return the leans that `add` would give the tokens' slots, in the order of the slots."""
        slots, repeats = np.unique(tokens & SLOT_MASK, return_counts=True)
        counts = self._counts[slots]
        counts[:, _COLUMN[label]] += weight * repeats
        return _leans_of(counts.ravel(), self._power)

    def is_intact(self) -> bool:
        return bool(self._words[_CHECKSUM + 1 :].sum() == self._words[_CHECKSUM])

    def checksum(self) -> int:
        return int(self._words[_CHECKSUM])

    def leans(self, tokens: Tokens) -> NDArray[np.int16]:
        """Return each token's smoothed log odds of spam, in LEAN_UNITs."""
        return self._leans.take(tokens & SLOT_MASK)

    def counts(self, tokens: Tokens, label: Label) -> NDArray[np.int32]:
        counts: NDArray[np.int32] = self._counts[tokens & SLOT_MASK, _COLUMN[label]]
        return counts

    def weight(self, label: Label) -> int:
        """Return the summed weight of the label's lessons."""
        return int(self._header[_WEIGHT + _COLUMN[label]])

    def occurrences(self, label: Label) -> int:
        """Return the sum of the label's counts."""
        return int(self._header[_OCCURRENCES + _COLUMN[label]])

    def vocabulary(self) -> int:
        """Return the number of slots in use."""
        return int(self._header[_VOCABULARY])


def distinct(tokens: Tokens) -> Tokens:
    """Sort in place, and return each once. `np.unique` takes several times as long."""
    tokens.sort()
    is_first = np.empty(len(tokens), bool)
    is_first[:1] = True
    np.not_equal(tokens[1:], tokens[:-1], is_first[1:])
    return tokens.compress(is_first)


def _leans_of(counts: NDArray[np.int32], experience_power: float) -> NDArray[np.int16]:
    """Compute each slot's lean from `counts`, which alternates spam and ham."""
    lessons = np.maximum(counts, 0) / SMOOTHING
    spam, ham = lessons[::2], lessons[1::2]
    leans = LEAN_UNIT * np.log((spam + 1) / (ham + 1)) * (spam + ham + 1) ** experience_power
    rounded: NDArray[np.float64] = np.rint(leans).clip(-_LARGEST_LEAN, _LARGEST_LEAN)
    return rounded.astype(np.int16)
