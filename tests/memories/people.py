"""A site whose people correct it, seen through the real trainer and filter."""

from msgspec.structs import replace

from nbmilter.filtering.filter import Filter
from nbmilter.mail.addresses import envelope_path
from nbmilter.memories.refresh import refresh_memories
from nbmilter.records import Assessment, Envelope, Label, VoteRank
from tests.learning.lessons import teach
from tests.samples import message

ALICE, BOB, CAROL = (f"{name}@example.test" for name in ("alice", "bob", "carol"))


class People:
    """The model is made to stay wrong, at `score`, as a model with many lessons does."""

    def __init__(self, settings, database, trainer):
        self.settings, self.database, self.trainer = settings, database, trainer
        self.score, self.now = -3.0, None

    def configure(self, **sections):
        for name, values in sections.items():
            is_section = isinstance(values, dict)
            value = replace(getattr(self.settings, name), **values) if is_section else values
            self.settings = replace(self.settings, **{name: value})

    def junk(self, user, raw, **options):
        teach(self.trainer, raw, Label.SPAM, user, VoteRank.CORRECTION, source="imap", **options)

    def rescue(self, user, raw, **options):
        teach(self.trainer, raw, Label.HAM, user, VoteRank.CORRECTION, source="imap", **options)

    def keep(self, user, raw):
        teach(self.trainer, raw, Label.HAM, user, VoteRank.AGREEMENT, source="imap")

    def decision(self, user, raw):
        filter = Filter(self.settings)
        refresh_memories(self.settings, self.database, filter.model, self.now)
        filter.model.assess = lambda *_: Assessment(0, self.score, 0.5, True)
        envelope = Envelope(envelope_path(b"<>"), [envelope_path(f"<{user}>".encode())])
        return filter.judge(raw, envelope).decision.stamped

    def get(self, user, raw):
        decision = self.decision(user, raw)
        return f"{decision.verdict} {decision.reason}".strip()


def mail(author, body, subject="News", headers=""):
    lines = headers.replace("\n", "\r\n").encode()
    return message(body.replace("\n", "\r\n"), subject=subject, author=author, headers=lines)
