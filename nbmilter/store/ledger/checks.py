"""What the guard made of people's lessons. Like the weights, that belongs to a generation."""

from collections.abc import Collection, Mapping
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import astuple

from nbmilter.records import Label, Vote, VoteRank
from nbmilter.store.sql.database import Database, batches

WHOLE = 100
# An operator's votes from these sources are single clicks, and may be slips.
_CLICKED_SOURCES = ("history", "release", "quarantine")
_IS_BULK = f"(standing = {VoteRank.OPERATOR:d} AND source NOT IN {_CLICKED_SOURCES})"
_SUPPORTS = "votes.label = lessons.label AND NOT undone"
CHECK_COLUMNS = "percent, harmful, kept_as"
CURRENT_GENERATION = "generation = (SELECT generation FROM ledger)"


class GuardCheck(Struct, frozen=True):
    """How much of a lesson the guard let into the model."""

    percent: Annotated[int, Meta(ge=0, le=WHOLE)]
    harmful: bool = False  # It failed by itself, and not just for its teacher's record.
    kept_as: Label | None = None  # If it was refused: the outvoted label that the model has.

    @property
    def is_cut(self) -> bool:
        return self.percent < WHOLE


def is_bulk(vote: Vote) -> bool:
    """Tell whether a vote came from the operator's `learn`, which the guard takes on trust."""
    return vote.rank is VoteRank.OPERATOR and vote.source not in _CLICKED_SOURCES


def label_in_model(label: Label | None, check: GuardCheck | None) -> Label | None:
    return check.kept_as if check and not check.percent else label


def check_from(percent: int, harmful: int, kept_as: str | None) -> GuardCheck:
    return GuardCheck(percent, bool(harmful), Label(kept_as) if kept_as else None)


class CheckStore:
    """The stored checks, and the lessons that a new one is made against."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def save(self, generation: int, checks: Mapping[int, GuardCheck | None]) -> None:
        for some in batches(list(checks.items())):
            with self._database.transaction():
                self._database.execute_many(
                    "DELETE FROM guard_checks WHERE generation = ? AND lesson = ?",
                    [(generation, lesson) for lesson, _ in some],
                )
                self._database.insert(
                    "guard_checks",
                    f"generation, lesson, {CHECK_COLUMNS}",
                    [(generation, lesson, *astuple(it)) for lesson, it in some if it],
                )

    def count(self, generation: int) -> int:
        query = "SELECT COUNT(*) FROM guard_checks WHERE generation = ?"
        return int(self._database.value(query, (generation,)))

    def guarded_lessons(self) -> list[int]:
        """List the lessons with a standing vote that is not taken on trust."""
        query = f"SELECT DISTINCT lesson FROM votes WHERE NOT undone AND NOT {_IS_BULK}"
        return self._database.column(query)

    def latest_of_others(self, label: Label, people: Collection[str], limit: int) -> list[int]:
        """List the newest lessons in the model that someone besides `people` gave this label."""
        # A person may vote under an address and under its local part.
        is_other = " AND ".join(["voter NOT IN (?, ?) AND SUBSTR(voter, 1, ?) <> ?"] * len(people))
        names = [v for it in people for v in (it, it.partition("@")[0], len(it) + 1, f"{it}@")]
        return self._database.column(
            # The concatenation makes the database walk back by id, and not sort the whole class.
            "SELECT id FROM lessons WHERE label || '' = ? AND EXISTS (SELECT 1 FROM votes "
            f"WHERE lesson = id AND {_SUPPORTS} AND ({_IS_BULK} OR {is_other})) "
            "AND NOT EXISTS (SELECT 1 FROM guard_checks "
            f"WHERE {CURRENT_GENERATION} AND lesson = id AND percent < {WHOLE}) "
            "ORDER BY id DESC LIMIT ?",
            (label, *names, limit),
        )

    def by_person(self, person: str | None = None) -> dict[str, dict[int, GuardCheck]]:
        """List the checks of everyone's lessons, or of one person's, by lesson and oldest first."""
        rows = self._database.rows(
            f"SELECT voter, id, {CHECK_COLUMNS} FROM guard_checks "
            "JOIN lessons ON id = guard_checks.lesson JOIN votes ON votes.lesson = id "
            f"WHERE {CURRENT_GENERATION} AND {_SUPPORTS} AND NOT {_IS_BULK} "
            f"{'' if person is None else 'AND voter = ?'} ORDER BY voted_at, place",
            () if person is None else (person,),
        )
        records: dict[str, dict[int, GuardCheck]] = {}
        for voter, lesson, *check in rows:
            records.setdefault(voter, {})[lesson] = check_from(*check)
        return records

    def refused(self) -> dict[Label, int]:
        rows = self._database.rows(
            "SELECT label, COUNT(*) FROM guard_checks JOIN lessons ON id = lesson "
            f"WHERE {CURRENT_GENERATION} AND percent = 0 GROUP BY label"
        )
        counts: dict[str, int] = dict(rows)
        return {label: counts.get(label, 0) for label in Label}
