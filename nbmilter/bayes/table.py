"""Spam and ham counts per hashed token, kept in a buffer that the caller owns.

The bytes depend only on the sum of what was added, never on its order, so a subtraction is exact
and two hosts with the same lessons hold the same table. A buffer of zeros is an empty table.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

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
# A token that has been in many lessons has earned more say than its bare odds give it.
EXPERIENCE_POWER = 0.2

_HEADER_BYTES = 4096
_LARGEST_LEAN = 15 * LEAN_UNIT
_COLUMN = {Label.SPAM: 0, Label.HAM: 1}
# The header's 64-bit words. The weight and the occurrences have one for each label.
_CHECKSUM, _VOCABULARY, _WEIGHT, _OCCURRENCES = 0, 1, 2, 4


class Table:
    SIZE = _HEADER_BYTES + SLOTS * (2 + 4 + 4)

    def __init__(self, buffer: memoryview) -> None:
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
        slots, repeats = np.unique((tokens & SLOT_MASK).astype(np.intp), return_counts=True)
        column = _COLUMN[label]
        before = self._checksum_of(slots)

        words = self._count_words[slots]
        occupied = np.count_nonzero(words)
        counts = words.view(np.int32).reshape(-1, 2)
        counts[:, column] += repeats * weight
        self._count_words[slots] = words
        self._leans[slots] = _leans_of(counts)

        self._header[_VOCABULARY] += np.count_nonzero(words) - occupied
        self._header[_WEIGHT + column] += weight
        self._header[_OCCURRENCES + column] += weight * len(tokens)
        change = self._checksum_of(slots) - before
        self._words[_CHECKSUM] = (int(self._words[_CHECKSUM]) + change) % (1 << 64)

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

    def _checksum_of(self, slots: NDArray[np.intp]) -> int:
        """Return what the header and these slots add to the sum of the buffer's 64-bit words."""
        place = (slots % 4 * 16).astype(np.uint64)
        leans = self._leans[slots].view(np.uint16).astype(np.uint64) << place
        totals = self._words[_VOCABULARY : _OCCURRENCES + 2]
        return int(leans.sum()) + int(self._count_words[slots].sum()) + int(totals.sum())


def _leans_of(counts: NDArray[np.int32]) -> NDArray[np.float64]:
    spam, ham = (np.maximum(counts, 0) / SMOOTHING).T
    leans = LEAN_UNIT * np.log((spam + 1) / (ham + 1)) * (spam + ham + 1) ** EXPERIENCE_POWER
    rounded: NDArray[np.float64] = np.rint(leans).clip(-_LARGEST_LEAN, _LARGEST_LEAN)
    return rounded
