"""Sums for the page, taken in SQL so that their cost in Python does not grow with the site."""

from nbmilter.store.history import HOUR
from nbmilter.store.ledger.queries import VoteFilter
from nbmilter.store.sql.database import Database, SqlRow


def traffic_by_hour(database: Database, first_hour: int) -> list[SqlRow]:
    """Return rows of hour, verdict, action and messages."""
    return database.rows(
        "SELECT hour, verdict, action, CAST(SUM(messages) AS BIGINT) FROM traffic "
        "WHERE hour >= ? GROUP BY hour, verdict, action",
        (first_hour,),
    )


def traffic_by_score(database: Database, first_hour: int) -> list[SqlRow]:
    """Return rows of score, verdict and messages."""
    return database.rows(
        "SELECT score, verdict, CAST(SUM(messages) AS BIGINT) FROM traffic "
        "WHERE hour >= ? GROUP BY score, verdict",
        (first_hour,),
    )


def labels_by_step(database: Database, first_hour: int, hours: int, steps: int) -> list[SqlRow]:
    """Return rows of step, label, judged messages given that label, and those we called spam."""
    # A range of the index for each step and label spares the sort that GROUP BY would need.
    one = (
        "SELECT {step:d}, '{label}', COUNT(*), COUNT(*) FILTER (WHERE verdict = 'spam') "
        "FROM lessons WHERE label = '{label}' AND taught_at >= {start:d} AND taught_at < {end:d} "
        "AND verdict IN ('ham', 'unsure', 'spam')"
    )
    parts = [
        one.format(step=step, label=label, start=start, end=start + hours * HOUR)
        for step in range(steps)
        for start in [(first_hour + step * hours) * HOUR]
        for label in ("ham", "spam")
    ]
    return database.rows(" UNION ALL ".join(parts))


def count_votes(database: Database, chosen: VoteFilter) -> int:
    where = chosen.conditions()
    return int(database.value(f"SELECT COUNT(*) FROM votes WHERE {where}", where.values))
