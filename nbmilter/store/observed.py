"""Our verdicts in observe mode, against those of the filter that still decides."""

from msgspec import Struct

from nbmilter.records import Verdict
from nbmilter.store.history import HistoryEntry
from nbmilter.store.sql.database import Conditions, Database, columns_of, page_clause

NO_HEADER = "none"
_IS_SCORED = f"verdict NOT IN ('{Verdict.UNTRAINED}', '{Verdict.ERROR}')"
_WE_FLAGGED = f"(verdict = '{Verdict.SPAM}')"
_OTHER_FLAGGED = f"(other_verdict = '{Verdict.SPAM}')"


class FilterComparison(Struct):
    """How many observed messages each filter called spam. Unsure is not spam."""

    both_spam: int
    neither_spam: int
    only_nbmilter: int
    only_other: int
    # Rspamd marks only spam by default, so these count as mail that the other filter passed.
    without_header: int
    unscored: int  # Left out of the other counts.

    @property
    def compared(self) -> int:
        return self.both_spam + self.neither_spam + self.only_nbmilter + self.only_other


def compare_filters(database: Database, since: float | None) -> FilterComparison:
    where = _observed(since)
    counts = [
        f"{_IS_SCORED} AND {condition}"
        for condition in (
            f"{_WE_FLAGGED} AND {_OTHER_FLAGGED}",
            f"NOT {_WE_FLAGGED} AND NOT {_OTHER_FLAGGED}",
            f"{_WE_FLAGGED} AND NOT {_OTHER_FLAGGED}",
            f"NOT {_WE_FLAGGED} AND {_OTHER_FLAGGED}",
            f"other_verdict = '{NO_HEADER}'",
        )
    ]
    columns = ", ".join(f"COUNT(*) FILTER (WHERE {it})" for it in (*counts, f"NOT ({_IS_SCORED})"))
    (row,) = database.rows(f"SELECT {columns} FROM history WHERE {where}", where.values)
    return FilterComparison(*row)


def disagreements(database: Database, since: float | None, limit: int | None) -> list[HistoryEntry]:
    """List the messages that only one of the filters called spam, newest first."""
    where = _observed(since)
    rows = database.rows(
        f"SELECT {columns_of(HistoryEntry)} FROM history WHERE {where} AND {_IS_SCORED} "
        f"AND {_WE_FLAGGED} <> {_OTHER_FLAGGED} ORDER BY id DESC{page_clause(limit, 0)}",
        where.values,
    )
    return [HistoryEntry(*row) for row in rows]


def _observed(since: float | None) -> Conditions:
    where = Conditions()
    where.add("other_verdict <> ?", "")
    where.add("received_at >= ?", since)
    return where
