"""The evaluation as one HTML file, which has no script and loads nothing."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from msgspec import Struct

from nbmilter.evaluation.charts import HEIGHT, WIDTH, Axis, Line, LineChart, Point
from nbmilter.evaluation.measures import Rate, Summary, by_label, evidence_of, percent, share
from nbmilter.evaluation.replay import ScoredSample
from nbmilter.records import Verdict

_THRESHOLDS = (0, 2.5, 4, 5, 6, 7.5, 10, 12.5, 15, 20)
_LEARNING_STEPS = 20
_FEWEST_A_STEP = 50
_HISTOGRAM_BINS = 60


class ThresholdCost(Struct, frozen=True):
    """The errors that one threshold would have made."""

    threshold: float
    ham_flagged: Rate | None
    spam_missed: Rate | None


def render_report(
    title: str, results: Sequence[ScoredSample], summary: Summary, tag_at: float
) -> str:
    counted = results[summary.warm_up :]
    environment = Environment(
        loader=PackageLoader("nbmilter.evaluation", "."),
        autoescape=True,
        undefined=StrictUndefined,
    )
    environment.filters |= {"percent": percent, "count": "{:,}".format}
    return environment.get_template("report.html").render(
        title=title,
        summary=summary,
        tag_at=tag_at,
        costs=[_cost(counted, it) for it in sorted({*_THRESHOLDS, tag_at, summary.hold_at})],
        charts=[roc_curve(results), learning_curve(results), score_histograms(counted, tag_at)],
        width=WIDTH,
        height=HEIGHT,
    )


def _cost(results: Sequence[ScoredSample], threshold: float) -> ThresholdCost:
    def is_flagged(result: ScoredSample) -> bool:
        return result.score >= threshold and result.verdict is not Verdict.UNTRAINED

    ham, spam = by_label(results)
    return ThresholdCost(
        threshold, share(ham, is_flagged), share(spam, lambda it: not is_flagged(it))
    )


def roc_curve(results: Sequence[ScoredSample]) -> LineChart:
    ham, spam = map(evidence_of, by_label(results))
    points: list[Point] = []
    if len(ham) and len(spam):
        cuts = np.unique(np.concatenate((ham, spam, [math.inf])))
        flagged = 100 - 100 * ham.searchsorted(cuts) / len(ham)
        points = list(zip(flagged, 100 * spam.searchsorted(cuts) / len(spam), strict=True))
    return LineChart(
        "ROC curve",
        "Every trade between the two errors that a fixed cut-off could make. Lower left is better.",
        _percent_axis("Ham flagged", len(ham)),
        _percent_axis("Spam missed", len(spam)),
        [Line("", "neutral", points)],
    )


def learning_curve(results: Sequence[ScoredSample]) -> LineChart:
    steps = max(min(_LEARNING_STEPS, len(results) // _FEWEST_A_STEP), 1)
    edges = [len(results) * step // steps for step in range(steps + 1)]
    flagged: list[Point] = []
    missed: list[Point] = []
    for start, end in pairwise(edges):
        for points, some in zip((flagged, missed), by_label(results[start:end]), strict=True):
            if mistakes := share(some, lambda result: result.is_mistake):
                points += [(start, mistakes.percent), (end, mistakes.percent)]
    return LineChart(
        "Learning curve",
        "The errors in each stretch of the run. Until the model is ready, spam is missed.",
        Axis("Messages scored", 0, max(len(results), 7)),
        _percent_axis("Errors", edges[1]),
        [Line("Ham flagged", "ham", flagged), Line("Spam missed", "spam", missed)],
    )


def score_histograms(results: Sequence[ScoredSample], tag_at: float) -> LineChart:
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
    return LineChart(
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
