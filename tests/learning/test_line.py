"""The spam line follows the ledger's ham lessons, and is the same wherever those are."""

import io

import pytest

from nbmilter.bayes.calibration import score_of
from nbmilter.bayes.index import IndexReader
from nbmilter.config.loading import settings_from
from nbmilter.learning.export import export_ledger, import_ledger
from nbmilter.learning.trainer import Trainer
from nbmilter.mail.extract import extract_message
from nbmilter.operations.status import read_status
from nbmilter.records import Label
from nbmilter.store.ledger.queries import VoteFilter
from nbmilter.store.sql.opening import open_database
from tests.conftest import teach_samples
from tests.learning.lessons import index_digest, teach
from tests.samples import UNSEEN, ham, spam


def line_of(trainer):
    return read_status(trainer.ledger.database, trainer).line


@pytest.fixture
def surprised(trainer):
    """Return the line from before pat taught good mail that the model took for spam."""
    teach_samples(trainer, 100)
    before = line_of(trainer)
    for number in range(3):
        teach(trainer, spam(UNSEEN + number), Label.HAM, "pat")
    return before


def test_flagged_ham_raises_the_line_until_it_is_undone(trainer, surprised):
    assert line_of(trainer).recent_ham_weight > surprised.recent_ham_weight + 0.05

    trainer.undo(VoteFilter(user="pat"))

    assert line_of(trainer) == surprised


def test_ordinary_ham_lets_the_line_down_again(trainer, surprised):
    raised = line_of(trainer)
    for number in range(20):
        teach(trainer, ham(UNSEEN + number), Label.HAM)

    assert line_of(trainer).recent_ham_weight < raised.recent_ham_weight / 2


def test_many_votes_on_one_message_count_once(trainer, surprised):
    once = line_of(trainer)
    for user in ("ann", "bob", "cy"):
        teach(trainer, spam(UNSEEN), Label.HAM, user)

    assert trainer.ledger.recent_ham_weight(trainer.ledger.state().generation) == round(
        once.recent_ham_weight * 1024
    )


def test_status_gives_the_line_that_scores_are_measured_from(trainer, surprised):
    table, counts = IndexReader(trainer.indexer.path).view()

    said = trainer.model.assess(table, trainer.model.tokens(extract_message(ham(UNSEEN))), counts)

    assert said.score == pytest.approx(score_of(said.evidence, line_of(trainer).evidence))


def test_an_import_has_the_same_line(trainer, surprised, tmp_path):
    settings = settings_from({"state_dir": str(tmp_path / "other")})
    other, file = Trainer(settings, open_database(settings)), io.BytesIO()
    export_ledger(trainer, file)
    file.seek(0)

    import_ledger(other, file, "export")

    assert line_of(other) == line_of(trainer)
    assert index_digest(other) == index_digest(trainer)


def test_an_untrained_model_has_no_line(trainer):
    assert line_of(trainer) is None
