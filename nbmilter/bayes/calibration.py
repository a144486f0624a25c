"""From evidence to a score and a probability that mean the same however a model was taught.

A ham lesson's weight is a capped, rising function of the evidence that the message had just before
it was learned. So the mean weight tells how close the site's good mail comes to the line, and a
wrong label adds no more to it than any other mistake.
"""

import math

from nbmilter.bayes.constants import Constants
from nbmilter.bayes.table import FULL_WEIGHT
from nbmilter.records import LessonCounts

SPAM_LINE = 5.0
POINTS_A_UNIT = 2.5
FEWEST_LESSONS = 50
# With this much ham the risk to it is known, and a few spam lessons will do.
PLENTY_OF_HAM = 500
FEWEST_SPAM = 5
LOWEST_LINE, HIGHEST_LINE = -3.0, 6.0
REFIT_CHANGE = 0.25

_WIDEST_UNTRAINED_SCORE = 4.0


def spam_line(lesson_counts: LessonCounts, ham_weight: int, constants: Constants) -> float:
    """Return the evidence from which mail is spam, given the ham lessons' summed weight."""
    spam, ham = max(lesson_counts.spam, 1), max(lesson_counts.ham, 1)
    spam_share, surprise = spam / (spam + ham), ham_weight / FULL_WEIGHT
    # Some surprise is assumed to be still to come, so only many lessons can lower the line.
    mean_surprise = (surprise + constants.narrow_ham_weight) / ham
    familiarity = max(math.log(constants.usual_ham_weight / mean_surprise), 0)
    narrowness = math.exp(-((surprise / constants.narrow_ham_weight) ** 2))
    # Where only mistakes are taught, the latest ham lessons are the flagged ones.
    recent_surprise = lesson_counts.recent_ham_weight / FULL_WEIGHT
    # Measured against the lessons that make a refit due, so that a few reports move little.
    unanswered = unanswered_spam(lesson_counts, constants)
    spam_alone = unanswered / (unanswered + REFIT_CHANGE * spam / 2)
    line = (
        constants.usual_line
        + constants.one_sided_rise * max(recent_surprise, spam_alone)
        # Ham that seldom surprises is well known if there is much of it, and else all of one kind.
        - constants.familiar_ham_fall * familiarity * (1 - spam_share)
        + constants.narrow_ham_rise * narrowness * spam_share
        # Unfamiliar mail drifts towards spam when that has far more lessons.
        + constants.imbalance_rise * max(math.log(spam / ham), 0) ** 2
    )
    return min(max(line, LOWEST_LINE), HIGHEST_LINE)


def unanswered_spam(lesson_counts: LessonCounts, constants: Constants) -> float:
    """Count the spam lessons since the last refit that the ham since then leaves no room for."""
    new_spam = lesson_counts.spam - lesson_counts.fitted_spam
    new_ham = max(lesson_counts.ham - lesson_counts.fitted_ham, 0)
    usual_spam = new_ham * max(lesson_counts.spam, 1) / max(lesson_counts.ham, 1)
    return max(new_spam - constants.head_start - constants.spam_run * usual_spam, 0)


def score_of(evidence: float, line: float) -> float:
    """Above a line that is below zero, points come more slowly.

    Mail unlike any lesson has no evidence. It may then be tagged, but must not reach 10, where
    sites hold it.
    """
    points = POINTS_A_UNIT * (evidence - line)
    if points > 0 > line:
        points *= SPAM_LINE / (SPAM_LINE - POINTS_A_UNIT * line)
    return SPAM_LINE + points


def untrained_score(evidence: float) -> float:
    """Without a line to measure from, follow the evidence from 0 but stop short of spam."""
    return _WIDEST_UNTRAINED_SCORE * math.tanh(POINTS_A_UNIT * evidence / _WIDEST_UNTRAINED_SCORE)


def probability_at(past_line: float, lesson_counts: LessonCounts, constants: Constants) -> float:
    """Return the share of spam among mail this far past the line.

    Each class thins out by a factor of e for a unit of evidence. The site's odds of spam count by
    their root, since the line has already moved with them.
    """
    site_odds = max(lesson_counts.spam, 1) / max(lesson_counts.ham, 1)
    return logistic(constants.log_odds_at_line + math.log(site_odds) / 2 + 2 * past_line)


def lessons_lacking(lesson_counts: LessonCounts) -> str | None:
    """Say what the adaptive model needs before it is ready."""
    spam, ham = lesson_counts.spam, lesson_counts.ham
    missing = shortfall(lesson_counts, FEWEST_SPAM if ham >= PLENTY_OF_HAM else FEWEST_LESSONS)
    if missing and spam >= FEWEST_SPAM and ham >= FEWEST_LESSONS:
        return f"{missing}, or {PLENTY_OF_HAM - ham} more ham"
    return missing


def shortfall(lesson_counts: LessonCounts, fewest: int) -> str | None:
    """Say how many lessons are missing, if a model needs `fewest` of each class."""
    if min(lesson_counts.spam, lesson_counts.ham) >= fewest:
        return None
    counts = {"spam": lesson_counts.spam, "ham": lesson_counts.ham}
    return " and ".join(f"{fewest - n} more {name}" for name, n in counts.items() if n < fewest)


def logistic(log_odds: float) -> float:
    return 1 / (1 + math.exp(min(-log_odds, 700)))
