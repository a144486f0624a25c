"""Naive Bayes in which a lesson counts for as much as the model got it wrong.

Tokens are far from independent: a mailing list's headers say one thing five hundred times. So
each group of tokens has one vote, its mean lean, and a lesson that was already known adds
nothing.
"""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from nbmilter.bayes import calibration
from nbmilter.bayes.calibration import logistic
from nbmilter.bayes.clues import clues_from
from nbmilter.bayes.constants import FITTED, Constants
from nbmilter.bayes.table import FULL_WEIGHT, LEAN_UNIT, SLOT_BITS, Table, Tokens
from nbmilter.bayes.tokens import Feature, Group, Tokenizer
from nbmilter.mail.extract import Extract
from nbmilter.records import Assessment, Clue, Label, LessonCounts

_MAIN_GROUPS = (Group.WORD, Group.PAIR, Group.HEADER_SHAPE)
_PADDED_GROUPS = (Group.WORD, Group.PAIR, Group.CLOSING)
_GROUP_STARTS = np.arange(len(Group) + 1, dtype=np.uint32) << SLOT_BITS


class Adaptive:
    """The default model, which weighs each lesson by its error on it."""

    def __init__(
        self, tokenizer: Tokenizer, fingerprint: str, constants: Constants = FITTED
    ) -> None:
        self.tokenizer = tokenizer
        self.fingerprint = fingerprint
        self.constants = constants
        self._scales = _scales(constants)

    def tokens(self, extract: Extract) -> Tokens:
        return self.tokenizer.tokens(extract)

    def features(self, extract: Extract) -> Iterable[Feature]:
        return self.tokenizer.features(extract)

    def assess(self, table: Table, tokens: Tokens, lesson_counts: LessonCounts) -> Assessment:
        evidence = self._evidence(table, tokens)
        if self.lacks(lesson_counts):
            score = calibration.untrained_score(evidence)
            return Assessment(evidence, score, logistic(evidence), False)
        line = self._line(table, lesson_counts)
        probability = calibration.probability_at(evidence - line, lesson_counts, self.constants)
        return Assessment(evidence, calibration.score_of(evidence, line), probability, True)

    def weigh(self, table: Table, tokens: Tokens, label: Label, lesson_counts: LessonCounts) -> int:
        weight = self._undamped_weight(table, tokens, label, lesson_counts)
        if weight and label is Label.SPAM:
            damping = self.damping_for_weight(table.weight(Label.SPAM), table.weight(Label.HAM))
            damping *= self.damping_for_run(lesson_counts)
            weight *= max(damping, self.constants.smallest_step)
        return round(weight)

    def undamped_weight(
        self, table: Table, tokens: Tokens, label: Label, lesson_counts: LessonCounts
    ) -> int:
        """Return the weight that a lesson would have if spam were not outrunning ham."""
        return round(self._undamped_weight(table, tokens, label, lesson_counts))

    def damping_for_weight(self, spam_weight: int, ham_weight: int) -> float:
        """Shrink a spam lesson when little ham has been taught, or unseen ham drifts upwards."""
        constants = self.constants
        spam = spam_weight / FULL_WEIGHT + constants.head_start
        ham = ham_weight / FULL_WEIGHT + constants.head_start
        return math.pow(max(spam / (constants.spam_lead * ham), 1), -constants.damping_power)

    def damping_for_run(self, lesson_counts: LessonCounts) -> float:
        """Shrink a spam lesson when few ham lessons came since the last refit."""
        new_spam = lesson_counts.spam - lesson_counts.fitted_spam
        return 1 - calibration.unanswered_spam(lesson_counts, self.constants) / max(new_spam, 1)

    def evidence_for(self, table: Table, tokens: Tokens, label: Label) -> float:
        return self._evidence(table, tokens) * (1 if label is Label.SPAM else -1)

    def lacks(self, lesson_counts: LessonCounts) -> str | None:
        return calibration.lessons_lacking(lesson_counts)

    def clues(self, table: Table, extract: Extract, lesson_counts: LessonCounts) -> list[Clue]:
        tokens = self.tokens(extract)
        evidence, points_a_unit = self._evidence(table, tokens), calibration.POINTS_A_UNIT
        if evidence and not self.lacks(lesson_counts):
            line = self._line(table, lesson_counts)
            moved = calibration.score_of(evidence, line) - calibration.score_of(0, line)
            points_a_unit = moved / evidence
        points = table.leans(tokens).astype(np.float64) * points_a_unit
        edges, leans = _group_leans(table, tokens)
        for group, lean in enumerate(leans):
            start, end = edges[group], edges[group + 1]
            points[start:end] *= self._worth(1, group, end - start, says_ham=lean < 0)
        return clues_from(self.features(extract), tokens, points)

    def usage(self, table: Table, token: Tokens, label: Label) -> tuple[float, float]:
        count = int(table.counts(token, label)[0]) / FULL_WEIGHT
        return count, (count + 1) / (table.weight(label) / FULL_WEIGHT + 2)

    def _line(self, table: Table, lesson_counts: LessonCounts) -> float:
        return calibration.spam_line(lesson_counts, table.weight(Label.HAM), self.constants)

    def _undamped_weight(
        self, table: Table, tokens: Tokens, label: Label, lesson_counts: LessonCounts
    ) -> float:
        constants, evidence = self.constants, self._evidence(table, tokens)
        is_spam = label is Label.SPAM
        error = logistic(
            constants.spam_margin - evidence if is_spam else constants.ham_margin + evidence
        )
        if error < constants.smallest_step:
            return 0
        # A young model must learn fast; in an old one, a big surprise is often a wrong label.
        lessons = max(lesson_counts.spam + lesson_counts.ham, 1)
        cap = max(constants.young_step / math.sqrt(lessons), constants.old_step)
        return FULL_WEIGHT * min(error, cap) * (1 if is_spam else constants.ham_step)

    def _evidence(self, table: Table, tokens: Tokens) -> float:
        edges, leans = _group_leans(table, tokens)
        evidence = 0.0
        for group, lean in enumerate(leans):
            if size := edges[group + 1] - edges[group]:
                evidence += self._worth(lean, group, size, says_ham=lean < 0)
        return evidence

    def _worth(self, lean: int, group: int, size: int, *, says_ham: bool) -> float:
        """Return the evidence that this much lean gives in a group of `size` tokens."""
        return lean * self._scales[says_ham][group] / (size + self.constants.neutral_tokens)


