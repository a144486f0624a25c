import os
import random
import signal
import time

import pytest
from msgspec.structs import replace

from nbmilter.config.loading import settings_from
from nbmilter.config.values import DAY
from nbmilter.errors import StoreError
from nbmilter.filtering.filter import Filter
from nbmilter.learning import eviction, refit
from nbmilter.learning.content import lesson_content_of
from nbmilter.learning.trainer import Trainer
from nbmilter.learning.voting import Outcome
from nbmilter.mail.identity import message_identity
from nbmilter.records import Label, Verdict, VoteRank
from nbmilter.store.ledger.edit import LedgerEdit
from nbmilter.store.ledger.queries import VoteFilter
from nbmilter.store.sql.opening import open_database
from tests.conftest import teach_samples
from tests.learning.lessons import counts, index_digest, rebuilt_digest, teach, vote
from tests.samples import LESSONS_A_CLASS, UNSEEN, ham, message, spam

SPAM, HAM = Label.SPAM, Label.HAM
AGREEMENT, CORRECTION, OPERATOR = VoteRank
NOVEL = message("Quite unlike anything taught: zebras, obelisks and marmalade.")


@pytest.fixture
def taught(trainer):
    teach_samples(trainer, 30)
    return trainer


def test_a_repeat_changes_nothing_and_a_relabel_and_forget_are_exact(taught):
    before = index_digest(taught)
    assert teach(taught, NOVEL, HAM) is Outcome.LEARNED
    ham_alone = index_digest(taught)

    assert teach(taught, b"Received: later\r\n" + NOVEL, HAM) is Outcome.KNOWN
    assert index_digest(taught) == ham_alone != before
    assert taught.forget([message_identity(NOVEL)]) == 1
    assert index_digest(taught) == before
    assert teach(taught, NOVEL, SPAM) is Outcome.LEARNED
    assert teach(taught, NOVEL, HAM) is Outcome.RELABELLED
    assert index_digest(taught) == ham_alone


def test_it_does_not_matter_which_class_is_taught_first(tmp_path):
    digests = []
    for order in ((SPAM, HAM), (HAM, SPAM)):
        settings = settings_from({"state_dir": str(tmp_path / order[0])})
        trainer = Trainer(settings, open_database(settings))
        for label in order:
            write = spam if label is SPAM else ham
            with trainer.batch() as batch:
                lessons = [
                    (lesson_content_of(write(n)), vote(label)) for n in range(LESSONS_A_CLASS)
                ]
                trainer.teach(lessons, batch)
        digests.append(index_digest(trainer))
        judge = Filter(settings).judge
        assert {judge(ham(UNSEEN + n)).verdict for n in range(20)} == {Verdict.HAM}
        assert {judge(spam(UNSEEN + n)).verdict for n in range(20)} == {Verdict.SPAM}

    assert digests[0] == digests[1]


def test_a_lopsided_batch_does_not_touch_the_live_model_until_its_refit(taught):
    with taught.batch() as batch:
        taught.teach([(lesson_content_of(spam(n)), vote(SPAM)) for n in range(30, 60)], batch)
        midway = index_digest(taught)
        taught.teach(
            [(lesson_content_of(NOVEL + b"%d" % n), vote(SPAM)) for n in range(300)], batch
        )
        assert index_digest(taught) == midway
        assert not taught.refit_if_due()

    assert index_digest(taught)[0].spam == 360


