"""Sums for the page, taken in SQL so that their cost in Python does not grow with the site."""

from nbmilter.store.ledger.queries import VoteFilter
from nbmilter.store.sql.database import Database, SqlRow


def traffic_by_hour(database: Database, first_hour: int) -> list[SqlRow]:
    """Return rows of hour, verdict, disposal and messages."""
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


def corrections_since(database: Database, since: float, chosen: VoteFilter | None) -> list[SqlRow]:
    """Return the label and the time of each lesson that says that our verdict was wrong."""
    where = chosen.conditions() if chosen else None
    voted = f" AND id IN (SELECT lesson FROM votes WHERE {where})" if where else ""
    return database.rows(
        "SELECT label, taught_at FROM lessons WHERE label IN ('ham', 'spam') AND taught_at >= ? "
        "AND verdict IN ('ham', 'unsure', 'spam') AND (label = 'spam') <> (verdict = 'spam')"
        + voted,
        [since, *(where.values if where else ())],
    )


def count_votes(database: Database, chosen: VoteFilter) -> int:
    where = chosen.conditions()
    return int(database.value(f"SELECT COUNT(*) FROM votes WHERE {where}", where.values))
