"""One locked transaction on the ledger: lessons are read, changed in memory, then written."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from msgspec import Struct, json
from msgspec.structs import astuple

from nbmilter.records import Label, Verdict, Vote, VoteRank
from nbmilter.store.corrections import note_new_corrections
from nbmilter.store.ledger.checks import (
    CHECK_COLUMNS,
    CURRENT_GENERATION,
    GuardCheck,
    check_from,
    label_in_model,
)
from nbmilter.store.ledger.state import Change, Ledger
from nbmilter.store.sql.database import Database, columns_of


class Lesson(Struct):
    """One message in the ledger, with its votes and the label and weight that they give it."""

    id: int
    identity: bytes
    label: Label | None = None
    taught_at: float = 0
    corrects: bool = False
    verdict: Verdict | None = None  # What the filter had said, where that is known.
    weight: int = 0
    votes: dict[str, Vote] = {}
    places: dict[str, int] = {}  # Where each user's vote comes among all that were ever cast.
    replaced: dict[str, list[Vote]] = {}  # By user, the votes that `undo` can bring back.
    check: GuardCheck | None = None


class LessonContent(Struct):
    """What a lesson keeps of a message."""

    identity: bytes
    sender: str
    subject: str
    packed: bytes
    verdict: Verdict | None = None


VOTE_COLUMNS = "label, voter, source, standing, voted_at, capped, undone"
_MOST_REPLACED_KEPT = 20
_LESSON_COLUMNS = "id, identity, label, taught_at, corrects, verdict"


def vote_from(row: Sequence[Any]) -> Vote:
    label, user, source, rank, time, capped, undone = row
    return Vote(Label(label), user, source, VoteRank(rank), time, bool(capped), bool(undone))


def load_lessons(database: Database, key: str, values: Sequence[object]) -> list[Lesson]:
    """Load lessons with their weights and votes, by `id` or by `identity`."""
    rows = database.rows_in(
        f"SELECT {_LESSON_COLUMNS}, (SELECT weight FROM weights WHERE lesson = id "
        f"AND generation = (SELECT generation FROM ledger)) FROM lessons WHERE {key} IN",
        values,
    )
    lessons = {
        id: Lesson(id, identity, label and Label(label), at, bool(corrects), said, weight or 0)
        for id, identity, label, at, corrects, verdict, weight in rows
        for said in [verdict and Verdict(verdict)]
    }
    query = f"SELECT lesson, place, replaced, {VOTE_COLUMNS} FROM votes WHERE lesson IN"
    for lesson, place, replaced, *columns in database.rows_in(query, list(lessons)):
        vote = vote_from(columns)
        lessons[lesson].votes[vote.user] = vote
        lessons[lesson].places[vote.user] = place
        if replaced:
            lessons[lesson].replaced[vote.user] = json.decode(replaced, type=list[Vote])
    query = f"SELECT lesson, {CHECK_COLUMNS} FROM guard_checks WHERE {CURRENT_GENERATION}"
    for lesson, *check in database.rows_in(f"{query} AND lesson IN", list(lessons)):
        lessons[lesson].check = check_from(*check)
    return list(lessons.values())


class LedgerEdit:
    """Changes to lessons, held in memory under the ledger's lock until `flush`."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._database = ledger.database
        self.state = ledger.state(lock=True)
        self._first_new_id = self.state.last_lesson + 1
        self._lessons: dict[int, Lesson] = {}
        self._loaded: dict[int, Lesson] = {}
        self._contents: dict[int, LessonContent] = {}
        self._changes: list[Change] = []
        self._checks: dict[int, GuardCheck | None] = {}

    def by_identity(self, identities: Sequence[bytes]) -> dict[bytes, Lesson]:
        return {lesson.identity: lesson for lesson in self._load("identity", identities)}

    def by_id(self, ids: Sequence[int]) -> list[Lesson]:
        self._load("id", ids)
        return [self._loaded[id] for id in sorted(set(ids)) if id in self._loaded]

    def _load(self, key: str, values: Sequence[object]) -> list[Lesson]:
        """A lesson is one object throughout, so that no change is made to a stale copy."""
        found = load_lessons(self._database, key, values)
        return [self._loaded.setdefault(lesson.id, lesson) for lesson in found]

    def create(self, identity: bytes) -> Lesson:
        self.state.last_lesson += 1
        lesson = self._loaded[self.state.last_lesson] = Lesson(self.state.last_lesson, identity)
        return lesson

    def put_vote(self, lesson: Lesson, vote: Vote, place: int | None = None) -> None:
        """A vote that replaces a standing one keeps its place. Any other comes last by default.

        Only an operator's vote remembers those that it replaced. Any other must stay on record
        once it is undone, or a rescan of the mailbox would cast it again.
        """
        earlier = lesson.votes.get(vote.user)
        older = lesson.replaced.pop(vote.user, [])
        if earlier and not earlier.undone and vote.rank is VoteRank.OPERATOR:
            lesson.replaced[vote.user] = [*older, earlier][-_MOST_REPLACED_KEPT:]
        if earlier is None or earlier.undone:
            place = lesson.places[vote.user] = place or self.state.last_place + 1
            self.state.last_place = max(self.state.last_place, place)
        lesson.votes[vote.user] = vote

    def keep_content(self, lesson: Lesson, content: LessonContent) -> None:
        """Keep the text unless there is some: an index must subtract just what it added."""
        self._contents.setdefault(lesson.id, content)

    def packed_extract(self, lesson: Lesson) -> bytes:
        stored = None
        if lesson.id < self._first_new_id:
            query = "SELECT packed FROM extracts WHERE lesson = ?"
            stored = self._database.value(query, (lesson.id,))
        return stored or self._contents[lesson.id].packed

    def capped_votes(self, user: str, rank: VoteRank, since: float, until: float) -> int:
        query = (
            "SELECT COUNT(*) FROM votes WHERE voter = ? AND voted_at > ? AND voted_at < ? "
            "AND standing = ? AND capped"
        )
        return int(self._database.value(query, (user, since, until, rank)))

    def save(
        self, lesson: Lesson, label: Label | None, weight: int, check: GuardCheck | None
    ) -> None:
        """Store the lesson's votes, and give it this label, weight and check."""
        self._lessons[lesson.id] = lesson
        if (label, weight, check) == (lesson.label, lesson.weight, lesson.check):
            return
        state = self.state
        state.position += 1
        self._changes.append(
            Change(state.position, lesson.id, lesson.label, lesson.weight, label, weight)
        )
        state.spam += (label is Label.SPAM) - (lesson.label is Label.SPAM)
        state.ham += (label is Label.HAM) - (lesson.label is Label.HAM)
        state.count_refusal(lesson.label, label_in_model(lesson.label, lesson.check), -1)
        state.count_refusal(label, label_in_model(label, check))
        if not state.unweighed:
            state.weighed_spam, state.weighed_ham = state.counts_in_model()
        if check != lesson.check:
            self._checks[lesson.id] = check
        lesson.label, lesson.weight, lesson.check = label, weight, check

    def flush(self) -> None:
        lessons = self._lessons.values()
        if not lessons:
            return
        database = self._database
        database.insert(
            "lessons",
            _LESSON_COLUMNS,
            [
                (it.id, it.identity, it.label, it.taught_at, it.corrects, it.verdict)
                for it in lessons
            ],
            "ON CONFLICT (id) DO UPDATE SET label = excluded.label, corrects = excluded.corrects, "
            "taught_at = excluded.taught_at, verdict = excluded.verdict",
        )
        database.insert(
            "extracts",
            "lesson, sender, subject, packed",
            [(id, kept.sender, kept.subject, kept.packed) for id, kept in self._contents.items()],
            "ON CONFLICT DO NOTHING",
        )
        database.execute_many(
            "DELETE FROM votes WHERE lesson = ?",
            [(lesson.id,) for lesson in lessons if lesson.id < self._first_new_id],
        )
        database.insert(
            "votes",
            f"lesson, place, replaced, {VOTE_COLUMNS}",
            [
                (
                    lesson.id,
                    lesson.places[user],
                    _as_json(lesson.replaced.get(user)),
                    *astuple(vote),
                )
                for lesson in lessons
                for user, vote in lesson.votes.items()
            ],
        )
        database.insert("changes", columns_of(Change), list(map(astuple, self._changes)))
        self._ledger.save_weights(
            self.state.generation,
            {c.lesson: c.new_weight for c in self._changes if c.new_weight != c.old_weight},
        )
        self._ledger.checks.save(self.state.generation, self._checks)
        changes_ham = any(Label.HAM in (it.old_label, it.new_label) for it in self._changes)
        if changes_ham and not self.state.unweighed:
            self.state.recent_ham_weight = self._ledger.recent_ham_weight(self.state.generation)
        self._ledger.save_state(self.state)
        ranks = (vote.rank for lesson in lessons for vote in lesson.votes.values())
        if any(rank is not VoteRank.AGREEMENT for rank in ranks):
            note_new_corrections(database)


def _as_json(votes: list[Vote] | None) -> str | None:
    return json.encode(votes).decode() if votes else None


@contextmanager
def edit_ledger(ledger: Ledger) -> Iterator[LedgerEdit]:
    with ledger.transaction():
        edit = LedgerEdit(ledger)
        yield edit
        edit.flush()
