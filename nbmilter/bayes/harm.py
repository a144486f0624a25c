"""What a lesson would do to lessons that the model already has, found without changing the table.

After Nelson and others, "Exploiting Machine Learning to Subvert Your Spam Filter", LEET 2008.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from nbmilter.bayes.adaptive import TokenBatch
from nbmilter.bayes.table import SLOT_MASK, SLOTS, Table, Tokens, distinct
from nbmilter.records import Label


class HarmTrial:
    """One lesson, tried at any weight against some spam and some ham.

    It may displace a lesson of the other label on the same message, which the table must not hold.
    Losing that lesson is then part of the harm.
    """

    def __init__(
        self,
        table: Table,
        tokens: Tokens,
        label: Label,
        spam: Sequence[Tokens],
        ham: Sequence[Tokens],
        displaced_weight: int = 0,
    ) -> None:
        self._table, self._tokens, self._label = table, tokens, label
        self._batch = TokenBatch([*spam, *ham, tokens])
        self._spams = len(spam)
        self._slots = distinct(tokens & SLOT_MASK)
        # Each of the batch's tokens gets its place among the lesson's slots, from 1; or else 0.
        places = np.zeros(SLOTS, np.uint16)
        places[self._slots] = np.arange(1, len(self._slots) + 1)
        self._places = places.take(self._batch.tokens & SLOT_MASK).astype(np.intp)
        self._leans = self._batch.group_sums(table.leans(self._batch.tokens))
        other = Label.HAM if label is Label.SPAM else Label.SPAM
        before = self._evidence_after(other, displaced_weight)
        self._loss = self._ranking_loss(before)
        self.evidence_for_label = float(before[-1] if label is Label.SPAM else -before[-1])

    def harm(self, weight: int) -> float:
        """Return how much worse spam is told from ham. It is negative if the lesson helps."""
        return self._ranking_loss(self._evidence_after(self._label, weight)) - self._loss

    def own_evidence(self, weight: int) -> float:
        """Return the evidence that the lesson's own message would then have."""
        return float(self._evidence_after(self._label, weight)[-1])

    def _evidence_after(self, label: Label, weight: int) -> NDArray[np.float64]:
        if not weight:
            return self._batch.evidence(self._leans)
        after = self._table.leans_after(self._tokens, label, weight)
        changes = np.concatenate([np.zeros(1, np.int16), after - self._table.leans(self._slots)])
        return self._batch.evidence(
            self._leans + self._batch.group_sums(changes.take(self._places))
        )

    def _ranking_loss(self, evidence: NDArray[np.float64]) -> float:
        """Return the log of the sum of exp(ham's evidence - spam's) over all pairs.

        Every lesson moves all mail a little its own way. Unlike a loss about the line, this one
        does not count that, and it means the same for a young model and an old one.
        """
        spam, ham = np.split(evidence[:-1], [self._spams])
        return sum(float(np.logaddexp.reduce(it)) for it in (-spam, ham) if len(it))
