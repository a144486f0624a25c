"""Narrows a search of the history to the few blocks of entries that can hold its words.

A block is 64 entries in a row, and has a Bloom filter of the runs of up to four bytes in their
text. A segment is 256 blocks. Its filters are stored by hash, not by block, so a search reads 32
bytes of each segment for each run in its words. This needs nothing of the database but tables.

Segments are built in the background. Whoever adds or removes entries drops the segments that
cover them, and what no segment covers is searched row by row. So no search misses an entry.
"""

import time
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import chain, zip_longest
from operator import and_
from typing import Any, NamedTuple

from nbmilter.errors import StoreUnavailableError
from nbmilter.mail.ids import first_id_at
from nbmilter.store.sql.database import Conditions, Database, SqlRow, batches, marks

SEARCHED_TEXT = (
    "(searchable || lower(replace(replace(' ' || reply, "
    "' 250 2.0.0 Ok: queued as', ''), ' 250 2.0.0 Ok: accepted as', '')))"
)
"""The next hop's queue id is in its reply, whose usual wording would match every entry."""
BLOCK_ENTRIES = 64
SEGMENT_BLOCKS = 256

_HASH_BITS = 16
_HASHES_A_SLICE = 32
_SEGMENT_BYTES = (SEGMENT_BLOCKS << _HASH_BITS) // 8
# Lengths of runs, and a multiplier for each. A short word has few runs, so those get two hashes.
_RUNS = ((4, 0x9E3779B1), (3, 0x85EBCA6B), (3, 0xC2B2AE35), (2, 0x27D4EB2F), (1, 0x165667B1))
_HASHES_A_WORD = 24
_MOST_HASHES_READ = 64
_BLOCKS_A_QUERY = 16
_ROWS_A_QUERY = 256
# Workers write their entries in batches, so the newest ids are not all there yet.
_SETTLING_SECONDS = 60
_PAST_ALL_IDS = "g"


class IdRange(NamedTuple):
    """The ids above `after`, up to `last`."""

    after: str
    last: str


