"""Naive Bayes in which a lesson counts for as much as the model got it wrong.

Tokens are far from independent: a mailing list's headers say one thing five hundred times. So
each group of tokens has one vote, its mean lean, and a lesson that was already known adds
nothing. docs/classifier.md has the reasons behind the constants.
"""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from nbmilter.bayes import calibration
from nbmilter.bayes.calibration import logistic
from nbmilter.bayes.clues import clues_from
from nbmilter.bayes.table import FULL_WEIGHT, LEAN_UNIT, SLOT_BITS, Table, Tokens
from nbmilter.bayes.tokens import Feature, Group, Tokenizer
from nbmilter.mail.extract import Extract
from nbmilter.records import Assessment, Clue, Label, LessonCounts

_VOTES = {
    Group.WORD: 1.0,
    Group.OPENING: 0.5,
    Group.CLOSING: 0.3,
    Group.PAIR: 0.7,
    Group.HEADER: 0.5,
    Group.STYLE: 1.8,
    Group.SUBJECT: 0.3,
    Group.SENDER: 0.3,
    Group.HEADER_SHAPE: 0.8,
    Group.TEXT_SHAPE: 0.5,
}
GAIN = 22
# Each mean is taken as if the group had this many more tokens, all neutral.
NEUTRAL_TOKENS = 10
# Anyone can paste good words under their spam, so words count for less when they say ham.
_HAM_DISCOUNTS = {Group.WORD: 0.8, Group.PAIR: 0.8, Group.CLOSING: 0.5}
SMALLEST_ERROR = 0.012
# Flagging good mail is the worse mistake, so ham is learned to a wider margin, in larger steps.
SPAM_MARGIN = 1.0
HAM_MARGIN = 2.0
HAM_STEP = 1.5
# Spam that is taught without ham drags all unfamiliar mail over the line. So its steps shrink once
# its total weight exceeds the ham's by this share, or after this many lessons with no ham between.
SPAM_LEAD_SHARE = 0.17
SPAM_RUN_ALLOWED = 2
SMALLEST_SPAM_STEP = 0.01
# Wrong labels inflate both totals, so the lead that the share allows is capped, in whole lessons.
LONGEST_SPAM_LEAD = 30

_HEAD_START = 3
_SCALES = [GAIN * _VOTES[group] / sum(_VOTES.values()) / LEAN_UNIT for group in Group]
_HAM_SCALES = [_SCALES[group] * _HAM_DISCOUNTS.get(group, 1) for group in Group]
_GROUP_STARTS = np.arange(len(Group) + 1, dtype=np.uint32) << SLOT_BITS