class TokenBatch:
    """Many messages' tokens end to end, to find all their evidence at once."""

    def __init__(self, messages: Sequence[Tokens]) -> None:
        # The token at the end gives a last, empty group somewhere to start.
        self.tokens = np.concatenate([*messages, np.zeros(1, np.uint32)])
        self._sizes = np.diff(np.array([it.searchsorted(_GROUP_STARTS) for it in messages], int))
        self._starts = np.concatenate([[0], self._sizes.cumsum()])

    def group_sums(self, leans: NDArray[np.int16]) -> NDArray[np.int32]:
        """Sum a value for each token into a row for each message, with a column for each group."""
        sums = np.add.reduceat(leans, self._starts, dtype=np.int32)[:-1]
        return np.where(self._sizes, sums.reshape(self._sizes.shape), 0)

    def evidence(self, group_leans: NDArray[np.int32]) -> NDArray[np.float64]:
        spam_scales, ham_scales = _scales(FITTED)
        scales = np.where(group_leans < 0, ham_scales, spam_scales)
        worths: NDArray[np.float64] = group_leans * scales / (self._sizes + FITTED.neutral_tokens)
        evidence: NDArray[np.float64] = worths.sum(axis=1)
        return evidence


def _scales(constants: Constants) -> tuple[list[float], list[float]]:
    """Return each group's evidence for a mean lean of 1: when it says spam, and when ham."""
    votes = [1 if group in _MAIN_GROUPS else constants.minor_vote for group in Group]
    votes[Group.STYLE] = constants.style_vote
    scales = [constants.gain * vote / sum(votes) / LEAN_UNIT for vote in votes]
    discounts = [constants.ham_discount if group in _PADDED_GROUPS else 1 for group in Group]
    return scales, [scale * discount for scale, discount in zip(scales, discounts, strict=True)]


def _group_leans(table: Table, tokens: Tokens) -> tuple[list[int], list[int]]:
    """Return the edges of the groups in `tokens`, and their summed leans up to the last in use.

    The sum of an empty group means nothing.
    """
    starts = tokens.searchsorted(_GROUP_STARTS)
    edges = starts.tolist()
    in_use = starts[: edges.index(len(tokens))]
    return edges, np.add.reduceat(table.leans(tokens), in_use, dtype=np.int32).tolist()
