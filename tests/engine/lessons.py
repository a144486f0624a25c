"""Short ways to teach, and to see what teaching did."""

import hashlib
import time

from nbmilter.bayes.index import Index
from nbmilter.engine.material import material_of
from nbmilter.records import Standing, Vote


def vote(label, user="root", standing=Standing.OPERATOR, *, source="cli", age=0, capped=False):
    return Vote(label, user, source, standing, time.time() - age, capped)


def teach(trainer, message, label, *arguments, **options):
    return trainer.teach([(material_of(message), vote(label, *arguments, **options))])[0]


def counts(trainer):
    state = trainer.ledger.state()
    return state.spam, state.ham


def index_digest(trainer):
    """Everything that scores depend on: the census and the counts."""
    trainer.indexer.catch_up()
    census = Index.open(trainer.indexer.path, writable=False).bookmark().census
    with trainer.indexer.path.open("rb") as file:
        file.seek(4096)
        return census, hashlib.file_digest(file, "sha1").hexdigest()


def rebuilt_digest(trainer):
    trainer.indexer.path.unlink()
    return index_digest(trainer)
