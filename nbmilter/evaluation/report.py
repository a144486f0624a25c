"""The evaluation as one HTML file, which has no script and loads nothing."""

from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined
from msgspec import Struct

from nbmilter.evaluation import charts
from nbmilter.evaluation.measures import Rate, Summary, by_label, percent, share
from nbmilter.evaluation.replay import ScoredSample
from nbmilter.records import Verdict

_THRESHOLDS = (0, 2.5, 4, 5, 6, 7.5, 10, 12.5, 15, 20)


class Cost(Struct, frozen=True):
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
        charts=[
            charts.roc_curve(results),
            charts.learning_curve(results),
            charts.score_histograms(counted, tag_at),
        ],
        width=charts.WIDTH,
        height=charts.HEIGHT,
    )


def _cost(results: Sequence[ScoredSample], threshold: float) -> Cost:
    def is_flagged(result: ScoredSample) -> bool:
        return result.score >= threshold and result.verdict is not Verdict.UNTRAINED

    ham, spam = by_label(results)
    return Cost(threshold, share(ham, is_flagged), share(spam, lambda it: not is_flagged(it)))
