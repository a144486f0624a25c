"""A site's life: mail comes day by day, and only what people do with it teaches the filter."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol

from nbmilter.config.settings import Settings
from nbmilter.config.values import DAY
from nbmilter.errors import InputError
from nbmilter.evaluation.corpus import Sample
from nbmilter.evaluation.mailboxes import MailboxLesson, SimulatedMailbox
from nbmilter.evaluation.people import Habits, People
from nbmilter.evaluation.replay import LabelledSample, ScoredSample, TeachingPlan, loads
from nbmilter.records import Verdict
from nbmilter.store.sql.sqlite import Sqlite

USUAL_HABITS = Habits()
NO_RESCUES = Habits(rescue_flagged_ham=0)


class SiteLearner(Protocol):
    """A filter that can live a site's life."""

    def load(self, lessons: Iterable[LabelledSample]) -> None:
        """Learn many messages as one command would."""

    def judge_for(self, sample: Sample, recipient: str) -> ScoredSample: ...

    def teach_evening(self, lessons: Sequence[MailboxLesson], now: float) -> None:
        """Learn from messages that were judged earlier. `now` is the simulated time."""


def live(
    samples: Iterable[Sample],
    teaching: TeachingPlan,
    learner: SiteLearner,
    settings: Settings,
    habits: Habits = USUAL_HABITS,
) -> Iterator[ScoredSample]:
    remaining = iter(samples)
    opening = ((it, it.label) for it in islice(remaining, teaching.first))
    for lessons in loads(opening, teaching.order):
        learner.load(lessons)
    domain = next(iter(settings.local_domains or ()), "example.org").lstrip("@")
    people = People(habits, teaching.seed, domain)
    # The days follow the opening lessons, which bear the real time. Starting at a midnight keeps
    # the result from depending on the hour.
    morning = (time.time() // DAY + 1) * DAY
    mailboxes: dict[str, SimulatedMailbox] = {}
    with (
        TemporaryDirectory(prefix="nbmilter-mailboxes-") as directory,
        closing(Sqlite(Path(directory), durable=False)) as database,
    ):
        for number, sample in enumerate(remaining):
            if not isinstance(sample.content, bytes):
                raise InputError("a site's life needs whole messages, and a CSV file has none")
            place = number % teaching.day
            if number and not place:
                morning += DAY
                with database.transaction():
                    due = _poll(list(mailboxes.values()), morning)
                learner.teach_evening(due, morning)
            user = people.recipient_of(sample.content)
            if user not in mailboxes:
                mailboxes[user] = SimulatedMailbox(settings, database, user)
            said = learner.judge_for(sample, user)
            yield said
            handling = people.handle(sample.label, flagged=said.verdict is Verdict.SPAM)
            now = morning + DAY * (place + 0.5) / teaching.day
            mailboxes[user].receive(sample, sample.content, said, handling, now)


def _poll(mailboxes: Sequence[SimulatedMailbox], now: float) -> list[MailboxLesson]:
    for mailbox in mailboxes:
        mailbox.save()
    return [lesson for mailbox in mailboxes for lesson in mailbox.poll(now)]
