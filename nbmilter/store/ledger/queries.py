"""Questions that people ask of the ledger: who taught what, and how often we were wrong."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from nbmilter.records import Label, Verdict, Vote, VoteRank
from nbmilter.store.ledger.checks import CURRENT_GENERATION, WHOLE
from nbmilter.store.ledger.edit import VOTE_COLUMNS, Lesson, LessonContent, load_lessons, vote_from
from nbmilter.store.sql.database import Conditions, Database, batches, page_clause


class VoteFilter(Struct, frozen=True):
    """Selects standing votes. Whatever is None matches all."""

    user: str | None = None
    source: str | None = None
    label: Label | None = None
    since: float | None = None
    until: float | None = None
    lesson: int | None = None
    users: frozenset[str] | None = None
    lessons: frozenset[int] | None = None
    by_operators: bool = True  # Whether their votes count, besides users' own.

    def conditions(self) -> Conditions:
        where = Conditions()
        where.add("undone = ?", False)
        where.add("voter = ?", self.user)
        where.add("source = ?", self.source)
        where.add("votes.label = ?", self.label)
        where.add("voted_at >= ?", self.since)
        where.add("voted_at < ?", self.until)
        where.add("votes.lesson = ?", self.lesson)
        where.add_among("voter", self.users)
        where.add_among("votes.lesson", self.lessons, "BIGINT")
        where.add("standing < ?", None if self.by_operators else VoteRank.OPERATOR.value)
        return where

    def matches(self, vote: Vote) -> bool:
        """Apply the same conditions, but for the lessons, to a vote in hand."""
        return (
            self.user in (None, vote.user)
            and (self.users is None or vote.user in self.users)
            and (self.by_operators or vote.rank is not VoteRank.OPERATOR)
            and self.source in (None, vote.source)
            and self.label in (None, vote.label)
            and (self.since is None or vote.time >= self.since)
            and (self.until is None or vote.time < self.until)
        )


class ListedVote(Struct, frozen=True):
    """A vote, with enough of its message to show in a list."""

    lesson: int
    vote: Vote
    decided: Label  # The lesson's label, which other votes may have settled otherwise.
    sender: str
    subject: str
    admitted_percent: int = WHOLE  # How much of the lesson the guard let into the model.

    @property
    def setback(self) -> str | None:
        """Say why the vote does not count in full, if it does not."""
        if self.vote.label is not self.decided:
            return "outvoted"
        if self.admitted_percent == WHOLE:
            return None
        return "reduced" if self.admitted_percent else "refused"


class ErrorCounts(Struct):
    """How often our verdict differed from the label that people later gave."""

    ham: int = 0
    ham_flagged: int = 0
    spam: int = 0
    spam_missed: int = 0


class LessonQueries:
    """Reads lessons and votes, without the ledger's lock."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def votes(
        self, chosen: VoteFilter, limit: int | None = None, skip: int = 0
    ) -> list[ListedVote]:
        """List votes, newest first."""
        where = chosen.conditions()
        page = page_clause(limit, skip)
        rows = self._database.rows(
            "SELECT lesson, (SELECT label FROM lessons WHERE id = lesson), sender, subject, "
            f"COALESCE((SELECT percent FROM guard_checks WHERE {CURRENT_GENERATION} "
            f"AND guard_checks.lesson = chosen.lesson), {WHOLE}), "
            f"{VOTE_COLUMNS} FROM (SELECT lesson, {VOTE_COLUMNS} FROM votes WHERE {where} "
            f"ORDER BY voted_at DESC, lesson DESC{page}) chosen JOIN extracts USING (lesson) "
            "ORDER BY voted_at DESC, lesson DESC",
            where.values,
        )
        return [
            ListedVote(lesson, vote_from(vote), Label(decided), sender, subject, percent)
            for lesson, decided, sender, subject, percent, *vote in rows
        ]

    def by_identity(self, identities: Sequence[bytes]) -> list[Lesson]:
        return load_lessons(self._database, "identity", identities)

    def by_id(self, ids: Sequence[int]) -> list[Lesson]:
        return load_lessons(self._database, "id", ids)

    def voters_by_lesson(self, chosen: VoteFilter) -> dict[int, list[str]]:
        where = chosen.conditions()
        voters: dict[int, list[str]] = {}
        query = f"SELECT lesson, voter FROM votes WHERE {where} ORDER BY lesson"
        for lesson, voter in self._database.rows(query, where.values):
            voters.setdefault(lesson, []).append(voter)
        return voters

    def labelled_among(self, identities: Sequence[bytes]) -> list[int]:
        query = "SELECT id FROM lessons WHERE label IS NOT NULL AND identity IN"
        return sorted({id for (id,) in self._database.rows_in(query, identities)})

    def voters(self) -> list[str]:
        """List everyone who has a vote, undone or not."""
        return self._database.column("SELECT DISTINCT voter FROM votes")

    def captions(self) -> list[tuple[int, str, str]]:
        """List each lesson's number, sender and subject."""
        return self._database.rows("SELECT lesson, sender, subject FROM extracts")

    def voted_on_by(self, user: str) -> list[int]:
        """List the lessons with a vote by `user`, undone or not, in whatever case it was spelt."""
        spellings = [voter for voter in self.voters() if voter.lower() == user.lower()]
        rows = self._database.rows_in("SELECT lesson FROM votes WHERE voter IN", spellings)
        return sorted({lesson for (lesson,) in rows})

    def count_voted_on(self) -> int:
        return int(self._database.value("SELECT COUNT(DISTINCT lesson) FROM votes"))

    def has_unvoted(self) -> bool:
        query = "SELECT 1 FROM lessons WHERE label IS NULL AND id NOT IN (SELECT lesson FROM votes)"
        return bool(self._database.rows(f"{query} LIMIT 1"))

    def everything(self) -> Iterator[tuple[Lesson, LessonContent | None]]:
        """Stream every lesson and tombstone, oldest first. Call it inside a snapshot."""
        for ids in batches(self._database.column("SELECT id FROM lessons ORDER BY id")):
            query = "SELECT lesson, sender, subject, packed FROM extracts WHERE lesson IN"
            kept = {id: text for id, *text in self._database.rows_in(query, ids)}
            for lesson in sorted(self.by_id(ids), key=lambda it: it.id):
                text = kept.get(lesson.id)
                yield lesson, LessonContent(lesson.identity, *text) if text else None

    def older_than(self, label: Label, time: float, limit: int) -> list[int]:
        query = "SELECT id FROM lessons WHERE label = ? AND taught_at < ? ORDER BY taught_at, id"
        return self._database.column(f"{query} LIMIT ?", (label, time, limit))

    def most_expendable(self, label: Label, limit: int) -> list[int]:
        query = "SELECT id FROM lessons WHERE label = ? ORDER BY corrects, taught_at, id LIMIT ?"
        return self._database.column(query, (label, limit))

    def last_taught(self) -> float | None:
        query = "SELECT MAX(taught_at) FROM lessons WHERE label = ?"
        return max(filter(None, (self._database.value(query, (it,)) for it in Label)), default=None)

    def error_counts(self, since: float) -> ErrorCounts:
        counts = ErrorCounts()
        for label, verdict, number in self._database.rows(
            "SELECT label, verdict, COUNT(*) FROM lessons WHERE label IS NOT NULL "
            "AND taught_at >= ? AND verdict IN ('ham', 'unsure', 'spam') GROUP BY label, verdict",
            (since,),
        ):
            if label == Label.HAM:
                counts.ham += number
                counts.ham_flagged += number * (verdict == Verdict.SPAM)
            else:
                counts.spam += number
                counts.spam_missed += number * (verdict != Verdict.SPAM)
        return counts
