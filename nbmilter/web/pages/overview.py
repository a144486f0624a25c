"""Traffic, verdicts, scores and error rates, and the state of the model and of IMAP."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from aiohttp import web

from nbmilter.config.values import DAY
from nbmilter.evaluation.charts import BarChart, Series, bar_chart
from nbmilter.operations.status import ERROR_WINDOW_DAYS, read_status
from nbmilter.records import Action, Label, Verdict
from nbmilter.store.history import CHARTED_SCORES, HOUR
from nbmilter.store.imap_state import read_times
from nbmilter.store.ledger.queries import VoteFilter
from nbmilter.store.sql.database import Database
from nbmilter.store.web.figures import (
    count_votes,
    labels_by_step,
    traffic_by_hour,
    traffic_by_score,
)
from nbmilter.web.request import PageRequest, Route


class ChartPeriod(NamedTuple):
    """A stretch of time up to now, in columns that start on the local clock's round hours."""

    title: str
    columns: int
    hours_a_column: int
    format: str
    columns_a_tick: int

    def first_hour(self) -> int:
        now = time.time()
        into_column = time.localtime(now).tm_hour % self.hours_a_column
        return int(now // HOUR) - into_column - (self.columns - 1) * self.hours_a_column

    def names(self, first_hour: int) -> list[str]:
        hours = range(first_hour, first_hour + self.columns * self.hours_a_column)
        starts = hours[:: self.hours_a_column]
        return [time.strftime(self.format, time.localtime(hour * HOUR)) for hour in starts]

    def ticks(self) -> range:
        return range(self.columns_a_tick // 2, self.columns, self.columns_a_tick)


class ImapState(NamedTuple):
    """How up to date the IMAP mailboxes are."""

    mailboxes: int
    late: int
    last_read: float | None
    lessons: int  # In the last day.


_POLLS_UNTIL_LATE = 3
SPANS = {
    "24h": ChartPeriod("24 hours", 24, 1, "%H:%M", 6),
    "7d": ChartPeriod("7 days", 28, 6, "%a %H:%M", 8),
    "30d": ChartPeriod("30 days", 30, 24, "%-d %b", 8),
}
_ERROR_SPAN = SPANS["30d"]
_ACTIONS = {
    Action.FORWARD: ("Passed on", "accent"),
    Action.QUARANTINE: ("Held", "unsure"),
    Action.REJECT: ("Rejected", "spam"),
}
_VERDICTS = {verdict: (verdict.capitalize(), str(verdict)) for verdict in Verdict}


def show(request: PageRequest) -> web.Response:
    database = request.site.database
    period = request.choice("period", SPANS) or "24h"
    span = SPANS[period]
    first = span.first_hour()
    rows = [
        ((hour - first) // span.hours_a_column, verdict, action, messages)
        for hour, verdict, action, messages in traffic_by_hour(database, first)
    ]
    by_action = _tally((action, column, n) for column, _, action, n in rows)
    by_verdict = _tally((verdict, column, n) for column, verdict, _, n in rows)
    names = span.names(first)
    return request.render(
        "overview.html",
        period=period,
        spans=SPANS,
        state=read_status(database, request.site.trainer),
        error_days=ERROR_WINDOW_DAYS,
        messages=sum(messages for *_, messages in rows),
        spam=by_verdict[Verdict.SPAM].total(),
        traffic=bar_chart(names, _series(_ACTIONS, by_action), span.ticks()),
        verdicts=bar_chart(names, _series(_VERDICTS, by_verdict), span.ticks()),
        scores=_score_chart(database, first),
        errors=_error_chart(database),
        imap=_imap_state(request) if request.site.settings.imap.is_used else None,
    )


def _imap_state(request: PageRequest) -> ImapState:
    database, now = request.site.database, time.time()
    read_at = read_times(database).values()
    late_before = now - _POLLS_UNTIL_LATE * request.site.settings.imap.poll_seconds
    return ImapState(
        mailboxes=len(read_at),
        late=sum(at < late_before for at in read_at),
        last_read=max(read_at, default=None),
        lessons=count_votes(database, VoteFilter(source="imap", since=now - DAY)),
    )


def _tally(counts: Iterable[tuple[str, int, int]]) -> dict[str, Counter[int]]:
    tallies: dict[str, Counter[int]] = defaultdict(Counter)
    for kind, column, number in counts:
        tallies[kind][column] += number
    return tallies


def _series(
    kinds: Mapping[Action, tuple[str, str]] | Mapping[Verdict, tuple[str, str]],
    tallies: dict[str, Counter[int]],
) -> list[Series]:
    """The rarer kinds are named only if they occurred."""
    return [
        Series(name, colour, tallies[kind])
        for kind, (name, colour) in kinds.items()
        if tallies[kind] or kind not in (Verdict.UNTRAINED, Verdict.ERROR)
    ]


def _score_chart(database: Database, first_hour: int) -> BarChart:
    lowest = CHARTED_SCORES[0]
    rows = traffic_by_score(database, first_hour)
    tallies = _tally((verdict, score - lowest, messages) for score, verdict, messages in rows)
    names = [str(score) for score in CHARTED_SCORES]
    names[0], names[-1] = f"≤{names[0]}", f"≥{names[-1]}"
    return bar_chart(names, _series(_VERDICTS, tallies), range(0, len(names), 5))


def _error_chart(database: Database) -> BarChart:
    span = _ERROR_SPAN
    first = span.first_hour()
    flagged, missed = {}, {}
    for column, label, labelled, called_spam in labels_by_step(
        database, first, span.hours_a_column, span.columns
    ):
        if labelled and label == Label.HAM:
            flagged[column] = 100 * called_spam / labelled
        elif labelled:
            missed[column] = 100 * (labelled - called_spam) / labelled
    series = [Series("Good mail flagged", "spam", flagged), Series("Spam missed", "unsure", missed)]
    show = "{:.3g}%".format
    return bar_chart(span.names(first), series, span.ticks(), stacked=False, show=show)


ROUTES = [Route("GET", "/", show)]
