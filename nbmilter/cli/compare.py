"""`compare`."""

from collections.abc import Iterator

import click
from msgspec.structs import asdict

from nbmilter.cli.arguments import MOMENT
from nbmilter.cli.context import Context
from nbmilter.cli.output import (
    iso_time,
    json_option,
    limit_option,
    local_time,
    write_json,
    write_line,
    write_table,
)
from nbmilter.store.history import HistoryEntry
from nbmilter.store.observed import FilterComparison, compare_filters, disagreements
from nbmilter.text import counted


@click.command()
@click.option("--since", type=MOMENT, help="Only from this time on: 2027-01-31, 12h, 7d.")
@limit_option
@json_option
@click.pass_obj
def compare(context: Context, since: float | None, limit: int | None, as_json: bool) -> None:
    """List and count the mail on which nbmilter and your other filter disagree.

    It covers mail that came under policy.observe, with the headers of SpamAssassin, Rspamd or
    bogofilter. --limit shortens the list, and not the counts.
    """
    with context.database.snapshot():
        counts = compare_filters(context.database, since)
        found = disagreements(context.database, since, limit)
    if as_json:
        listed = list(map(_described, found))
        write_json({"compared": counts.compared, **asdict(counts), "disagreements": listed})
        return
    if found:
        headings = ("ID", "TIME", "NBMILTER", "SCORE", "OTHER", "FROM", "SUBJECT")
        write_table(headings, map(_row, found), "")
    for line in _summary(counts):
        write_line(line)


def _described(it: HistoryEntry) -> dict[str, object]:
    return {
        "id": it.id,
        "received_at": iso_time(it.received_at),
        "verdict": it.verdict,
        "score": it.score,
        "other_verdict": it.other_verdict,
        "sender": it.sender,
        "recipients": it.recipients.splitlines(),
        "subject": it.subject,
    }


def _row(it: HistoryEntry) -> tuple[str, ...]:
    when, score = local_time(it.received_at), f"{it.score:.1f}"
    return it.id, when, it.verdict, score, it.other_verdict, it.sender or "<>", it.subject


def _summary(counts: FilterComparison) -> Iterator[str]:
    if counts.compared:
        yield (
            f"Of {counted(counts.compared, 'message')}, both filters flagged {counts.both_spam:,} "
            f"and passed {counts.neither_spam:,}."
        )
        yield (
            f"Only nbmilter flagged {counts.only_nbmilter:,}, "
            f"and only the other filter {counts.only_other:,}."
        )
    if counts.without_header:
        yield f"{counts.without_header:,} had no header from the other filter, and count as passed."
        if counts.without_header == counts.compared:
            yield "That is all of them. Does the other filter run before nbmilter?"
    if counts.unscored:
        yield f"Left out {counts.unscored:,} that nbmilter could not score; see `nbmilter status`."
    elif not counts.compared:
        yield "No observed mail. It needs policy.observe, and history.keep_days above 0."
