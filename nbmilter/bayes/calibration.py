"""From evidence to a score and a probability that mean the same however a model was taught.

The constants were fitted to about thirty ways of teaching three corpora; see docs/classifier.md.
"""

import math

from nbmilter.records import LessonCounts

SPAM_LINE = 5.0
POINTS_A_UNIT = 2.5
FEWEST_LESSONS = 50

_BALANCED_LINE = 1.62
# Mail that the model knows nothing about has no evidence, and must stay below the line.
_LOWEST_LINE = 0.3
_WIDEST_UNTRAINED_SCORE = 4.0


def spam_line(lesson_counts: LessonCounts, ham_surprise: float) -> float:
    """Return the evidence from which mail is spam. `ham_surprise` is the ham lessons' weight."""
    spam, ham = max(lesson_counts.spam, 1), max(lesson_counts.ham, 1)
    line = (
        _BALANCED_LINE
        + _for_imbalance(math.log(spam / ham))
        + _for_narrow_ham(ham, ham_surprise) * spam / (spam + ham)
        + _for_plentiful_ham(ham)
        + _for_spam_alone(lesson_counts)
    )
    return max(line, _LOWEST_LINE)


def _for_imbalance(log_ratio: float) -> float:
    """Offset the drift of unfamiliar mail towards the class that has far more lessons."""
    return 0.5 * max(log_ratio - 2, 0) - 1.05 * max(-log_ratio - 0.6, 0)


def _for_narrow_ham(ham: int, surprise: float) -> float:
    """Raise the line when the ham lessons are few and alike, as other good mail will differ."""
    return 3.6 * min((15 / max(surprise, 15)) ** 3, 500 / ham)


def _for_plentiful_ham(ham: int) -> float:
    """Lower the line after thousands of ham lessons, when little good mail is unfamiliar."""
    return -min(0.3 * math.log(max(ham / 3000, 1)), 0.5)


def _for_spam_alone(lesson_counts: LessonCounts) -> float:
    """Raise the line when only spam is reported, since similar ham then scores higher too."""
    return min(0.3 * math.log(spam_run(lesson_counts)), 1.6)


def spam_run(lesson_counts: LessonCounts) -> float:
    """Count the spam lessons since the last refit, discounted by the ham lessons since then.

    It is 1 unless spam has outrun ham by ten times its usual ratio.
    """
    usual_ratio = max(lesson_counts.spam, 1) / max(lesson_counts.ham, 1)
    new_spam = lesson_counts.spam - lesson_counts.fitted_spam
    new_ham = max(lesson_counts.ham - lesson_counts.fitted_ham, 0)
    return max(new_spam / (1 + 10 * new_ham * usual_ratio), 1)


def untrained_score(evidence: float) -> float:
    """Without a line to measure from, follow the evidence from 0 but stop short of spam."""
    return _WIDEST_UNTRAINED_SCORE * math.tanh(POINTS_A_UNIT * evidence / _WIDEST_UNTRAINED_SCORE)


def probability_at(past_line: float) -> float:
    """Return the observed share of spam among mail this far past the line."""
    return logistic(3.7 + 1.9 * past_line)


def shortfall(lesson_counts: LessonCounts, fewest: int) -> str | None:
    """Say how many lessons are missing, if a model needs `fewest` of each class."""
    if min(lesson_counts.spam, lesson_counts.ham) >= fewest:
        return None
    counts = {"spam": lesson_counts.spam, "ham": lesson_counts.ham}
    return " and ".join(f"{fewest - n} more {name}" for name, n in counts.items() if n < fewest)


def logistic(log_odds: float) -> float:
    return 1 / (1 + math.exp(min(-log_odds, 700)))
