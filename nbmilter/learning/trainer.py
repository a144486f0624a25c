"""The one way to teach the model, and to take lessons back."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from msgspec.structs import replace

from nbmilter.bayes.fitting import refit_is_due
from nbmilter.bayes.model import model_for
from nbmilter.config.settings import Settings
from nbmilter.config.values import DAY
from nbmilter.learning import eviction
from nbmilter.learning.indexer import Indexer
from nbmilter.learning.ownership import claim_weights, may_refit
from nbmilter.learning.refit import Refit
from nbmilter.learning.revision import Revision, revise
from nbmilter.learning.voting import Outcome, outcome_of, redate_future_votes, refusal_of
from nbmilter.records import Vote, VoteRank
from nbmilter.store.clock import trusted_now
from nbmilter.store.ledger.edit import Lesson, LessonContent
from nbmilter.store.ledger.queries import LessonQueries, VoteFilter
from nbmilter.store.ledger.state import Ledger, LedgerState
from nbmilter.store.sql.database import Database, batches
from nbmilter.text import counted

log = logging.getLogger(__name__)

VoteOnContent = tuple[LessonContent, Vote]

LESSONS_A_TRANSACTION = 250
# Fewer than this are always weighed at once, so that a correction never waits for a refit.
_FEWEST_DEFERRED = 20


class Batch:
    """Many changes that end in at most one refit.

    Once they make a refit due, the rest are stored unweighed. The index stays as it was until
    the refit, so live mail is never scored by a model that has had only the batch's spam.
    """

    def __init__(self, ledger: Ledger, locks: ExitStack) -> None:
        self.deferred = False
        self.takes_back = False
        self.has_refit_lock = False
        self._ledger = ledger
        self._locks = locks

    def take_refit_lock(self, *, wait: bool) -> bool:
        if not self.has_refit_lock:
            with ExitStack() as attempt:
                self.has_refit_lock = attempt.enter_context(self._ledger.refit_lock(wait=wait))
                if self.has_refit_lock:
                    self._locks.push(attempt.pop_all())
        return self.has_refit_lock


class Trainer:
    """Records votes and keeps the weights current. Thread-safe, unless `processes` is above 1."""

    def __init__(self, settings: Settings, database: Database, processes: int = 1) -> None:
        self.ledger = Ledger(database)
        self.queries = LessonQueries(database)
        self.model = model_for(settings)
        self.indexer = Indexer(self.ledger, self.model, settings.state_dir, processes)
        self._limits = settings.ledger
        self._has_claimed_weights = False

    def catch_up(self) -> LedgerState:
        """Make the index current, after any refit that a kill or a change of settings left due."""
        if self._lacks_weights(self.ledger.state()):
            self._refit_if_due_and_alone()
        return self.indexer.catch_up()

    @contextmanager
    def batch(self, *, wait: bool = True) -> Iterator[Batch]:
        """Pass the batch to `teach`. Any refit that is due is done when the block ends.

        A caller that holds another lock must not `wait` its turn; the daemon then does the refit.
        """
        with ExitStack() as locks:
            batch = Batch(self.ledger, locks)
            yield batch
            needs_refit = batch.deferred or batch.takes_back
            if self.refit_is_due() and batch.take_refit_lock(wait=wait and needs_refit):
                self._refit_if_still_due()

    def teach(
        self, teachings: Sequence[VoteOnContent], batch: Batch | None = None
    ) -> list[Outcome]:
        """Record votes. Outside a batch, a refit that falls due is left to the daemon."""
        outcomes = []
        for some in batches(teachings, LESSONS_A_TRANSACTION):
            with self._revise(batch, len(some)) as revision:
                lessons = revision.edit.by_identity([content.identity for content, _ in some])
                spent: dict[tuple[str, VoteRank], int] = {}
                outcomes += [self._cast(revision, lessons, spent, *each) for each in some]
        return outcomes

    def forget(self, identities: Sequence[bytes]) -> int:
        """Undo every vote on these messages, and return how many were lessons."""
        ids = self.queries.labelled_among(identities)
        with self.batch() as batch:
            self.amend(ids, lambda lesson: _undo_votes(lesson, VoteFilter()), batch)
        return len(ids)

    def undo(self, chosen: VoteFilter) -> int:
        """Undo the chosen votes, leaving all others standing, and return how many there were."""
        voters = self.queries.voters_by_lesson(chosen)
        with self.batch() as batch:
            self.amend(list(voters), lambda lesson: _undo_votes(lesson, chosen), batch)
        return sum(map(len, voters.values()))

    def amend(self, ids: Sequence[int], change: Callable[[Lesson], None], batch: Batch) -> None:
        """Let `change` take back votes on each of these lessons. The batch then ends in a refit.

        Subtracting a lesson is not enough, because every later one was weighed against it.
        """
        for some in batches(ids, LESSONS_A_TRANSACTION):
            with self._revise(batch, len(some)) as revision:
                batch.takes_back = True
                revision.edit.state.ask_for_refit()
                for lesson in revision.edit.by_id(some):
                    change(lesson)
                    revision.settle(lesson)

    def refit_is_due(self) -> bool:
        state = self.ledger.state()
        if not may_refit(state, self.model.fingerprint):
            return False
        if self._lacks_weights(state) or refit_is_due(state.lesson_counts()):
            return True
        return bool(eviction.expired_lessons(self.queries, state, self._expiry() - eviction.GRACE))

    def refit_if_due(self) -> bool:
        """Refit, unless none is due or someone else is at it. Return whether we did.

        The daemon calls this regularly, and by that makes its settings those of the weights.
        """
        is_starting = not self._has_claimed_weights
        claim_weights(self.ledger, self.model.fingerprint, is_starting=is_starting)
        self._has_claimed_weights = True
        return self._refit_if_due_and_alone()

    def refit(self) -> bool:
        """Refit now. If a daemon runs with other settings, ask it to instead, and return False."""
        with self.ledger.refit_lock(wait=True):
            if may_refit(self.ledger.state(), self.model.fingerprint):
                self._refit()
                return True
        with self.ledger.transaction():
            state = self.ledger.state(lock=True)
            state.ask_for_refit()
            self.ledger.save_state(state)
        return False

    def _refit_if_due_and_alone(self) -> bool:
        if not self.refit_is_due():
            return False
        with self.ledger.refit_lock() as alone:
            return alone and self._refit_if_still_due()

    def _refit_if_still_due(self) -> bool:
        if due := self.refit_is_due():
            self._refit()
        return due

    def _refit(self) -> None:
        expiry = self._expiry()
        expired = eviction.expired_lessons(self.queries, self.ledger.state(), expiry)
        self._evict(expired, f"older than ledger.keep_days ({self._limits.keep_days:g})")
        surplus = eviction.surplus_lessons(self.queries, self.ledger.state())
        self._evict(surplus, f"past the {eviction.MOST_LESSONS_A_CLASS:,} that a class keeps")
        Refit(self.indexer, self.queries).run(tombstones_before=expiry)

    def _evict(self, ids: list[int], why: str) -> None:
        if ids:
            # A warning, so that a command which evicts says so too.
            log.warning("evicting %s: %s", counted(len(ids), "lesson"), why)
        for some in batches(ids, LESSONS_A_TRANSACTION):
            with revise(self.indexer) as revision:
                revision.weighing = False
                for lesson in revision.edit.by_id(some):
                    lesson.votes.clear()
                    revision.settle(lesson)

    def _expiry(self) -> float:
        return trusted_now(self.ledger.database) - self._limits.keep_days * DAY

    def _lacks_weights(self, state: LedgerState) -> bool:
        return state.unweighed or not self.indexer.can_use_weights(state)

    @contextmanager
    def _revise(self, batch: Batch | None, size: int) -> Iterator[Revision]:
        with revise(self.indexer) as revision:
            state = revision.edit.state
            ends_in_refit = size > state.spam + state.ham or refit_is_due(state.lesson_counts())
            if batch and size >= _FEWEST_DEFERRED and ends_in_refit:
                batch.deferred = True
            if batch and batch.deferred:
                # Holding the lock stops the daemon from refitting a half-loaded batch.
                batch.take_refit_lock(wait=False)
                revision.weighing = False
            yield revision

    def _cast(
        self,
        revision: Revision,
        lessons: dict[bytes, Lesson],
        spent: dict[tuple[str, VoteRank], int],
        content: LessonContent,
        vote: Vote,
    ) -> Outcome:
        lesson = lessons.get(content.identity)
        if lesson and (refusal := refusal_of(lesson, vote)):
            return refusal
        if vote.capped and not _is_already_counted(lesson, vote):
            allowance = (vote.user, vote.rank)
            if allowance not in spent:
                spent[allowance] = revision.edit.capped_votes(
                    *allowance, vote.time - DAY, vote.time + DAY
                )
            if spent[allowance] >= self._limits.daily_lessons_per_user:
                return Outcome.CAPPED
            spent[allowance] += 1
        if lesson is None:
            lesson = lessons[content.identity] = revision.edit.create(content.identity)
        before = lesson.label
        if before is None:
            revision.edit.keep_content(lesson, content)
        redate_future_votes(lesson, vote)
        revision.edit.put_vote(lesson, vote)
        lesson.verdict = lesson.verdict or content.verdict
        lesson.taught_at = max(lesson.taught_at, vote.time)
        revision.settle(lesson)
        return outcome_of(vote, before, lesson.label)


def _is_already_counted(lesson: Lesson | None, vote: Vote) -> bool:
    """Changing a vote of the same day is not capped, so that a slip can always be put right."""
    earlier = lesson and lesson.votes.get(vote.user)
    is_recent = earlier and earlier.time > vote.time - DAY
    return bool(earlier and is_recent and earlier.capped and earlier.rank is vote.rank)


def _undo_votes(lesson: Lesson, chosen: VoteFilter) -> None:
    """An undone vote gives way to the last that it replaced, unless that is chosen too."""
    for user, vote in lesson.votes.items():
        if not vote.undone and chosen.matches(vote):
            earlier = [it for it in lesson.replaced.get(user, []) if not chosen.matches(it)]
            lesson.votes[user] = earlier.pop() if earlier else replace(vote, undone=True)
            lesson.replaced[user] = earlier
