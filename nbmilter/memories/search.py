"""Finding the remembered near copies of one message. Nothing is worked out until it is needed."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from nbmilter.bayes.table import Table, Tokens
from nbmilter.bayes.words import Vocabulary
from nbmilter.mail.extract import Extract
from nbmilter.memories.array_file import Arrays
from nbmilter.memories.corrections import LABEL_CODES, filed_under
from nbmilter.memories.near_copies import (
    BANDS,
    Outline,
    band_keys,
    band_pairs,
    exact_key,
    is_near_copy,
    layout_key,
    outline_of,
)
from nbmilter.records import Label

# These bound the time for a campaign that thousands have reported.
_NEWEST_WITH_A_KEY = 100
_MOST_COMPARED = 6
# What a shared band counts for. Wording that good mail has too may be a list's footer.
_RARE, _COMMON = 4, 1
LIKELY = _RARE
VERY_LIKELY = 2 * _RARE
_NONE: Counter[int] = Counter()
_CERTAIN = BANDS * _RARE + VERY_LIKELY + 1


def rows_with(keys: Any, key: int) -> slice:
    """For one key, `bisect` on a buffer is several times faster than NumPy's search."""
    start = bisect_left(keys, key)
    is_there = start < len(keys) and keys[start] == key
    return slice(start, bisect_right(keys, key, start) if is_there else start)


class CopySearch:
    """One message's search. Labels are the snapshot's codes, and messages are its rows."""

    def __init__(
        self, memory: Arrays, extract: Extract, tokens: Tokens, table: Table, words: Vocabulary
    ) -> None:
        self._memory = memory
        self._extract = extract
        self._table = table
        self._vocabulary = words
        self._pairs = band_pairs(tokens)
        self._candidates: dict[int, Counter[int]] = {}
        self._rare: set[int] = set()
        self._verdicts: dict[tuple[int, int], bool] = {}
        self._outline: Outline | None = None

    def candidates(self, label: int) -> Counter[int]:
        """Return how likely each message is to be a near copy, of those given this label."""
        if label not in self._candidates:
            self._candidates[label] = self._find(label)
        return self._candidates[label]

    def near_copies(self, rows: Iterable[int], label: int) -> Iterator[int]:
        """Compare the likeliest few of these candidates, and of equals the newest."""
        likelihood = self.candidates(label)
        for row in sorted(rows, key=lambda it: (likelihood[it], it), reverse=True)[:_MOST_COMPARED]:
            if (row, label) not in self._verdicts:
                self._verdicts[row, label] = self._compare(row, label)
            if self._verdicts[row, label]:
                yield row

    def _find(self, label: int) -> Counter[int]:
        memory = self._memory
        found: Counter[int] = Counter()
        stored, messages = memory["band_keys"], memory["band_messages"]
        keys = filed_under(band_keys(self._pairs), label)
        if len(stored):
            ends = stored.searchsorted(keys, "right")
            for band in (stored[ends - 1] == keys).nonzero()[0].tolist():
                end = int(ends[band])
                start = bisect_left(
                    stored.data, int(keys[band]), max(end - _NEWEST_WITH_A_KEY, 0), end
                )
                rows = messages[start:end].tolist()
                is_common = label == LABEL_CODES[Label.SPAM] and self._good_mail_has(band)
                found.update(rows * (_COMMON if is_common else _RARE))
                self._rare.update(() if is_common or label != LABEL_CODES[Label.SPAM] else rows)
        if layout := layout_key(self._extract):
            key = int(filed_under(np.uint32(layout), label))
            found.update(
                messages[rows_with(stored.data, key)][-_NEWEST_WITH_A_KEY:].tolist() * VERY_LIKELY
            )
        same = rows_with(memory["exact_keys"].data, exact_key(self._extract))
        if same.stop > same.start:
            found.update(
                dict.fromkeys(
                    memory["exact_messages"][same][-_NEWEST_WITH_A_KEY:].tolist(), _CERTAIN
                )
            )
        return found if found and max(found.values()) >= LIKELY else _NONE

    def _good_mail_has(self, band: int) -> bool:
        return all(self._table.counts(self._pairs[:, band], Label.HAM).tolist())

    def _compare(self, row: int, label: int) -> bool:
        self._outline = self._outline or outline_of(self._extract, self._vocabulary)
        remembered = Outline(*self._memory["outlines"][row].tolist()[1 : 1 + len(Outline._fields)])
        # The exact key is a checksum, which other words can be made to have.
        has_same_words = self._outline.words == remembered.words
        if has_same_words and self.candidates(label)[row] >= _CERTAIN:
            return True
        is_common = label == LABEL_CODES[Label.SPAM] and row not in self._rare
        return is_near_copy(self._outline, remembered, may_be_a_template=is_common)
