"""Near copies of mail that was reported or rescued, where the model would be wrong again."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbmilter.bayes.adaptive import Adaptive
from nbmilter.bayes.model import Model
from nbmilter.filtering.signals.signal import (
    Adjustment,
    AdjustmentFor,
    Effect,
    Inspection,
    Recipient,
)
from nbmilter.memories.array_file import ArrayFile, Arrays
from nbmilter.memories.corrections import LABEL_CODES, NO_LABEL, SEVERAL, key_of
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
from nbmilter.people.names import names_of
from nbmilter.records import Label

_SPAM, _HAM = LABEL_CODES[Label.SPAM], LABEL_CODES[Label.HAM]
_SAID = {_SPAM: ("reported", Effect.TAG), _HAM: ("rescued", Effect.CLEAR)}
# These bound the time for a campaign that thousands have reported.
_NEWEST_WITH_A_KEY = 200
_MOST_COMPARED = 8
_FEWEST_COMMON_BANDS = 4


class Repeats:
    """Speaks for a recipient's own corrections, and else for the operator's or two people's."""

    def __init__(self, file: ArrayFile, model: Model, own_domains: Collection[str] | None) -> None:
        self._file = file
        self._model = model
        self._own_domains = own_domains

    def examine(self, inspection: Inspection) -> AdjustmentFor | None:
        memory = self._file.read()[1]
        if not len(memory["outlines"]):
            return None
        tokens, has_pairs = inspection.tokens, isinstance(self._model, Adaptive)
        pairs = band_pairs(
            tokens if has_pairs else self._model.tokenizer.tokens(inspection.extract)
        )
        stored, keys = memory["band_keys"], band_keys(pairs)
        is_hit = (
            stored.take(stored.searchsorted(keys), mode="clip") == keys if len(stored) else keys < 0
        )
        same = _rows_with(memory, "exact", exact_key(inspection.extract))
        layout = layout_key(inspection.extract)
        laid_out_alike = _rows_with(memory, "band", layout) if layout else []
        if not (same or laid_out_alike or is_hit.any()):
            return None
        candidates = _Candidates(
            memory, inspection, self._model, same, laid_out_alike, pairs[:, is_hit]
        )
        return lambda to: self._adjustment(candidates, to, inspection)

    def _adjustment(
        self, candidates: "_Candidates", to: Recipient, inspection: Inspection
    ) -> Adjustment | None:
        assessment = inspection.assessment
        by_model = _SPAM if assessment.ready and assessment.score >= to.tag_at else _HAM
        names = names_of(to.mailbox, self._own_domains) if to.mailbox else ()
        own = candidates.own_opinions([key_of(name) for name in names])
        by_site = assessment.ready and candidates.site_might_say(_SPAM + _HAM - by_model)
        if not by_site and all(label == by_model for _, label, _ in own):
            return None
        label = candidates.first_that_matches(own)
        yields = not label
        label = label or (candidates.site_label if by_site else NO_LABEL)
        return None if label in (NO_LABEL, by_model) else Adjustment(*_SAID[label], 0, yields)


class _Candidates:
    """The remembered messages that share a key with one message, each compared only if need be."""

    def __init__(
        self,
        memory: Arrays,
        inspection: Inspection,
        model: Model,
        same: list[int],
        laid_out_alike: list[int],
        pairs: NDArray[np.uint32],
    ) -> None:
        self._memory = memory
        self._same = set(same)
        self._outline = cache(lambda: outline_of(inspection.extract, model.tokenizer.vocabulary))
        self._matches: Callable[[int, int], bool] = cache(self._compare)
        self.site_might_say = cache(self._site_might_say)
        # Wording that good mail has too may be a list's footer, and says less of reported spam.
        is_common = (inspection.table.counts(pairs, Label.HAM).min(axis=0) > 0).tolist()
        self._hits = dict.fromkeys(laid_out_alike, 0) | dict.fromkeys(same, BANDS)
        self._share_rare_wording = set(self._hits)
        for key, common in zip(band_keys(pairs).tolist(), is_common, strict=True):
            rows = _rows_with(memory, "band", key)
            for row in rows:
                self._hits[row] = self._hits.get(row, 0) + 1
            self._share_rare_wording.update(() if common else rows)

    def own_opinions(self, people: list[int]) -> list[tuple[int, int, float]]:
        """Return the row, label and time of these names' corrections among the candidates."""
        keys, opinions = self._memory["opinion_keys"].data, self._memory["opinions"]
        return [
            (row, label, time)
            for it in people
            for row, label, time in opinions[
                bisect_left(keys, it) : bisect_right(keys, it)
            ].tolist()
            if self._may_be(row, label)
        ]

    def first_that_matches(self, opinions: list[tuple[int, int, float]]) -> int:
        """Return the label of the latest of `opinions` that is about a near copy."""
        matching = self._matching({row: (time, label) for row, label, time in opinions})
        return max(matching.values(), default=(0, NO_LABEL))[1]

    @cached_property
    def site_label(self) -> int:
        """The operator's latest word stands, until two people say otherwise with nobody against."""
        votes = self._site_votes
        rulings = {row: (it[1], it[0]) for row, it in votes.items() if self._may_be(row, it[0])}
        since, ruling = max(self._matching(rulings).values(), default=(0, NO_LABEL))
        later = {
            row: (time, label)
            for row, (_, _, label, time, _, _) in votes.items()
            if time > since and self._may_be(row, label)
        }
        said = [votes[row] for row in self._matching(later)]
        labels, people = {it[2] for it in said}, {it[4] for it in said}
        is_agreed = len(labels) == 1 and not any(it[5] for it in said)
        return labels.pop() if is_agreed and (len(people) > 1 or SEVERAL in people) else ruling

    @cached_property
    def _site_votes(self) -> dict[int, Any]:
        rows = list(self._hits)
        return dict(zip(rows, self._memory["site_votes"][rows].tolist(), strict=True))

    def _site_might_say(self, label: int) -> bool:
        votes = [it for row, it in self._site_votes.items() if self._may_be(row, label)]
        people = {it[4] for it in votes if it[2] == label}
        return len(people) > 1 or SEVERAL in people or any(it[0] == label for it in votes)

    def _may_be(self, row: int, label: int) -> bool:
        if label == _SPAM and row not in self._share_rare_wording:
            return self._hits.get(row, 0) >= _FEWEST_COMMON_BANDS
        return row in self._hits and label != NO_LABEL

    def _matching(self, said: dict[int, tuple[float, int]]) -> dict[int, tuple[float, int]]:
        """Compare the likeliest few of each label, given each row's time and label."""
        likeliest = sorted(said, key=lambda row: (self._hits[row], said[row]), reverse=True)
        return {
            row: said[row]
            for label in (_SPAM, _HAM)
            for row in [it for it in likeliest if said[it][1] == label][:_MOST_COMPARED]
            if self._matches(row, label)
        }

    def _compare(self, row: int, label: int) -> bool:
        _, *outline = self._memory["outlines"][row].tolist()
        is_common = label == _SPAM and row not in self._share_rare_wording
        return row in self._same or is_near_copy(
            self._outline(), Outline(*outline), may_be_a_template=is_common
        )


def _rows_with(memory: Arrays, kind: str, key: int) -> list[int]:
    keys: Any = memory[f"{kind}_keys"].data
    start = bisect_left(keys, key)
    if start == len(keys) or keys[start] != key:
        return []
    rows: list[int] = memory[f"{kind}_messages"][start : bisect_right(keys, key, start)][
        -_NEWEST_WITH_A_KEY:
    ].tolist()
    return rows
