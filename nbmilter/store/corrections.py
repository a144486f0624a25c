"""What the memories are made from: corrections, and the operator's lessons that were news."""

import secrets
from collections.abc import Sequence
from typing import NamedTuple

from nbmilter.records import Label, VoteRank
from nbmilter.store.marks import write_mark
from nbmilter.store.sql.database import Database

_REVISION = "corrections"
_VOTES = (
    "SELECT lesson, identity, votes.label, voter, standing, voted_at "
    "FROM votes JOIN lessons ON id = lesson WHERE NOT undone AND"
)
_CORRECTION = f"standing = {VoteRank.CORRECTION:d} AND NOT undone"


class StandingVote(NamedTuple):
    """A vote that has not been undone, with its lesson."""

    lesson: int
    identity: bytes
    label: str
    user: str
    rank: int
    time: float


def note_new_corrections(database: Database) -> None:
    write_mark(database, _REVISION, secrets.token_hex(8))


class CorrectionStore:
    """Reads the ledger for the memories."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def revision(self) -> str:
        """Return a value that changes with every correction and refit, for followers to poll."""
        query = "SELECT generation, (SELECT value FROM marks WHERE name = ?) FROM ledger"
        return "{} {}".format(*self._database.rows(query, (_REVISION,))[0])

    def on_corrected_lessons(self) -> list[StandingVote]:
        query = f"{_VOTES} lesson IN (SELECT lesson FROM votes WHERE {_CORRECTION})"
        return list(map(StandingVote._make, self._database.rows(query)))

    def on_lessons(self, lessons: Sequence[int]) -> list[StandingVote]:
        return list(map(StandingVote._make, self._database.rows_in(f"{_VOTES} lesson IN", lessons)))

    def corrections(self, users: Sequence[str] | None) -> list[StandingVote]:
        """List the corrections of these users, in whatever case they were spelt, or everyone's."""
        query = f"{_VOTES} {_CORRECTION}"
        if users is None:
            return list(map(StandingVote._make, self._database.rows(query)))
        rows = self._database.rows_in(f"{query} AND lower(voter) IN", users)
        return list(map(StandingVote._make, rows))

    def misjudged_by_operator(self, label: Label, since: float, most: int) -> list[int]:
        """List the newest of the operator's lessons that had a wrong verdict or a weight."""
        query = (
            "SELECT id FROM lessons WHERE label = ? AND taught_at >= ? AND {} AND EXISTS (SELECT 1 "
            f"FROM votes WHERE lesson = id AND standing = {VoteRank.OPERATOR:d} AND NOT undone) "
            "ORDER BY taught_at DESC, id DESC LIMIT ?"
        )
        wrong = "verdict IN ('ham', 'unsure')" if label is Label.SPAM else "verdict = 'spam'"
        weighs = (
            "EXISTS (SELECT 1 FROM weights WHERE lesson = id "
            "AND generation = (SELECT generation FROM ledger))"
        )
        found = (
            self._database.column(query.format(it), (label, since, most)) for it in (wrong, weighs)
        )
        return sorted(set().union(*found))

    def senders_of_good_mail(self) -> list[str]:
        """List the From values of ham that nobody has called spam."""
        return self._database.column(
            "SELECT DISTINCT sender FROM extracts WHERE lesson IN "
            "(SELECT id FROM lessons WHERE label = 'ham') AND lesson NOT IN "
            "(SELECT lesson FROM votes WHERE label = 'spam' AND NOT undone)"
        )
