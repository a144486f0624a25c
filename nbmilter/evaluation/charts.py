"""The geometry of the report's charts. The template turns it into SVG."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
from msgspec import Struct

from nbmilter.evaluation.measures import by_label, evidence_of, share
from nbmilter.evaluation.replay import ScoredSample

# The plotting area, in SVG units.
WIDTH, HEIGHT = 420, 240
_LEARNING_STEPS = 20
_FEWEST_A_STEP = 50
_HISTOGRAM_BINS = 60

Point = tuple[float, float]


class Axis(Struct, frozen=True):
    title: str
    low: float
    high: float
    is_percent: bool = False
    """Percentages go on a logarithmic scale, with zero drawn at its foot."""

    def fraction(self, value: float) -> float:
        value = min(max(value, self.low), self.high)
        if self.is_percent:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)

    def ticks(self) -> list[tuple[float, str]]:
        if self.is_percent:
            powers = range(round(math.log10(self.low)) + 1, 3)
            return [(0, "0"), *((self.fraction(10.0**it), f"{10.0**it:g}%") for it in powers)]
        rough = (self.high - self.low) / 7
        power = 10 ** math.floor(math.log10(rough))
        step = next(power * it for it in (1, 2, 5, 10) if power * it >= rough)
        steps = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return [(self.fraction(it * step), f"{it * step:,.10g}") for it in steps]


class Line(Struct, frozen=True):
    name: str
    style: str
    points: Sequence[Point]


class Chart(Struct, frozen=True):
    title: str
    note: str
    x: Axis
    y: Axis
    lines: list[Line]

    def path(self, line: Line) -> str:
        places = (
            f"{WIDTH * self.x.fraction(x):.1f},{HEIGHT * (1 - self.y.fraction(y)):.1f}"
            for x, y in line.points
        )
        return " ".join(dict.fromkeys(places))


def roc_curve(results: Sequence[ScoredSample]) -> Chart:
    ham, spam = map(evidence_of, by_label(results))
    points: list[Point] = []
    if len(ham) and len(spam):
        cuts = np.unique(np.concatenate((ham, spam, [math.inf])))
        flagged = 100 - 100 * ham.searchsorted(cuts) / len(ham)
        points = list(zip(flagged, 100 * spam.searchsorted(cuts) / len(spam), strict=True))
    return Chart(
        "ROC curve",
        "Every trade between the two errors that a fixed cut-off could make. Lower left is better.",
        _percent_axis("Ham flagged", len(ham)),
        _percent_axis("Spam missed", len(spam)),
        [Line("", "neutral", points)],
    )


def learning_curve(results: Sequence[ScoredSample]) -> Chart:
    steps = max(min(_LEARNING_STEPS, len(results) // _FEWEST_A_STEP), 1)
    edges = [len(results) * step // steps for step in range(steps + 1)]
    flagged: list[Point] = []
    missed: list[Point] = []
    for start, end in pairwise(edges):
        for points, some in zip((flagged, missed), by_label(results[start:end]), strict=True):
            if mistakes := share(some, lambda result: result.is_mistake):
                points += [(start, mistakes.percent), (end, mistakes.percent)]
    return Chart(
        "Learning curve",
        "The errors in each stretch of the run. Until the model is ready, spam is missed.",
        Axis("Messages scored", 0, max(len(results), 7)),
        _percent_axis("Errors", edges[1]),
        [Line("Ham flagged", "ham", flagged), Line("Spam missed", "spam", missed)],
    )


def score_histograms(results: Sequence[ScoredSample], tag_at: float) -> Chart:
    # Listed senders score 100 either way, and would squash the rest into one bin.
    ends = np.percentile([tag_at, *(result.score for result in results)], [1, 99])
    low, high = math.floor(min(ends[0], tag_at - 5)), math.ceil(max(ends[1], tag_at + 5))
    width = math.ceil((high - low) / _HISTOGRAM_BINS)
    edges = tag_at + width * np.arange((low - tag_at) // width, (high - tag_at) // width + 2)
    y = _percent_axis("Share of the class", len(results))
    lines = [Line("", "threshold", [(tag_at, 0), (tag_at, 100)])]
    for name, some in zip(("Ham", "Spam"), by_label(results), strict=True):
        counts, _ = np.histogram(np.clip([result.score for result in some], low, high), edges)
        lines.append(Line(name, name.lower(), _outline(edges, 100 * counts / max(len(some), 1))))
    return Chart(
        "Scores",
        f"Mail is tagged from the dashed line, at {tag_at:g}. The end bins hold all beyond them.",
        Axis("Score", edges[0], edges[-1]),
        y,
        lines,
    )


def _outline(edges: Iterable[float], heights: Iterable[float]) -> list[Point]:
    bins = zip(pairwise(edges), heights, strict=True)
    return [(edge, height) for both, height in bins for edge in both]


def _percent_axis(title: str, messages: int) -> Axis:
    """Reach just below the share that one message makes."""
    return Axis(title, 10.0 ** (2 - len(str(messages))), 100, is_percent=True)
