"""Naive Bayes in which a lesson counts for as much as the model got it wrong.

Tokens are far from independent: a mailing list's headers say one thing five hundred times. So
each group of tokens has one vote, its mean lean, and a lesson that was already known adds
nothing. docs/classifier.md has the measurements behind the constants.
"""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from nbmilter.bayes import calibration
from nbmilter.bayes.calibration import logistic
from nbmilter.bayes.clues import clues_from
from nbmilter.bayes.table import FULL_WEIGHT, LEAN_UNIT, SLOT_BITS, Table, Tokens
from nbmilter.bayes.tokens import Feature, Group, Tokenizer
from nbmilter.mail.extract import Extract
from nbmilter.records import Assessment, Census, Clue, Label

_VOTES = {
    Group.WORD: 1.0,
    Group.OPENING: 0.5,
    Group.PAIR: 0.5,
    Group.HEADER: 0.3,
    Group.STYLE: 1.8,
    Group.SUBJECT: 0.5,
    Group.SENDER: 0.4,
}
GAIN = 28
# Each mean is taken as if the group had this many more tokens, all neutral.
NEUTRAL_TOKENS = 15
# Anyone can paste good words under their spam, so words count for less when they say ham.
HAM_WORDS_DISCOUNT = 0.8
_PADDABLE = (Group.WORD, Group.PAIR)
SMALLEST_ERROR = 0.01
# Flagging good mail is the worse mistake, so ham is learned to a wider margin, in larger steps.
HAM_MARGIN = 0.5
HAM_STEP = 1.5
# Spam that is taught without ham drags all unfamiliar mail over the line. So its steps shrink once
# it has this many times the weight of the ham, and after this many unanswered lessons.
SPAM_WEIGHT_ALLOWED = 1.25
UNANSWERED_SPAM_ALLOWED = 5
SMALLEST_SPAM_STEP = 0.02

_SCALES = [GAIN * _VOTES[group] / sum(_VOTES.values()) / LEAN_UNIT for group in Group]
_GROUP_STARTS = np.arange(len(Group) + 1, dtype=np.uint32) << SLOT_BITS


class Adaptive:
    weighs_lessons = True

    def __init__(self, tokenizer: Tokenizer, fingerprint: str) -> None:
        self.tokenizer = tokenizer
        self.fingerprint = fingerprint

    def tokens(self, extract: Extract) -> Tokens:
        return self.tokenizer.tokens(extract)

    def features(self, extract: Extract) -> Iterable[Feature]:
        return self.tokenizer.features(extract)

    def assess(self, table: Table, tokens: Tokens, census: Census) -> Assessment:
        evidence = _evidence(table, tokens)
        if self.lacks(census):
            score = calibration.untrained_score(evidence)
            return Assessment(evidence, score, logistic(evidence), False)
        ham_surprise = table.weight(Label.HAM) / FULL_WEIGHT
        past_line = evidence - calibration.spam_line(census, ham_surprise)
        score = calibration.SPAM_LINE + calibration.POINTS_A_UNIT * past_line
        return Assessment(evidence, score, calibration.probability_at(past_line), True)

    def weigh(self, table: Table, tokens: Tokens, label: Label, census: Census) -> int:
        evidence = _evidence(table, tokens)
        is_spam = label is Label.SPAM
        error = logistic(_spam_margin(census) - evidence if is_spam else evidence + HAM_MARGIN)
        if error < SMALLEST_ERROR:
            return 0
        step = _spam_step(table, census) if is_spam else HAM_STEP
        return round(FULL_WEIGHT * min(error, _largest_step(census)) * step)

    def lacks(self, census: Census) -> str | None:
        return calibration.shortfall(census, calibration.FEWEST_LESSONS)

    def clues(self, table: Table, extract: Extract, census: Census) -> list[Clue]:
        tokens = self.tokens(extract)
        points = table.leans(tokens).astype(np.float64) * calibration.POINTS_A_UNIT
        for start, end, _, scale in _votes(table, tokens):
            points[start:end] *= scale
        return clues_from(self.features(extract), tokens, points)

    def usage(self, table: Table, token: Tokens, label: Label) -> tuple[float, float]:
        count = int(table.counts(token, label)[0]) / FULL_WEIGHT
        return count, (count + 1) / (table.weight(label) / FULL_WEIGHT + 2)


def _evidence(table: Table, tokens: Tokens) -> float:
    return sum([lean * scale for _, _, lean, scale in _votes(table, tokens)], 0.0)


def _votes(table: Table, tokens: Tokens) -> Iterator[tuple[int, int, int, float]]:
    """Yield each group's stretch of the tokens, its summed lean, and the worth of a unit of it."""
    edges = tokens.searchsorted(_GROUP_STARTS).tolist()
    groups = [group for group in range(len(Group)) if edges[group] < edges[group + 1]]
    starts = np.array([edges[group] for group in groups], np.intp)
    leans = np.add.reduceat(table.leans(tokens), starts, dtype=np.int32).tolist()
    for group, lean in zip(groups, leans, strict=True):
        start, end = edges[group], edges[group + 1]
        scale = _SCALES[group] / (end - start + NEUTRAL_TOKENS)
        if lean < 0 and group in _PADDABLE:
            scale *= HAM_WORDS_DISCOUNT
        yield start, end, lean, scale


def _spam_margin(census: Census) -> float:
    """Scarce spam is learned to a wider margin, because the line cannot come down to meet it."""
    return max(math.log((census.ham + 25) / (census.spam + 25)) - 1, 0)


def _spam_step(table: Table, census: Census) -> float:
    """Return the share of its weight that a spam lesson gets, given how much ham answers for it."""
    head_start = 5 * FULL_WEIGHT
    excess = (table.weight(Label.SPAM) + head_start) / (table.weight(Label.HAM) + head_start)
    for_weight = max(excess / SPAM_WEIGHT_ALLOWED, 1) ** -20
    for_run = min(max(UNANSWERED_SPAM_ALLOWED / calibration.unanswered_spam(census), 0.1), 1)
    return max(for_weight * for_run, SMALLEST_SPAM_STEP)


def _largest_step(census: Census) -> float:
    """A young model must learn fast; in an old one, a big surprise is often a wrong label."""
    return float(0.7 * (3000 / max(census.spam + census.ham, 100)) ** 0.2)
