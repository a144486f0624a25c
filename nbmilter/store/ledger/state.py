"""The ledger as the index needs it: its state, its weights and its change log.

A weight is signed: positive for spam, negative for ham.
"""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager

from msgspec import Struct
from msgspec.structs import astuple

from nbmilter.records import Label, LessonCounts
from nbmilter.store.ledger.checks import CheckStore
from nbmilter.store.sql.database import ROWS_AT_ONCE, Database, batches, columns_of

RECENT_HAM = 20
"""How many of the latest ham lessons `recent_ham_weight` is the mean of."""


class LedgerState(Struct):
    """The ledger's one row of totals. Each refit starts a generation."""

    generation: int
    position: int
    last_lesson: int
    spam: int
    ham: int
    # The counts that the weights stand for. They stay behind while `unweighed` is set.
    weighed_spam: int
    weighed_ham: int
    fitted_spam: int
    fitted_ham: int
    unweighed: bool  # Some lessons changed without being weighed, so a refit is due.
    tokenizer: int
    fingerprint: str  # Of the model that computed the weights.
    daemon_fingerprint: str  # Of the daemon that started last, and when it last said so.
    daemon_seen_at: float
    refits_asked: int  # Tells a running refit that what it read is no longer enough.
    last_place: int
    # How many fewer lessons of a class the model has than the ledger, because of refusals.
    uncounted_spam: int
    uncounted_ham: int
    recent_ham_weight: int  # It stays behind with the weighed counts.

    def count_refusal(self, label: Label | None, in_model: Label | None, step: int = 1) -> None:
        """Note a lesson whose label the model may lack. A `step` of -1 takes the note back."""
        self.uncounted_spam += step * ((label is Label.SPAM) - (in_model is Label.SPAM))
        self.uncounted_ham += step * ((label is Label.HAM) - (in_model is Label.HAM))

    def counts_in_model(self) -> tuple[int, int]:
        return self.spam - self.uncounted_spam, self.ham - self.uncounted_ham

    def ask_for_refit(self) -> None:
        """Make a refit due, which one that has already begun does not settle."""
        self.unweighed = True
        self.refits_asked += 1

    def lesson_counts(self, *, weighed: bool = False, without: Label | None = None) -> LessonCounts:
        spam, ham = (self.weighed_spam, self.weighed_ham) if weighed else self.counts_in_model()
        if without and not self.unweighed:
            spam, ham = spam - (without is Label.SPAM), ham - (without is Label.HAM)
        return LessonCounts(spam, ham, self.fitted_spam, self.fitted_ham, self.recent_ham_weight)


class Change(Struct):
    """An entry in the log by which every host's index follows the ledger."""

    position: int
    lesson: int
    old_label: str | None
    old_weight: int
    new_label: str | None
    new_weight: int


_STATE = columns_of(LedgerState)
_SAVE_STATE = "UPDATE ledger SET " + ", ".join(f"{f} = ?" for f in LedgerState.__struct_fields__)


