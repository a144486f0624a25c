"""The steps of a migration that SQL cannot express. Each follows its version's statements."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from nbmilter.store.sql.search import search_form

if TYPE_CHECKING:
    from nbmilter.store.sql.database import Database

_ROWS_READ_AT_ONCE = 5000


def _fold_searchable_text(database: "Database") -> None:
    """Version 1 stored it in lower case only."""

    def unfolded(table: str, columns: str) -> Iterator[tuple[Any, ...]]:
        query = f"SELECT searchable, {columns} FROM {table}"
        for rows in database.stream(query, _ROWS_READ_AT_ONCE):
            yield from ((new, *row) for row in rows if (new := search_form(row[0])) != row[0])

    database.execute_many(
        "UPDATE history SET searchable = ? WHERE searchable = ? AND id = ?",
        list(unfolded("history", "id")),
    )
    database.execute_many(
        "UPDATE audit SET searchable = ? WHERE searchable = ? AND done_at = ?",
        list(unfolded("audit", "done_at")),
    )
    database.execute_many(
        "UPDATE held SET searchable = ?, shared_length = ? WHERE id = ?",
        [
            (new, len(search_form(old[:shared_length])), id)
            for new, old, shared_length, id in unfolded("held", "shared_length, id")
        ],
    )


UPGRADES: dict[int, Callable[["Database"], None]] = {2: _fold_searchable_text}
