"""The daemon's own filter and trainer, on a state that is thrown away afterwards."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from nbmilter.bayes.fitting import refit_is_due
from nbmilter.config.settings import Settings
from nbmilter.evaluation.corpus import Sample
from nbmilter.evaluation.mailboxes import MailboxLesson
from nbmilter.evaluation.replay import LabelledSample, ScoredSample
from nbmilter.evaluation.token_cache import TokenCachingModel
from nbmilter.filtering.filter import NO_ENVELOPE, Filter, Judgement
from nbmilter.learning.content import lesson_content_from
from nbmilter.learning.mailbox.claims import feedback_on, teach
from nbmilter.learning.separation import SeparatingClue, separating_clues
from nbmilter.learning.trainer import LESSONS_A_TRANSACTION, Trainer, VoteOnContent
from nbmilter.mail.addresses import envelope_path
from nbmilter.mail.extract import Extract, extract_message, extract_text
from nbmilter.mail.identity import message_identity, row_identity
from nbmilter.memories.refresh import refresh_memories
from nbmilter.records import Envelope, Label, Vote, VoteRank
from nbmilter.store.ledger.edit import LessonContent
from nbmilter.store.sql.sqlite import Sqlite
from nbmilter.text import caption, printable


class ScratchLearner:
    """A Learner made of the real filter and trainer."""

    def __init__(self, settings: Settings, trainer: Trainer) -> None:
        self._trainer = trainer
        self._filter = Filter(settings)
        self._last_extract = Extract()
        self._rows_seen: Counter[str] = Counter()

    def judge(self, sample: Sample) -> ScoredSample:
        content = sample.content
        said = self._filter.judge(content if isinstance(content, bytes) else extract_text(content))
        self._last_extract = said.extract
        return _scored(sample, said)

    def teach(self, sample: Sample, label: Label) -> None:
        self._trainer.teach([self._teaching(sample, label, self._last_extract)])
        # The daemon would refit a moment later. Asking the index saves a query per message.
        _, lesson_counts = self._filter.index.view()
        if refit_is_due(lesson_counts):
            self._trainer.refit_if_due()
            self._filter.look_again()

    def load(self, lessons: Iterable[LabelledSample]) -> None:
        teachings = (self._teaching(it, label, _extract(it)) for it, label in lessons)
        with self._trainer.batch() as batch:
            while some := list(islice(teachings, LESSONS_A_TRANSACTION)):
                self._trainer.teach(some, batch)
        self._filter.look_again()

    def separating_clues(self) -> list[SeparatingClue]:
        return separating_clues(self._trainer.ledger, self._trainer.model.tokenizer)

    def _teaching(self, sample: Sample, label: Label, extract: Extract) -> VoteOnContent:
        if isinstance(sample.content, bytes):
            identity = message_identity(sample.content)
        else:
            self._rows_seen[sample.content] += 1
            identity = row_identity(sample.content, self._rows_seen[sample.content])
        vote = Vote(label, "evaluate", "cli", VoteRank.OPERATOR, time.time())
        return lesson_content_from(identity, extract), vote


class ScratchSite(ScratchLearner):
    """The same as a SiteLearner. It reads and tokenises each message once."""

    def __init__(self, settings: Settings, trainer: Trainer) -> None:
        super().__init__(settings, trainer)
        self._settings = settings
        self._filter.model = trainer.model = trainer.indexer.model = TokenCachingModel(
            trainer.model
        )
        self._contents: dict[str, LessonContent] = {}

    def judge_for(self, sample: Sample, recipient: str) -> ScoredSample:
        raw = sample.content
        assert isinstance(raw, bytes)
        envelope = Envelope(NO_ENVELOPE.sender, [envelope_path(f"<{recipient}>".encode())])
        said = self._filter.judge(raw, envelope)
        content = lesson_content_from(message_identity(raw), said.extract, said.verdict)
        self._contents[sample.name] = content
        return _scored(sample, said)

    def teach_evening(self, lessons: Sequence[MailboxLesson], now: float) -> None:
        claims = [
            feedback_on(self._contents[it.sample.name], it.user, it.label, it.reason)
            for it in lessons
        ]
        with self._trainer.batch() as batch:
            teach(self._trainer, claims, "poll", batch, now=now)
        refresh_memories(self._settings, self._trainer.ledger.database, self._trainer.model, now)
        self._filter.look_again()


@contextmanager
def scratch_learner(settings: Settings, processes: int = 1) -> Iterator[ScratchLearner]:
    """Use the classifier and the policy of `settings`, and none of its state."""
    with _scratch_state(settings, processes) as (scratch, trainer):
        yield ScratchLearner(scratch, trainer)


@contextmanager
def scratch_site(settings: Settings) -> Iterator[ScratchSite]:
    with _scratch_state(settings, processes=1) as (scratch, trainer):
        yield ScratchSite(scratch, trainer)


@contextmanager
def _scratch_state(settings: Settings, processes: int) -> Iterator[tuple[Settings, Trainer]]:
    with TemporaryDirectory(prefix="nbmilter-evaluate-") as directory:
        scratch = replace(settings, state_dir=Path(directory), database=None)
        with closing(Sqlite(scratch.state_dir, durable=False)) as database:
            trainer = Trainer(scratch, database, processes)
            trainer.catch_up()
            yield scratch, trainer


def _scored(sample: Sample, said: Judgement) -> ScoredSample:
    return ScoredSample(
        printable(sample.name),
        sample.label,
        said.assessment.evidence,
        said.score,
        said.verdict,
        said.action,
        caption(said.extract.subject or said.extract.text),
        said.decision.stamped.reason,
    )


def _extract(sample: Sample) -> Extract:
    content = sample.content
    return extract_message(content) if isinstance(content, bytes) else extract_text(content)
