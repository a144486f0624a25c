"""Error rates from a replay's results, in percent, each with its 95% confidence interval."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from nbmilter.evaluation.replay import ScoredSample, TeachingPlan
from nbmilter.learning.separation import SeparatingClue
from nbmilter.records import Label, Verdict

SUGGESTED_HOLD_AT = 10.0
WARM_UP = 1000
WORST_LISTED = 10
_Z = 1.959964


class Estimate(Struct, frozen=True):
    """A percentage with its 95% confidence interval."""

    percent: float
    low: float
    high: float


class Rate(Estimate, frozen=True):
    """An estimate that comes from counting messages."""

    count: int
    of: int


class Summary(Struct, frozen=True):
    """The figures of one replay. A rate is None if no message of its class was counted."""

    teaching: str
    scored: int
    warm_up: int
    """This many scored messages are left out of everything but 1-ROCA."""
    hold_at: float
    one_minus_roca: Estimate | None
    accuracy: Rate | None
    ham_flagged: Rate | None
    spam_missed: Rate | None
    ham_unsure: Rate | None
    spam_unsure: Rate | None
    ham_held: Rate | None
    spam_held: Rate | None
    untrained: int
    ready_after: int
    """This many scored messages, counted or not, came before the model was ready."""
    worst_ham: list[ScoredSample]
    worst_spam: list[ScoredSample]
    separating_clues: list[SeparatingClue] = []

    def figures(self) -> list[tuple[str, Estimate]]:
        """Return the figures that could be measured, each with its name for people."""
        named = (
            ("Ham flagged", self.ham_flagged),
            ("Spam missed", self.spam_missed),
            ("Ham unsure", self.ham_unsure),
            ("Spam unsure", self.spam_unsure),
            (f"Ham held at {self.hold_at:g}", self.ham_held),
            (f"Spam held at {self.hold_at:g}", self.spam_held),
            ("Accuracy", self.accuracy),
            ("1-ROCA", self.one_minus_roca),
        )
        return [(name, figure) for name, figure in named if figure]


def default_warm_up(teaching: TeachingPlan, messages: int) -> int:
    return 0 if teaching.first else min(WARM_UP, messages // 5)


def untrained_stretch(results: Sequence[ScoredSample]) -> int:
    """Count the messages that came before the model was ready."""
    places = (n for n, it in enumerate(results, 1) if it.verdict is Verdict.UNTRAINED)
    return max(places, default=0)


def summarise(
    results: Sequence[ScoredSample],
    teaching: TeachingPlan,
    warm_up: int,
    hold_at: float = SUGGESTED_HOLD_AT,
) -> Summary:
    counted = results[warm_up:]
    ham, spam = by_label(counted)

    def is_held(result: ScoredSample) -> bool:
        return result.verdict is Verdict.SPAM and result.score >= hold_at

    def is_unsure(result: ScoredSample) -> bool:
        return result.verdict is Verdict.UNSURE

    flagged = sorted((it for it in ham if it.is_mistake), key=lambda it: -it.score)
    missed = sorted((it for it in spam if it.is_mistake), key=lambda it: it.score)
    return Summary(
        teaching=teaching.describe(),
        scored=len(results),
        warm_up=len(results) - len(counted),
        hold_at=hold_at,
        one_minus_roca=one_minus_roca(*map(evidence_of, by_label(results))),
        accuracy=rate(len(counted) - len(flagged) - len(missed), len(counted)),
        ham_flagged=rate(len(flagged), len(ham)),
        spam_missed=rate(len(missed), len(spam)),
        ham_unsure=share(ham, is_unsure),
        spam_unsure=share(spam, is_unsure),
        ham_held=share(ham, is_held),
        spam_held=share(spam, is_held),
        untrained=sum(it.verdict is Verdict.UNTRAINED for it in counted),
        ready_after=untrained_stretch(results),
        worst_ham=flagged[:WORST_LISTED],
        worst_spam=missed[:WORST_LISTED],
    )


def by_label(results: Sequence[ScoredSample]) -> tuple[list[ScoredSample], list[ScoredSample]]:
    """Return the ham and the spam."""
    return (
        [result for result in results if result.label is Label.HAM],
        [result for result in results if result.label is Label.SPAM],
    )


def evidence_of(results: Sequence[ScoredSample]) -> NDArray[np.float64]:
    return np.sort(np.array([result.evidence for result in results], np.float64))


def share(results: Sequence[ScoredSample], test: Callable[[ScoredSample], bool]) -> Rate | None:
    return rate(sum(map(test, results)), len(results))


def rate(count: int, of: int) -> Rate | None:
    """Wilson's interval, which stays honest when the count is zero."""
    if not of:
        return None
    middle = (count + _Z**2 / 2) / (of + _Z**2)
    reach = _Z * math.sqrt(count * (of - count) / of + _Z**2 / 4) / (of + _Z**2)
    low = middle - reach if count else 0.0
    return Rate(100 * count / of, 100 * low, 100 * min(middle + reach, 1.0), count, of)


def one_minus_roca(ham: NDArray[np.float64], spam: NDArray[np.float64]) -> Estimate | None:
    """Return the share of ham and spam pairs ranked wrongly, from their sorted evidence.

    A tie counts as half. The interval is DeLong's, taken on the logit.
    """
    if not (len(ham) and len(spam)):
        return None
    ham_errors = _share_below(spam, ham)
    spam_errors = 1 - _share_below(ham, spam)
    error = float(ham_errors.mean())
    if not 0 < error < 1:
        # There is no spread to go by; all that is known is that so many separate pairs agreed.
        pairs = min(len(ham), len(spam))
        bound = rate(round(error) * pairs, pairs)
        return bound and Estimate(bound.percent, bound.low, bound.high)
    deviation = math.sqrt(ham_errors.var() / len(ham) + spam_errors.var() / len(spam))
    factor = math.exp(_Z * deviation / (error * (1 - error)))
    odds = error / (1 - error)
    return Estimate(100 * error, 100 * odds / (odds + factor), 100 * odds / (odds + 1 / factor))


def _share_below(ranked: NDArray[np.float64], values: NDArray[np.float64]) -> NDArray[np.float64]:
    below = ranked.searchsorted(values, "left") + ranked.searchsorted(values, "right")
    return below / (2 * len(ranked))


def percent(value: float) -> str:
    """Show two figures of a small percentage, and two decimals of any other."""
    if 0 < value < 0.1:
        return f"{value:.{1 - math.floor(math.log10(value))}f}%"
    return f"{value:.2f}%" if value else "0%"
