"""What an earlier release stored must open, whole. The files in `released/` never change."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from nbmilter.config.loading import settings_from
from nbmilter.learning.export import import_ledger
from nbmilter.learning.trainer import Trainer
from nbmilter.learning.voting import Outcome
from nbmilter.operations.history import teach_from_history
from nbmilter.records import Label, SenderRule, VoteRank
from nbmilter.store.held import HeldFilter, HeldStore
from nbmilter.store.history import HistoryStore
from nbmilter.store.sender_rules import SenderRuleStore
from nbmilter.store.sql.opening import open_database
from tests.learning.lessons import counts, index_digest, rebuilt_digest, teach, vote
from tests.samples import gtube, message

RELEASED = Path(__file__).parent / "released"


def open_trainer(state_dir):
    settings = settings_from({"state_dir": str(state_dir)})
    return Trainer(settings, open_database(settings))


def assert_has_the_lessons(trainer):
    assert counts(trainer) == (1, 1)
    assert index_digest(trainer) == rebuilt_digest(trainer)
    assert teach(trainer, message("Claim your prize"), Label.SPAM) is Outcome.KNOWN
    undone = teach(trainer, message("A mistake"), Label.SPAM, "bob", VoteRank.CORRECTION)
    assert undone is Outcome.UNDONE


def layout(database):
    query = "SELECT name, sql FROM sqlite_master WHERE sql IS NOT NULL ORDER BY name"
    return [(name, sql.split()) for name, sql in database.rows(query)]


@pytest.mark.parametrize("dump", sorted(RELEASED.glob("schema-*.sql")), ids=lambda it: it.name)
def test_a_released_database_opens_whole(dump, tmp_path):
    with closing(sqlite3.connect(tmp_path / "nbmilter.sqlite")) as connection:
        connection.executescript(dump.read_text())
    trainer = open_trainer(tmp_path)
    database = trainer.ledger.database

    assert layout(database) == layout(open_trainer(tmp_path / "new").ledger.database)
    assert_has_the_lessons(trainer)
    store = HeldStore(database)
    (held,) = store.find(HeldFilter())
    assert store.content(held.id)[1] == gtube(b"\xff\r\n")
    assert [it.wire for it in store.claim(held.id, held.recipients, 1)] == [b"<alice@example.test>"]
    assert (
        teach_from_history(HistoryStore(database), trainer, held.id, vote(Label.SPAM))
        is Outcome.LEARNED
    )
    assert SenderRuleStore(database).all() == [SenderRule("spam.example", "", allow=False)]


@pytest.mark.parametrize("export", sorted(RELEASED.glob("ledger-*.jsonl")), ids=lambda it: it.name)
def test_a_released_export_imports_whole(export, tmp_path):
    trainer = open_trainer(tmp_path)
    with export.open("rb") as file:
        import_ledger(trainer, file, export.name)

    assert_has_the_lessons(trainer)
