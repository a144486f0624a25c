"""What the ledger's lessons say of a sender."""

from collections.abc import Sequence

from nbmilter.records import Label
from nbmilter.store.sql.database import Database


def senders_taught_as(database: Database, label: Label, senders: Sequence[str]) -> set[str]:
    """Return those of these From values that some lesson with this label has."""
    query = (
        "SELECT 1 FROM extracts WHERE sender = ? "
        "AND (SELECT label FROM lessons WHERE id = lesson) = ? LIMIT 1"
    )
    return {it for it in set(senders) if it and database.rows(query, (it, label))}
