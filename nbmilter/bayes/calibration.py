"""From evidence to a score and a probability that mean the same however a model was taught.

The constants were fitted to about thirty ways of teaching three corpora; see docs/classifier.md.
"""

import math

from nbmilter.records import Census

SPAM_LINE = 5.0
POINTS_A_UNIT = 2.5
FEWEST_LESSONS = 50

_BALANCED_LINE = 1.87
# Mail that the model knows nothing about has no evidence, and must stay below the line.
_LOWEST_LINE = 0.5


def spam_line(census: Census, ham_surprise: float) -> float:
    """Return the evidence from which mail is spam. `ham_surprise` is the ham lessons' weight."""
    spam, ham = max(census.spam, 1), max(census.ham, 1)
    line = (
        _BALANCED_LINE
        + _for_imbalance(math.log(spam / ham))
        + _for_narrow_ham(ham, ham_surprise) * spam / (spam + ham)
        + _for_spam_alone(census, spam / ham)
    )
    return max(line, _LOWEST_LINE)


def _for_imbalance(log_ratio: float) -> float:
    """What is new drifts towards the class with more lessons, markedly so when it has far more."""
    return 0.1 * log_ratio + 0.65 * max(log_ratio - 2, 0) - max(-log_ratio - 1, 0)


def _for_narrow_ham(ham: int, surprise: float) -> float:
    """A little ham that seldom surprised the model is all of one kind. Other kinds will come."""
    return 3 * min((9.3 / max(surprise, 9.3)) ** 3, 200 / ham)


def _for_spam_alone(census: Census, usual_ratio: float) -> float:
    """When people report only spam, nothing answers for the ham that resembles it."""
    new_spam = census.spam - census.fitted_spam
    new_ham = max(census.ham - census.fitted_ham, 0)
    return min(0.22 * math.log(max(new_spam / (1 + new_ham * usual_ratio), 1)), 1.35)


def probability_at(past_line: float) -> float:
    """Return the observed share of spam among mail this far past the line."""
    return logistic(4.2 + 2 * past_line)


def shortfall(census: Census, fewest: int) -> str | None:
    """Say how many lessons are missing, if a model needs `fewest` of each class."""
    if min(census.spam, census.ham) >= fewest:
        return None
    counts = {"spam": census.spam, "ham": census.ham}
    return " and ".join(f"{fewest - n} more {name}" for name, n in counts.items() if n < fewest)


def logistic(log_odds: float) -> float:
    return 1 / (1 + math.exp(min(-log_odds, 700)))
