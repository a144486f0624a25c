"""Processes with different classifier settings on one ledger."""

import io

import pytest
from msgspec.structs import replace

from nbmilter.learning import ownership
from nbmilter.learning.export import export_ledger, import_ledger
from nbmilter.learning.trainer import Trainer
from nbmilter.records import Label
from nbmilter.store.sql.opening import open_database
from tests.conftest import teach_samples
from tests.learning.lessons import index_digest, teach
from tests.samples import UNSEEN, spam

CHANGES = [{"languages": ["de"]}, {"trusted_authserv_ids": ["mx.test"]}, {"model": "multinomial"}]


def with_classifier(settings, **changes):
    changed = replace(settings, classifier=replace(settings.classifier, **changes))
    return Trainer(changed, open_database(changed))


@pytest.fixture
def database_url():
    return None


@pytest.mark.parametrize("change", CHANGES)
def test_changed_settings_refit_once_and_so_does_an_import(trainer, settings, tmp_path, change):
    from_the_start = with_classifier(replace(settings, state_dir=tmp_path / "a"), **change)
    importer = with_classifier(replace(settings, state_dir=tmp_path / "b"), **change)
    teach_samples(from_the_start, 30)
    teach_samples(trainer, 30)
    before, file = index_digest(trainer), io.BytesIO()
    export_ledger(trainer, file)

    changed = with_classifier(settings, **change)
    state = changed.catch_up()
    import_ledger(importer, io.BytesIO(file.getvalue()), "file")

    assert state.fingerprint == changed.model.fingerprint
    assert changed.catch_up().generation == state.generation
    assert index_digest(changed) == index_digest(importer) == index_digest(from_the_start)
    assert trainer.catch_up().fingerprint == trainer.model.fingerprint
    assert index_digest(trainer) == before


def test_of_two_daemons_the_later_decides_until_it_falls_silent(trainer, settings, monkeypatch):
    teach_samples(trainer, 30)
    before, later = index_digest(trainer), with_classifier(settings, model="multinomial")

    refits = [daemon.refit_if_due() for _ in range(3) for daemon in (trainer, later)]

    assert refits == [False, True, False, False, False, False]
    # Its own index has the same table. The recent ham's weight is the ledger's, as on every host.
    lesson_counts, table = index_digest(trainer)
    assert (lesson_counts.spam, lesson_counts.ham, table) == (30, 30, before[1])
    monkeypatch.setattr(ownership, "LEASE_SECONDS", -1)
    assert trainer.refit_if_due()


def test_a_stray_command_leaves_the_weights_to_the_daemon(trainer, settings):
    teach_samples(trainer, 30)
    trainer.refit_if_due()
    generation = trainer.ledger.state().generation
    weights = trainer.ledger.weights(generation)
    stray = with_classifier(settings, model="multinomial")

    stray.catch_up()
    assert not trainer.refit_is_due()
    teach(stray, spam(UNSEEN), Label.SPAM)
    assert not stray.refit()

    assert trainer.ledger.weights(generation) == weights
    assert trainer.refit_if_due()
    assert index_digest(trainer)[0].spam == index_digest(stray)[0].spam == 31