class Adaptive:
    """The default model, which weighs each lesson by its error on it."""

    def __init__(self, tokenizer: Tokenizer, fingerprint: str) -> None:
        self.tokenizer = tokenizer
        self.fingerprint = fingerprint

    def tokens(self, extract: Extract) -> Tokens:
        return self.tokenizer.tokens(extract)

    def features(self, extract: Extract) -> Iterable[Feature]:
        return self.tokenizer.features(extract)

    def assess(self, table: Table, tokens: Tokens, lesson_counts: LessonCounts) -> Assessment:
        evidence = _evidence(table, tokens)
        if self.lacks(lesson_counts):
            score = calibration.untrained_score(evidence)
            return Assessment(evidence, score, logistic(evidence), False)
        ham_surprise = table.weight(Label.HAM) / FULL_WEIGHT
        past_line = evidence - calibration.spam_line(lesson_counts, ham_surprise)
        score = calibration.SPAM_LINE + calibration.POINTS_A_UNIT * past_line
        return Assessment(evidence, score, calibration.probability_at(past_line), True)

    def weigh(self, table: Table, tokens: Tokens, label: Label, lesson_counts: LessonCounts) -> int:
        weight = _undamped_weight(table, tokens, label, lesson_counts)
        if weight and label is Label.SPAM:
            for_weight = damping_for_weight(table.weight(Label.SPAM), table.weight(Label.HAM))
            weight *= max(for_weight * damping_for_run(lesson_counts), SMALLEST_SPAM_STEP)
        return round(weight)

    def undamped_weight(
        self, table: Table, tokens: Tokens, label: Label, lesson_counts: LessonCounts
    ) -> int:
        """Return the weight that a lesson would have if spam were not outrunning ham."""
        return round(_undamped_weight(table, tokens, label, lesson_counts))

    def evidence_for(self, table: Table, tokens: Tokens, label: Label) -> float:
        return _evidence(table, tokens) * (1 if label is Label.SPAM else -1)

    def lacks(self, lesson_counts: LessonCounts) -> str | None:
        return calibration.shortfall(lesson_counts, calibration.FEWEST_LESSONS)

    def clues(self, table: Table, extract: Extract, lesson_counts: LessonCounts) -> list[Clue]:
        tokens = self.tokens(extract)
        points = table.leans(tokens).astype(np.float64) * calibration.POINTS_A_UNIT
        edges, leans = _group_leans(table, tokens)
        for group, lean in enumerate(leans):
            start, end = edges[group], edges[group + 1]
            points[start:end] *= _worth(1, group, end - start, says_ham=lean < 0)
        return clues_from(self.features(extract), tokens, points)

    def usage(self, table: Table, token: Tokens, label: Label) -> tuple[float, float]:
        count = int(table.counts(token, label)[0]) / FULL_WEIGHT
        return count, (count + 1) / (table.weight(label) / FULL_WEIGHT + 2)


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
        scales = np.where(group_leans < 0, _HAM_SCALES, _SCALES)
        worths: NDArray[np.float64] = group_leans * scales / (self._sizes + NEUTRAL_TOKENS)
        evidence: NDArray[np.float64] = worths.sum(axis=1)
        return evidence


def _undamped_weight(
    table: Table, tokens: Tokens, label: Label, lesson_counts: LessonCounts
) -> float:
    evidence = _evidence(table, tokens)
    is_spam = label is Label.SPAM
    error = logistic(SPAM_MARGIN - evidence if is_spam else evidence + HAM_MARGIN)
    if error < SMALLEST_ERROR:
        return 0
    return FULL_WEIGHT * min(error, _largest_step(lesson_counts)) * (1 if is_spam else HAM_STEP)


def _evidence(table: Table, tokens: Tokens) -> float:
    edges, leans = _group_leans(table, tokens)
    evidence = 0.0
    for group, lean in enumerate(leans):
        if size := edges[group + 1] - edges[group]:
            evidence += _worth(lean, group, size, says_ham=lean < 0)
    return evidence


def _worth(lean: int, group: int, size: int, *, says_ham: bool) -> float:
    """Return the evidence that this much lean gives in a group of `size` tokens."""
    return lean * (_HAM_SCALES if says_ham else _SCALES)[group] / (size + NEUTRAL_TOKENS)


def _group_leans(table: Table, tokens: Tokens) -> tuple[list[int], list[int]]:
    """Return the edges of the groups in `tokens`, and their summed leans up to the last in use.

    The sum of an empty group means nothing.
    """
    starts = tokens.searchsorted(_GROUP_STARTS)
    edges = starts.tolist()
    in_use = starts[: edges.index(len(tokens))]
    return edges, np.add.reduceat(table.leans(tokens), in_use, dtype=np.int32).tolist()


def damping_for_weight(spam_weight: int, ham_weight: int) -> float:
    """Shrink a spam lesson when little ham has been taught, or unseen ham drifts over the line."""
    spam = spam_weight / FULL_WEIGHT + _HEAD_START
    ham = ham_weight / FULL_WEIGHT + _HEAD_START
    allowed = ham + min(SPAM_LEAD_SHARE * ham, LONGEST_SPAM_LEAD)
    return max(spam / allowed, 1) ** -20


def damping_for_run(lesson_counts: LessonCounts) -> float:
    """Shrink a spam lesson when few ham lessons came since the last refit."""
    return min(max(SPAM_RUN_ALLOWED / calibration.spam_run(lesson_counts), 0.05), 1)


def _largest_step(lesson_counts: LessonCounts) -> float:
    """A young model must learn fast; in an old one, a big surprise is often a wrong label."""
    return max(30 / math.sqrt(max(lesson_counts.spam + lesson_counts.ham, 1)), 0.25)
