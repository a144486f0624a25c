"""From evidence to a score and a probability that mean the same however a model was taught."""

import math

from nbmilter.records import Census

SPAM_LINE = 5.0
POINTS_A_UNIT = 2.5
FEWEST_LESSONS = 50


def spam_line(census: Census) -> float:
    spam, ham = max(census.spam, 1), max(census.ham, 1)
    return 0.6 + 0.5 * math.log(spam / ham) + 200 / ham


def shortfall(census: Census, spam: int, ham: int) -> str | None:
    """Say how many lessons are missing, if the model needs so many of each."""
    missing = {"spam": spam - census.spam, "ham": ham - census.ham}
    return " and ".join(f"{n} more {name}" for name, n in missing.items() if n > 0) or None


def logistic(log_odds: float) -> float:
    return 1 / (1 + math.exp(min(-log_odds, 700)))