class HistoryIndex:
    """The tables of segments and slices."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def rows(
        self, columns: str, where: Conditions, wordings: list[list[str]], since: float | None
    ) -> Iterator[SqlRow]:
        """Yield the rows that meet `where`, newest first. `columns` start with the id.

        Each such row must have all the words of at least one of `wordings`.
        """
        select, oldest = f"SELECT {columns} FROM history WHERE {where}", first_id_at(since or 0)
        for some in self._candidates(wordings):
            ranges = [IdRange(max(it.after, oldest), it.last) for it in some if it.last > oldest]
            if not ranges:
                return
            if len(ranges) == 1:
                yield from self._rows_in(ranges[0], select, where.values)
                continue
            # With ORDER BY, the planner might read everything between the blocks.
            blocks = " OR ".join(["id > ? AND id <= ?"] * len(ranges))
            values = [*where.values, *chain.from_iterable(ranges)]
            yield from sorted(self._database.rows(f"{select} AND ({blocks})", values), reverse=True)

    def _rows_in(self, ids: IdRange, select: str, values: list[object]) -> Iterator[SqlRow]:
        below, last = "<=", ids.last
        while True:
            query = f"{select} AND id > ? AND id {below} ? ORDER BY id DESC LIMIT {_ROWS_A_QUERY}"
            yield from (rows := self._database.rows(query, [*values, ids.after, last]))
            if len(rows) < _ROWS_A_QUERY:
                return
            below, last = "<", rows[-1][0]

    def _candidates(self, wordings: list[list[str]]) -> Iterator[list[IdRange]]:
        """Yield, newest first, one range of any length or several blocks."""
        wanted = [_hashes_of(words, _MOST_HASHES_READ // len(wordings)) for words in wordings]
        if not all(wanted):
            yield [IdRange("", _PAST_ALL_IDS)]
            return
        slices = sorted({it // _HASHES_A_SLICE for hashes in wanted for it in hashes})
        with self._database.snapshot():
            segments = self._database.rows(
                "SELECT after_id, last_id, block_ends FROM history_segments ORDER BY last_id DESC"
            )
            query = (
                f"SELECT last_id, slice, bits FROM history_slices WHERE slice IN ({marks(slices)})"
            )
            stored = {(id, number): bits for id, number, bits in self._database.rows(query, slices)}

        def blocks_with(segment: str, hash: int) -> int:
            number, place = divmod(hash, _HASHES_A_SLICE)
            width = SEGMENT_BLOCKS // 8
            bits = stored[segment, number][place * width : (place + 1) * width]
            return int.from_bytes(bits, "little")

        covered_from = _PAST_ALL_IDS
        for after, last, block_ends in segments:
            if last != covered_from:
                yield [IdRange(last, covered_from)]
            covered_from, possible = after, 0
            for hashes in wanted:
                possible |= reduce(and_, (blocks_with(last, it) for it in hashes))
            if possible:
                edges = [after, *block_ends.split()]
                places = reversed(range(len(edges) - 1))
                blocks = [IdRange(*edges[at : at + 2]) for at in places if possible >> at & 1]
                yield from map(list, batches(blocks, _BLOCKS_A_QUERY))
        if covered_from:
            yield [IdRange("", covered_from)]

    def drop_over(self, ids: Sequence[str]) -> None:
        """Call this in the transaction that adds or removes these entries."""
        if ids:
            self._database.execute(
                "DELETE FROM history_segments WHERE last_id >= ? AND after_id < ?",
                (min(ids), max(ids)),
            )

    def extend(self) -> None:
        """Cover what lies between segments, and as much before and after them as fills one."""
        query = "SELECT after_id, last_id FROM history_segments ORDER BY last_id"
        covered_to = ""
        for after, last in self._database.rows(query):
            self._cover(IdRange(covered_to, after), to_its_end=bool(covered_to))
            covered_to = last
        settled = first_id_at(time.time() - _SETTLING_SECONDS)
        self._cover(IdRange(covered_to, settled), to_its_end=False)

    def _cover(self, gap: IdRange, *, to_its_end: bool) -> None:
        while ids := self._ids_in(gap, BLOCK_ENTRIES * SEGMENT_BLOCKS):
            if not to_its_end and len(ids) < BLOCK_ENTRIES * SEGMENT_BLOCKS:
                return
            try:
                self._database.require_room(_SEGMENT_BYTES)
            except StoreUnavailableError:
                return  # Held mail needs the room more, and searches work without.
            self._build(IdRange(gap.after, ids[-1]), ids)
            gap = IdRange(ids[-1], gap.last)

    def _build(self, segment: IdRange, ids: list[str]) -> None:
        import numpy as np  # Commands that only search start faster without it.

        database, ends = self._database, [block[-1] for block in batches(ids, BLOCK_ENTRIES)]
        filters = np.zeros((SEGMENT_BLOCKS, 1 << _HASH_BITS), bool)
        query = f"SELECT {SEARCHED_TEXT} FROM history WHERE id > ? AND id <= ?"
        for filter, block in zip(
            filters, zip([segment.after, *ends], ends, strict=False), strict=False
        ):
            text = " ".join(database.column(query, block)).encode()
            runs = np.ndarray((len(text),), "<u4", text + b"   ", 0, (1,))
            for length, multiplier in _RUNS:
                filter[_hash(runs, length, multiplier)] = True
        by_hash = np.packbits(filters, axis=0, bitorder="little").T
        slices = by_hash.reshape(len(by_hash) // _HASHES_A_SLICE, -1)
        rows = [(segment.last, number, bits.tobytes()) for number, bits in enumerate(slices)]
        with database.transaction():
            # A writer either has committed by now, or will see this segment and drop it.
            database.lock_table("history_segments")
            if self._ids_in(segment, len(ids) + 1) == ids:
                row = *segment, " ".join(ends)
                database.insert("history_segments", "after_id, last_id, block_ends", [row])
                database.insert("history_slices", "last_id, slice, bits", rows)

    def _ids_in(self, ids: IdRange, limit: int) -> list[str]:
        query = f"SELECT id FROM history WHERE id > ? AND id <= ? ORDER BY id LIMIT {limit:d}"
        return self._database.column(query, ids)


def _hashes_of(words: list[str], most: int) -> list[int]:
    """The words take turns, so that a long one does not crowd out the others."""
    turns = chain.from_iterable(zip_longest(*map(_hashes_of_word, words)))
    return [it for it in dict.fromkeys(turns) if it is not None][:most]


def _hashes_of_word(word: str) -> list[int]:
    """The longest runs say most."""
    data = word.encode()
    return [
        _hash(int.from_bytes(data[at : at + length], "little"), length, multiplier)
        for length, multiplier in _RUNS
        for at in range(len(data) - length + 1)
    ][:_HASHES_A_WORD]


def _hash(runs: Any, length: int, multiplier: int) -> Any:
    """Hash the first bytes of one little-endian number, or of each in an array."""
    return ((runs & (1 << 8 * length) - 1) * multiplier & 0xFFFFFFFF) >> 32 - _HASH_BITS