class Ledger:
    """The stored state, weights and change log."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.checks = CheckStore(database)
        self.snapshot, self.transaction = database.snapshot, database.transaction

    def refit_lock(self, *, wait: bool = False) -> AbstractContextManager[bool]:
        return self.database.exclusive("refit", wait=wait)

    def state(self, *, lock: bool = False) -> LedgerState:
        locking = self.database.for_update if lock else ""
        state = LedgerState(*self.database.rows(f"SELECT {_STATE} FROM ledger{locking}")[0])
        state.unweighed = bool(state.unweighed)
        return state

    def save_state(self, state: LedgerState) -> None:
        self.database.execute(_SAVE_STATE, astuple(state))

    def changes_after(self, position: int) -> list[Change]:
        query = f"SELECT {columns_of(Change)} FROM changes WHERE position > ? ORDER BY position"
        return [Change(*row) for row in self.database.rows(query, (position,))]

    def lesson_ids(self, label: Label) -> list[int]:
        return [id for id, it in self.labels().items() if it is label]

    def labels(self) -> dict[int, Label]:
        """List the lessons in the order of teaching, as if undone votes had never been cast."""
        rows = self.database.rows(
            "SELECT id, lessons.label FROM lessons JOIN votes ON lesson = id "
            "WHERE lessons.label IS NOT NULL AND NOT undone GROUP BY id ORDER BY MIN(place), id"
        )
        return {id: Label(label) for id, label in rows}

    def summed_weights(self, generation: int) -> tuple[int, int]:
        """Return the spam's and the ham's, both positive."""
        query = "SELECT weight > 0, SUM(weight) FROM weights WHERE generation = ? GROUP BY 1"
        sums: dict[bool, int] = dict(self.database.rows(query, (generation,)))
        return int(sums.get(True, 0)), -int(sums.get(False, 0))

    def recent_ham_weight(self, generation: int) -> int:
        """Return the mean weight of the latest ham lessons, leaving out those that were refused."""
        weights = self.database.column(
            "SELECT (SELECT -weight FROM weights WHERE generation = ? AND lesson = votes.lesson) "
            "FROM votes WHERE label = 'ham' AND NOT undone "
            "AND (SELECT lessons.label FROM lessons WHERE id = votes.lesson) = 'ham' "
            "AND NOT EXISTS (SELECT 1 FROM votes earlier WHERE earlier.lesson = votes.lesson "
            "AND earlier.label = 'ham' AND NOT earlier.undone AND earlier.place < votes.place) "
            "AND NOT EXISTS (SELECT 1 FROM guard_checks "
            "WHERE generation = ? AND lesson = votes.lesson AND percent = 0) "
            "ORDER BY place DESC LIMIT ?",
            (generation, generation, RECENT_HAM),
        )
        return int(sum(weight or 0 for weight in weights)) // RECENT_HAM

    def weights(self, generation: int) -> dict[int, int]:
        query = "SELECT lesson, weight FROM weights WHERE generation = ?"
        return dict(self.database.rows(query, (generation,)))

    def count_weights(self, generation: int) -> int:
        query = "SELECT COUNT(*) FROM weights WHERE generation = ?"
        return int(self.database.value(query, (generation,)))

    def save_weights(self, generation: int, weights: dict[int, int]) -> None:
        for some in batches(list(weights.items())):
            with self.database.transaction():
                self.database.execute_many(
                    "DELETE FROM weights WHERE generation = ? AND lesson = ?",
                    [(generation, lesson) for lesson, weight in some if not weight],
                )
                self.database.execute_many(
                    "INSERT INTO weights (generation, lesson, weight) VALUES (?, ?, ?) "
                    "ON CONFLICT (generation, lesson) DO UPDATE SET weight = excluded.weight",
                    [(generation, lesson, weight) for lesson, weight in some if weight],
                )

    def packed_extracts(self, lessons: Sequence[int]) -> Iterator[bytes]:
        """Stream the lessons' extracts, in the order given."""
        for some in batches(lessons):
            query = "SELECT lesson, packed FROM extracts WHERE lesson IN"
            found: dict[int, bytes] = dict(self.database.rows_in(query, some))
            yield from (found[lesson] for lesson in some)

    def drop_history_before(self, state: LedgerState) -> None:
        """Delete the weights and the log of every generation but the one that `state` began."""
        for table in ("weights", "guard_checks"):
            stale = f"SELECT generation, lesson FROM {table} WHERE generation <> ?"
            for some in batches(self.database.rows(stale, (state.generation,)), 4 * ROWS_AT_ONCE):
                with self.database.transaction():
                    if self.state(lock=True).generation != state.generation:
                        return
                    query = f"DELETE FROM {table} WHERE generation = ? AND lesson = ?"
                    self.database.execute_many(query, some)
        first = self.database.value("SELECT MIN(position) FROM changes") or state.position
        step = 20 * ROWS_AT_ONCE
        for position in range(first, state.position + step, step):
            last = min(position, state.position)
            self.database.execute("DELETE FROM changes WHERE position <= ?", (last,))

    def drop_unused_lessons(self, tombstones_before: float) -> None:
        """Delete the text of what is no longer a lesson, and expired records of undone votes."""
        database = self.database
        candidates = database.column(
            "SELECT id FROM lessons WHERE label IS NULL AND (taught_at < ? "
            "OR EXISTS (SELECT 1 FROM extracts WHERE lesson = id) "
            "OR NOT EXISTS (SELECT 1 FROM votes WHERE lesson = id))",
            (tombstones_before,),
        )
        for some in batches(candidates):
            with database.transaction():
                self.state(lock=True)
                # An index that has yet to subtract a lesson still needs its text.
                logged = set(database.column("SELECT lesson FROM changes"))
                unused = [(lesson,) for lesson in some if lesson not in logged]
                database.execute_many(
                    "DELETE FROM extracts WHERE lesson = "
                    "(SELECT id FROM lessons WHERE id = ? AND label IS NULL)",
                    unused,
                )
                database.execute_many(
                    "DELETE FROM lessons WHERE id = ? AND label IS NULL AND "
                    "(taught_at < ? OR NOT EXISTS (SELECT 1 FROM votes WHERE lesson = id))",
                    [(lesson, tombstones_before) for (lesson,) in unused],
                )
