"""The time by which things expire. It does not follow a clock that has leapt.

The database keeps the last time that was believed. A clock that is far from it is doubted, and
expiry goes by the uptime, until it comes back or has kept its new course for days of uptime.
"""

import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec

from nbmilter.config.values import DAY
from nbmilter.errors import StoreError
from nbmilter.mail.ids import first_id_at
from nbmilter.store.marks import read_mark, write_mark
from nbmilter.store.sql.database import Database

LARGEST_STEP = DAY
"""A smaller change is believed at once. It may be a night's downtime, and costs little if not."""
DOUBT_SECONDS = 3 * DAY
"""Long enough for someone to answer the alert after a weekend."""
MARK = "clock"
_SAVED_EVERY_SECONDS = 600
_EXPIRED_AT_ONCE = 10_000


class _Belief(msgspec.Struct):
    time: float
    boot: str
    uptime: float
    doubted_since: dict[str, float] = {}
    """For each boot of a host that disagrees, its uptime when it first did."""


def trusted_now(database: Database) -> float:
    """Return the time, or an earlier one while the clock is in doubt."""
    now = time.time()
    return now - max(clock_leap(database, now), 0)


def clock_leap(database: Database, now: float) -> float:
    """Return how far the clock is ahead of the believed time, or 0 if it is believed."""
    boot, uptime = _boot_id(), time.clock_gettime(time.CLOCK_BOOTTIME)
    belief = _read(database)
    if belief:
        # Uptime cannot be set, but it can be compared only within one boot of one host.
        elapsed = uptime - belief.uptime if belief.boot == boot else 0
        leap = now - belief.time - elapsed
        if abs(leap) > LARGEST_STEP:
            if boot not in belief.doubted_since:
                belief.doubted_since[boot] = uptime
                _write(database, belief)
            if uptime - belief.doubted_since[boot] < DOUBT_SECONDS:
                return leap
        elif abs(now - belief.time) < _SAVED_EVERY_SECONDS and not belief.doubted_since:
            return 0
    with suppress(StoreError):  # On a full disk, expiry is what makes room for this.
        _write(database, _Belief(now, boot, uptime))
    return 0


def arrival_time(database: Database, stamped: float) -> float:
    """Mail that is stamped by a clock that has leapt back must not expire when it returns."""
    belief = _read(database)
    return belief.time if belief and time.time() < belief.time - LARGEST_STEP else stamped


def expired_ids(database: Database, table: str, before: float) -> list[str]:
    """List mail that arrived before a time. Mail stamped with the future is aged from now on."""
    soon = time.time() + LARGEST_STEP
    future, stray = first_id_at(soon), "id >= ? AND received_at > ?"
    strays = database.rows(f"SELECT 1 FROM {table} WHERE {stray} LIMIT 1", (future, soon))
    if strays and not clock_leap(database, time.time()):
        restamp = f"UPDATE {table} SET received_at = ? WHERE {stray}"
        database.execute(restamp, (time.time(), future, soon))
    query = f"SELECT id FROM {table} WHERE {{}} AND received_at < ? LIMIT {_EXPIRED_AT_ONCE}"
    return [
        *database.column(query.format("id < ?"), (first_id_at(before), before)),
        *database.column(query.format("id >= ?"), (future, before)),
    ]


def _read(database: Database) -> _Belief | None:
    stored = read_mark(database, MARK)
    return msgspec.json.decode(stored, type=_Belief) if stored else None


def _write(database: Database, belief: _Belief) -> None:
    write_mark(database, MARK, msgspec.json.encode(belief).decode())


@cache
def _boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