@pytest.mark.parametrize(
    ("votes", "label"),
    [
        ([("a", SPAM, CORRECTION), ("b", HAM, CORRECTION), ("c", SPAM, CORRECTION)], HAM),
        ([("a", SPAM, CORRECTION), ("b", HAM, AGREEMENT)], SPAM),
        ([("a", SPAM, CORRECTION), ("a", HAM, AGREEMENT)], SPAM),
        ([("a", HAM, AGREEMENT), ("b", SPAM, AGREEMENT)], HAM),
        ([("a", HAM, CORRECTION), ("a", SPAM, CORRECTION)], SPAM),
        ([("a@x", HAM, CORRECTION), ("a", SPAM, CORRECTION)], SPAM),
        ([("a@x", HAM, CORRECTION), ("a@y", SPAM, CORRECTION)], HAM),
        ([("a", HAM, CORRECTION), ("root", SPAM, OPERATOR)], SPAM),
        ([("root", SPAM, OPERATOR), ("a", HAM, AGREEMENT)], SPAM),
        ([("root", SPAM, OPERATOR), ("a", HAM, CORRECTION)], HAM),
        ([("root", SPAM, OPERATOR), ("a", HAM, CORRECTION), ("root", SPAM, OPERATOR)], SPAM),
    ],
)
def test_votes_settle_the_label(trainer, votes, label):
    for user, voted, rank in votes:
        teach(trainer, NOVEL, voted, user, rank)

    assert counts(trainer) == ((1, 0) if label is SPAM else (0, 1))


def test_undo_leaves_other_votes_and_a_tombstone(taught):
    teach(taught, NOVEL, SPAM, "alice", CORRECTION)
    taught.refit()
    alice_alone = index_digest(taught)
    teach(taught, NOVEL, HAM, "mallory", CORRECTION)
    teach(taught, spam(UNSEEN), HAM, "mallory", CORRECTION)

    assert taught.undo(VoteFilter(user="mallory")) == 2
    assert index_digest(taught) == alice_alone
    taught.refit()
    assert teach(taught, spam(UNSEEN), HAM, "mallory", CORRECTION) is Outcome.UNDONE
    assert teach(taught, spam(UNSEEN), HAM, "mallory", OPERATOR) is Outcome.LEARNED
    assert index_digest(taught) == rebuilt_digest(taught)


def test_a_users_daily_lessons_are_capped(settings, database):
    limits = replace(settings.ledger, daily_lessons_per_user=2)
    trainer = Trainer(replace(settings, ledger=limits), database)

    def correct(number, user="alice", age=0):
        return teach(trainer, spam(number), SPAM, user, CORRECTION, capped=True, age=age)

    assert correct(0, age=2 * DAY) is correct(1) is correct(2) is Outcome.LEARNED
    assert correct(3) is Outcome.CAPPED
    assert teach(trainer, spam(2), HAM, "alice", CORRECTION, capped=True) is Outcome.RELABELLED
    assert correct(3, "bob") is Outcome.LEARNED


def test_a_refit_evicts_the_old_and_the_surplus_but_corrections_last(trainer, monkeypatch):
    monkeypatch.setattr(eviction, "FEWEST_LEFT_BY_AGE", 3)
    monkeypatch.setattr(eviction, "MOST_LESSONS_A_CLASS", 4)
    for n in range(5):
        teach(trainer, ham(n), HAM, f"old{n}", age=(500 - n) * DAY)
    teach(trainer, spam(0), SPAM, "correction", CORRECTION, age=9 * DAY)
    for n in range(1, 6):
        teach(trainer, spam(n), SPAM, f"settled{n}", AGREEMENT, age=(9 - n) * DAY)

    assert trainer.refit_if_due()

    kept = {it.vote.user for it in trainer.queries.votes(VoteFilter())}
    assert kept == {"old2", "old3", "old4", "correction", "settled3", "settled4", "settled5"}
    assert trainer.ledger.database.value("SELECT COUNT(*) FROM extracts") == 7
    assert not trainer.refit_is_due()


def test_lessons_that_arrive_during_a_refit_are_in_the_new_index(taught, settings, monkeypatch):
    other = Trainer(replace(settings, state_dir=settings.state_dir / "b"), open_database(settings))
    switch = refit.Refit._switch

    def switch_late(self, fitted):
        teach(other, NOVEL, SPAM)
        teach(other, spam(0), HAM)
        with other.batch(wait=False) as batch:
            other.amend(other.ledger.lesson_ids(HAM)[1:2], lambda it: it.votes.clear(), batch)
        return switch(self, fitted)

    monkeypatch.setattr(refit.Refit, "_switch", switch_late)
    taught.refit()

    assert counts(taught) == (30, 30)
    assert taught.refit_is_due()  # What was taken back had a part in that refit.
    assert index_digest(taught) == index_digest(other) == rebuilt_digest(taught)


