"""The textbook spam filter: word counts, Laplace smoothing, class priors, the likelier class."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from nbmilter.bayes.calibration import SPAM_LINE, logistic, shortfall
from nbmilter.bayes.clues import clues_from
from nbmilter.bayes.table import Table, Tokens
from nbmilter.bayes.tokens import Feature, Tokenizer, prose_of
from nbmilter.mail.extract import Extract
from nbmilter.records import Assessment, Clue, Label, LessonCounts

# The log odds of a long message run into the thousands.
LARGEST_SCORE = 99.0
_TIES_ARE_HAM = 1e-9


class Multinomial:
    """The textbook model, in which every lesson weighs 1."""

    def __init__(self, tokenizer: Tokenizer, fingerprint: str) -> None:
        self.tokenizer = tokenizer
        self.fingerprint = fingerprint

    def tokens(self, extract: Extract) -> Tokens:
        return self.tokenizer.word_tokens(prose_of(extract))

    def features(self, extract: Extract) -> Iterable[Feature]:
        tokens = self.tokens(extract)
        for at, (stem, word) in enumerate(self.tokenizer.vocabulary.read(prose_of(extract))):
            yield Feature("word", stem, word, tokens[at : at + 1])

    def assess(self, table: Table, tokens: Tokens, lesson_counts: LessonCounts) -> Assessment:
        prior = math.log(max(lesson_counts.spam, 1) / max(lesson_counts.ham, 1))
        log_odds = prior + float(_log_ratios(table, tokens).sum())
        score = SPAM_LINE + log_odds - _TIES_ARE_HAM
        score = min(max(score, -LARGEST_SCORE), LARGEST_SCORE)
        return Assessment(log_odds, score, logistic(log_odds), self.lacks(lesson_counts) is None)

    def weigh(self, table: Table, tokens: Tokens, label: Label, lesson_counts: LessonCounts) -> int:
        return 1

    def lacks(self, lesson_counts: LessonCounts) -> str | None:
        return shortfall(lesson_counts, fewest=1)

    def clues(self, table: Table, extract: Extract, lesson_counts: LessonCounts) -> list[Clue]:
        tokens = self.tokens(extract)
        points = _log_ratios(table, tokens)
        return clues_from(self.features(extract), tokens, points)

    def usage(self, table: Table, token: Tokens, label: Label) -> tuple[float, float]:
        count = int(table.counts(token, label)[0])
        return count, (count + 1) / _smoothed_total(table, label)


def _smoothed_total(table: Table, label: Label) -> int:
    return max(table.occurrences(label) + table.vocabulary(), 1)


def _log_ratios(table: Table, tokens: Tokens) -> NDArray[np.float64]:
    """Return log P(word|spam) / P(word|ham) for each word, and 0 for one that is in no lesson."""
    spam, ham = table.counts(tokens, Label.SPAM), table.counts(tokens, Label.HAM)
    totals = _smoothed_total(table, Label.HAM) / _smoothed_total(table, Label.SPAM)
    return np.where(spam | ham, np.log((spam + 1) / (ham + 1) * totals), 0.0)
