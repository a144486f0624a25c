"""The stored text behind a list of lessons."""

from collections.abc import Iterator, Sequence

from nbmilter.store.sql.database import Database, batches


def packed_extracts(database: Database, lessons: Sequence[int]) -> Iterator[tuple[int, bytes]]:
    for some in batches(lessons):
        yield from database.rows_in("SELECT lesson, packed FROM extracts WHERE lesson IN", some)
