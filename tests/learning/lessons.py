"""Short ways to teach, and to see what teaching did."""

import hashlib
import time

from nbmilter.bayes.index import Index
from nbmilter.learning.content import lesson_content_of
from nbmilter.records import Vote, VoteRank


def vote(label, user="root", rank=VoteRank.OPERATOR, *, source="cli", age=0, capped=False):
    return Vote(label, user, source, rank, time.time() - age, capped)


def teach(trainer, message, label, *arguments, **options):
    return trainer.teach([(lesson_content_of(message), vote(label, *arguments, **options))])[0]


def counts(trainer):
    state = trainer.ledger.state()
    return state.spam, state.ham


def index_digest(trainer):
    """Everything that scores depend on: the lesson_counts and the counts."""
    trainer.indexer.catch_up()
    lesson_counts = Index.open(trainer.indexer.path, writable=False).bookmark().lesson_counts
    with trainer.indexer.path.open("rb") as file:
        file.seek(4096)
        return lesson_counts, hashlib.file_digest(file, "sha1").hexdigest()


def rebuilt_digest(trainer):
    trainer.indexer.path.unlink()
    return index_digest(trainer)