def test_a_failed_commit_leaves_the_index_as_it_was(taught, monkeypatch):
    def fail(edit):
        raise StoreError("the disk is full")

    before, inode = index_digest(taught), taught.indexer.path.stat().st_ino
    monkeypatch.setattr(LedgerEdit, "flush", fail)
    with pytest.raises(StoreError):
        teach(taught, NOVEL, SPAM)

    assert index_digest(taught) == before
    assert taught.indexer.path.stat().st_ino == inode  # A full disk has no room for a rebuild.


@pytest.mark.parametrize(("offset", "damage"), [(20, b"\xff"), (9_000_000, b"\x01"), (5000, None)])
def test_a_damaged_index_is_rebuilt(taught, settings, offset, damage):
    before = index_digest(taught)
    with taught.indexer.path.open("r+b") as file:
        file.seek(offset)
        file.write(damage) if damage else file.truncate()

    assert index_digest(Trainer(settings, taught.ledger.database)) == before


def test_a_damaged_index_flags_nothing_while_it_cannot_be_rebuilt(trainer, settings):
    teach_samples(trainer, 60)
    judge = Filter(settings).judge
    assert judge(ham(UNSEEN)).verdict is Verdict.HAM
    with trainer.indexer.path.open("r+b") as file:
        file.seek(8192)
        file.write(b"\x7f" * 9_000_000)

    trainer.indexer.verify()

    assert judge(ham(UNSEEN)).verdict is Verdict.UNTRAINED


def test_a_new_header_over_an_old_table_is_not_believed(taught, settings):
    old_table = taught.indexer.path.read_bytes()[4096:]
    teach(taught, NOVEL, SPAM)
    after = index_digest(taught)
    with taught.indexer.path.open("r+b") as file:
        file.seek(4096)
        file.write(old_table)

    assert index_digest(Trainer(settings, taught.ledger.database)) == after


def test_switching_models_loses_no_lesson(taught, settings):
    classic = replace(settings, classifier=replace(settings.classifier, model="multinomial"))
    multinomial = Trainer(classic, taught.ledger.database)
    teach(multinomial, NOVEL, SPAM)

    assert index_digest(multinomial) == rebuilt_digest(multinomial)
    taught.catch_up()
    assert index_digest(taught)[0].spam == index_digest(multinomial)[0].spam == 31


def act_at_random(trainer, chance):
    number, label = chance.randrange(60), chance.choice([SPAM, HAM])
    raw, user = chance.choice([spam, ham])(number), chance.choice("abc")
    many = [(lesson_content_of(spam(number + n)), vote(label, user)) for n in range(25)]

    def teach_many():
        with trainer.batch() as batch:
            trainer.teach(many, batch)
            trainer.teach(many[::-1], batch)

    chance.choices(
        [
            lambda: teach(trainer, raw, label, user, chance.choice(list(VoteRank))),
            lambda: trainer.forget([message_identity(raw)]),
            lambda: trainer.undo(VoteFilter(user=user, label=label)),
            trainer.refit,
            teach_many,
        ],
        [20, 4, 1, 1, 1],
    )[0]()


@pytest.mark.parametrize("seed", range(2))
def test_after_any_lessons_undos_refits_and_kills_the_index_equals_a_rebuild(settings, seed):
    chance = random.Random(seed)
    database = open_database(settings)
    follower = Trainer(replace(settings, state_dir=settings.state_dir / "b"), database)
    for _ in range(5):
        database.close()
        child_chance = random.Random(chance.random())
        if (child := os.fork()) == 0:
            try:
                trainer = Trainer(settings, database)
                while True:
                    act_at_random(trainer, child_chance)
            finally:
                os._exit(1)
        time.sleep(0.1 + chance.random() / 3)
        os.kill(child, signal.SIGKILL)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL

        survivor = Trainer(settings, database)
        survivor.catch_up()
        for _ in range(5):
            act_at_random(survivor, chance)
        assert index_digest(survivor) == index_digest(follower) == rebuilt_digest(survivor)
        assert counts(survivor) == tuple(len(survivor.ledger.lesson_ids(it)) for it in (SPAM, HAM))
