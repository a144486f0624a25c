import io
import json

import pytest

from nbmilter.config.loading import settings_from
from nbmilter.errors import InputError
from nbmilter.learning.export import export_ledger, import_ledger
from nbmilter.learning.trainer import Trainer
from nbmilter.learning.voting import Outcome
from nbmilter.records import Label, VoteRank
from nbmilter.store.ledger.queries import VoteFilter
from nbmilter.store.sql.opening import open_database
from tests.conftest import teach_samples
from tests.learning.lessons import counts, index_digest, rebuilt_digest, teach
from tests.samples import UNSEEN, ham, spam


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    settings = settings_from({"state_dir": str(tmp_path_factory.mktemp("source"))})
    trainer = Trainer(settings, open_database(settings))
    teach_samples(trainer, 30)
    teach(trainer, ham(UNSEEN), Label.SPAM, "alice", VoteRank.CORRECTION)
    teach(trainer, spam(UNSEEN), Label.HAM, "mallory", VoteRank.CORRECTION)
    trainer.undo(VoteFilter(user="mallory"))
    file = io.BytesIO()
    assert export_ledger(trainer, file) == 62
    return trainer, file.getvalue()


def test_an_empty_ledger_gets_the_same_votes_tombstones_and_scores(source, trainer):
    original, exported = source
    for _ in range(2):
        import_ledger(trainer, io.BytesIO(exported), "file")

    assert index_digest(trainer) == index_digest(original) == rebuilt_digest(trainer)
    assert trainer.queries.votes(VoteFilter()) == original.queries.votes(VoteFilter())
    assert teach(trainer, spam(UNSEEN), Label.HAM, "mallory", VoteRank.CORRECTION) is Outcome.UNDONE


def test_a_merge_keeps_the_newer_vote(source, trainer):
    teach(trainer, spam(0), Label.HAM)
    teach(trainer, spam(UNSEEN + 1), Label.SPAM)
    import_ledger(trainer, io.BytesIO(source[1]), "file")

    assert counts(trainer) == (31, 31)
    # The guard refuses the good mail that alice junked.
    refused = trainer.ledger.checks.refused()[Label.SPAM]
    assert (index_digest(trainer)[0].spam, refused) == (30, 1)


def test_an_undo_is_carried_over(source, trainer):
    import_ledger(trainer, io.BytesIO(source[1]), "file")
    later = source[1].replace(b'"undone":false', b'"undone":true')
    import_ledger(trainer, io.BytesIO(later), "later")

    assert counts(trainer) == (0, 0)


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda lines: lines[:-1], "it has 61 lessons of 62"),
        (lambda lines: [*lines[:-1], lines[-1][:40]], "line 63"),
        (lambda lines: lines[1:], "not a file written by"),
        (lambda lines: [json.dumps(json.loads(lines[0]) | {"version": 2}).encode()], "version 2"),
    ],
)
def test_a_damaged_file_changes_nothing(source, trainer, spoil, complaint):
    spoilt = b"\n".join(spoil(source[1].splitlines()))

    with pytest.raises(InputError, match=complaint):
        import_ledger(trainer, io.BytesIO(spoilt), "file")
    assert counts(trainer) == (0, 0)
