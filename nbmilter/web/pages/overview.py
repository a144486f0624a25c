"""Traffic, verdicts, scores and corrections, and the state of the model and of IMAP."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from aiohttp import web

from nbmilter.config.values import DAY
from nbmilter.evaluation.charts import BarChart, Series, bar_chart
from nbmilter.operations.lesson_search import voters_like
from nbmilter.operations.status import read_status
from nbmilter.records import Label, Verdict
from nbmilter.store.domain_history import search_within
from nbmilter.store.held import HeldFilter
from nbmilter.store.history import HOUR
from nbmilter.store.imap_state import read_times
from nbmilter.store.ledger.queries import VoteFilter
from nbmilter.store.sql.database import SqlRow
from nbmilter.store.traffic import CHARTED_SCORES, Disposal, tally_traffic
from nbmilter.store.web.figures import (
    corrections_since,
    count_votes,
    traffic_by_hour,
    traffic_by_score,
)
from nbmilter.web.request import Access, PageRequest, Route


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


class PeriodFigures(NamedTuple):
    """The rows behind the charts, as `store.web.figures` describes them."""

    by_hour: list[SqlRow]
    by_score: list[SqlRow]
    corrections: list[SqlRow]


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
_DISPOSALS: dict[str, tuple[str, str]] = {
    Disposal.PASSED_ON: ("Passed on", "accent"),
    Disposal.HELD_FOR_SOME: ("Held for some", "ham"),
    Disposal.HELD: ("Held", "unsure"),
    Disposal.REJECTED: ("Rejected", "spam"),
    Disposal.DEFERRED: ("Deferred", "untrained"),
    Disposal.REFUSED: ("Refused by the next hop", "error"),
}
_VERDICTS: dict[str, tuple[str, str]] = {it: (it.capitalize(), str(it)) for it in Verdict}
_CORRECTIONS: dict[str, tuple[str, str]] = {
    Label.HAM: ("Good mail rescued", "spam"),
    Label.SPAM: ("Spam reported", "unsure"),
}
_RARE = (
    *(Verdict.UNTRAINED, Verdict.ERROR),
    *(Disposal.HELD_FOR_SOME, Disposal.DEFERRED, Disposal.REFUSED),
)


def show(request: PageRequest) -> web.Response:
    site, is_limited = request.site, request.domains.is_limited
    period = request.choice("period", SPANS) or "24h"
    span = SPANS[period]
    first = span.first_hour()
    figures = (_domain_figures if is_limited else _site_figures)(request, first)

    def column(hour: float) -> int:
        return int(hour - first) // span.hours_a_column

    def chart(kinds: Mapping[str, tuple[str, str]], tallies: dict[str, Counter[int]]) -> BarChart:
        return bar_chart(span.names(first), _series(kinds, tallies), span.ticks())

    disposals = _tally((it, column(hour), n) for hour, _, it, n in figures.by_hour)
    verdicts = _tally((it, column(hour), n) for hour, it, _, n in figures.by_hour)
    corrections = _tally((label, column(at // HOUR), 1) for label, at in figures.corrections)
    state = read_status(site.database, site.trainer)
    return request.render(
        "overview.html",
        period=period,
        spans=SPANS,
        state=state,
        held=_count_held(request) if is_limited else state.held,
        messages=sum(messages for *_, messages in figures.by_hour),
        delivered=disposals[Disposal.PASSED_ON].total() + disposals[Disposal.HELD_FOR_SOME].total(),
        spam=verdicts[Verdict.SPAM].total(),
        corrected={title: corrections[it].total() for it, (title, _) in _CORRECTIONS.items()},
        traffic=chart(_DISPOSALS, disposals),
        verdicts=chart(_VERDICTS, verdicts),
        scores=_score_chart(figures.by_score),
        corrections=chart(_CORRECTIONS, corrections),
        imap=_imap_state(request) if site.settings.imap.is_used and not is_limited else None,
    )


def _site_figures(request: PageRequest, first_hour: int) -> PeriodFigures:
    database = request.site.database
    return PeriodFigures(
        traffic_by_hour(database, first_hour),
        traffic_by_score(database, first_hour),
        corrections_since(database, first_hour * HOUR, None),
    )


def _domain_figures(request: PageRequest, first_hour: int) -> PeriodFigures:
    """The hourly counts know no domains, so these come from the history and reach no further."""
    database, domains = request.site.database, request.domains
    since = max(first_hour * HOUR, time.time() - request.site.settings.history.keep_days * DAY)
    counts = tally_traffic(search_within(domains, request.site.history, since=since)).items()
    theirs = VoteFilter(users=voters_like(database, "", domains), by_operators=False)
    return PeriodFigures(
        [(hour, verdict, disposal, n) for (hour, verdict, disposal, _), n in counts],
        [(score, verdict, n) for (_, verdict, _, score), n in counts],
        corrections_since(database, since, theirs),
    )


def _count_held(request: PageRequest) -> int:
    store = request.site.quarantine.store
    return store.count(HeldFilter(mailboxes=store.mailboxes_in(request.domains)))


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


def _series(kinds: Mapping[str, tuple[str, str]], tallies: dict[str, Counter[int]]) -> list[Series]:
    """The rarer kinds are named only if they occurred."""
    return [
        Series(name, colour, tallies[kind])
        for kind, (name, colour) in kinds.items()
        if tallies[kind] or kind not in _RARE
    ]


def _score_chart(rows: list[SqlRow]) -> BarChart:
    lowest = CHARTED_SCORES[0]
    tallies = _tally((verdict, score - lowest, messages) for score, verdict, messages in rows)
    names = [str(score) for score in CHARTED_SCORES]
    names[0], names[-1] = f"≤{names[0]}", f"≥{names[-1]}"
    return bar_chart(names, _series(_VERDICTS, tallies), range(0, len(names), 5))


ROUTES = [Route("GET", "/", show, Access.ANY_OPERATOR)]
