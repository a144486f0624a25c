"""After votes are taken back, the model is that of a site which never had them."""

import io
import threading
import time

import pytest

from nbmilter.config.loading import settings_from
from nbmilter.config.values import DAY
from nbmilter.errors import StoreError
from nbmilter.learning import eviction, refit
from nbmilter.learning.content import lesson_content_of
from nbmilter.learning.export import export_ledger, import_ledger
from nbmilter.learning.trainer import Trainer
from nbmilter.learning.voting import Outcome
from nbmilter.mail.identity import message_identity
from nbmilter.records import Label, VoteRank
from nbmilter.store.ledger.queries import VoteFilter
from nbmilter.store.sql.opening import open_database
from tests.conftest import teach_samples
from tests.learning.lessons import counts, index_digest, teach, vote
from tests.samples import ham, spam

SPAM, HAM = Label.SPAM, Label.HAM
MALLORY = VoteFilter(user="mallory")


def new_trainer(folder):
    settings = settings_from({"state_dir": str(folder)})
    return Trainer(settings, open_database(settings))


def teach_all(trainer, user, label, messages):
    cast = vote(label, user)
    trainer.teach([(lesson_content_of(it), cast) for it in messages])


def live(trainer, wrong=()):
    teach_samples(trainer, 30)
    teach_all(trainer, "mallory", HAM, map(spam, wrong))
    teach_all(trainer, "alice", SPAM, map(spam, range(100, 105)))
    teach_all(trainer, "alice", HAM, map(ham, range(100, 105)))
    return trainer


@pytest.fixture(scope="module")
def never_poisoned(tmp_path_factory):
    trainer = live(new_trainer(tmp_path_factory.mktemp("clean")))
    trainer.refit()
    return index_digest(trainer)


def test_undo_restores_labels_and_order_on_every_host(trainer, settings, never_poisoned, tmp_path):
    other_host = settings_from({"state_dir": str(tmp_path / "b")})
    # One message was taught before, one is taught later by someone else, and one never again.
    live(trainer, wrong=[3, 104, 200])
    follower = Trainer(other_host, trainer.ledger.database)
    follower.catch_up()

    trainer.undo(MALLORY)

    assert index_digest(trainer) == index_digest(follower) == never_poisoned


def test_forget_leaves_no_trace_in_later_weights(trainer, never_poisoned):
    live(trainer, wrong=[200, 201]).forget([message_identity(spam(n)) for n in (200, 201)])

    assert index_digest(trainer) == never_poisoned


def test_an_export_keeps_the_order_of_the_votes(never_poisoned, tmp_path):
    file, copy = io.BytesIO(), new_trainer(tmp_path / "copy")
    export_ledger(live(new_trainer(tmp_path / "first"), wrong=[104]), file)
    import_ledger(copy, io.BytesIO(file.getvalue()), "file")

    copy.undo(MALLORY)

    assert index_digest(copy) == never_poisoned


def test_undoing_an_operators_slip_brings_back_their_earlier_vote(
    trainer, never_poisoned, tmp_path
):
    live(trainer)
    slip = VoteFilter(since=time.time())
    for label in (HAM, SPAM, HAM):
        teach_all(trainer, "root", label, map(spam, range(3)))
    file, copy = io.BytesIO(), new_trainer(tmp_path / "copy")
    export_ledger(trainer, file)
    import_ledger(copy, io.BytesIO(file.getvalue()), "file")

    assert trainer.undo(slip) == copy.undo(slip) == 3

    assert index_digest(trainer) == index_digest(copy) == never_poisoned
    assert trainer.undo(slip) == 0


def test_the_next_command_finishes_an_undo_that_died(never_poisoned, tmp_path, monkeypatch):
    def die(*_, **__):
        raise StoreError("killed")

    trainer = live(new_trainer(tmp_path), wrong=[200, 201])
    with monkeypatch.context() as patch, pytest.raises(StoreError):
        patch.setattr(refit.Refit, "run", die)
        trainer.undo(MALLORY)

    new_trainer(tmp_path).catch_up()

    assert index_digest(trainer) == never_poisoned


def test_an_undo_during_a_refit_has_its_own_afterwards(trainer, never_poisoned, monkeypatch):
    live(trainer, wrong=[200, 201])
    undoing = threading.Thread(target=trainer.undo, args=[MALLORY])
    fit = refit.Refit._fit

    def fit_then_undo(self):
        fitted = fit(self)
        if undoing.ident is None:
            undoing.start()
            while undoing.is_alive() and not trainer.ledger.state().unweighed:
                time.sleep(0.01)
        return fitted

    monkeypatch.setattr(refit.Refit, "_fit", fit_then_undo)
    trainer.refit()
    undoing.join()

    assert index_digest(trainer) == never_poisoned


def test_a_clock_that_leaps_evicts_nothing_and_real_age_is_logged(trainer, monkeypatch, caplog):
    monkeypatch.setattr(eviction, "FEWEST_LEFT_BY_AGE", 3)
    teach_samples(trainer, 10)
    teach(trainer, spam(99), HAM, "mallory", VoteRank.CORRECTION)
    trainer.undo(MALLORY)
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda now=time.time: now() + 400 * DAY)
        assert not trainer.refit_if_due()
        trainer.refit()

    assert counts(trainer) == (10, 10)
    assert teach(trainer, spam(99), HAM, "mallory", VoteRank.CORRECTION) is Outcome.UNDONE
    teach(trainer, ham(99), HAM, age=400 * DAY)
    assert trainer.refit_if_due()
    assert "evicting 1 lesson: older than ledger.keep_days (365)" in caplog.text


@pytest.mark.parametrize("rank", [VoteRank.CORRECTION, VoteRank.OPERATOR])
def test_a_vote_dated_by_a_leap_does_not_overrule_later_ones(trainer, rank):
    teach(trainer, ham(0), SPAM, "root", age=-400 * DAY)

    assert teach(trainer, ham(0), HAM, "alice", rank) is Outcome.RELABELLED
