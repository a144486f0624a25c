"""One person cannot sway the site."""

import io

import pytest

from nbmilter.bayes.adaptive import TokenBatch
from nbmilter.bayes.harm import HarmTrial
from nbmilter.bayes.index import IndexReader
from nbmilter.config.loading import settings_from
from nbmilter.config.values import DAY
from nbmilter.daemon.measuring import measure_state
from nbmilter.learning.content import lesson_content_of
from nbmilter.learning.export import export_ledger, import_ledger
from nbmilter.learning.trainer import Trainer
from nbmilter.mail.extract import extract_message
from nbmilter.metrics import LEARNING_DAMPED, LESSONS_REFUSED
from nbmilter.operations.status import read_status
from nbmilter.records import Label, VoteRank
from nbmilter.store.ledger.queries import VoteFilter
from nbmilter.store.sql.opening import open_database
from tests import samples
from tests.conftest import teach_samples
from tests.learning.lessons import index_digest, teach, vote

SPAM, HAM = Label.SPAM, Label.HAM
WRITE = {SPAM: samples.spam, HAM: samples.ham}
OTHER = {SPAM: HAM, HAM: SPAM}
SEEDED = 60
NEW = range(500, 512)
sqlite_only = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@pytest.fixture
def young(trainer):
    teach_samples(trainer, SEEDED)
    return trainer


@pytest.fixture
def elsewhere(tmp_path):
    settings = settings_from({"state_dir": str(tmp_path / "elsewhere")})
    database = open_database(settings)
    yield Trainer(settings, database)
    database.close()


def mislabel(trainer, truth, numbers=NEW, user="pat", rank=VoteRank.CORRECTION, source="imap"):
    for number in numbers:
        teach(trainer, WRITE[truth](number), OTHER[truth], user, rank, source=source)


def tokens_of(trainer, message):
    return trainer.model.tokens(extract_message(message))


def score(trainer, message):
    table, counts = IndexReader(trainer.indexer.path).view()
    return trainer.model.assess(table, tokens_of(trainer, message), counts).score


def status_of(trainer):
    return read_status(trainer.ledger.database, trainer)


def campaign(number):
    body = f"Your parcel {number} is held at customs. Pay the duty today to release it.\r\n"
    return samples.message(body.encode(), subject="Parcel held", author=f"x{number}@post.example")


@sqlite_only
@pytest.mark.parametrize(
    ("truth", "numbers", "rank", "source"),
    [
        (SPAM, NEW, VoteRank.CORRECTION, "digest"),
        (HAM, NEW, VoteRank.CORRECTION, "imap"),
        (SPAM, NEW, VoteRank.AGREEMENT, "imap"),
        (SPAM, NEW, VoteRank.OPERATOR, "release"),
        (SPAM, range(12), VoteRank.CORRECTION, "imap"),
        (HAM, range(12), VoteRank.OPERATOR, "history"),
    ],
)
def test_wrong_lessons_change_neither_the_table_nor_the_counts(young, truth, numbers, rank, source):
    before = index_digest(young)
    mislabel(young, truth, numbers, "root" if rank is VoteRank.OPERATOR else "pat", rank, source)
    assert index_digest(young) == before
    young.refit()
    assert index_digest(young) == before
    assert status_of(young).refused == {truth: 0, OTHER[truth]: 12}


@sqlite_only
def test_wrong_lessons_that_outnumber_the_true_ones_come_in_one_batch(young):
    before = index_digest(young)
    wrong = vote(HAM, "pat", VoteRank.CORRECTION)
    with young.batch() as batch:
        young.teach([(lesson_content_of(samples.spam(n)), wrong) for n in range(500, 600)], batch)
    young.refit()
    assert index_digest(young) == before


@sqlite_only
def test_waiting_between_wrong_lessons_does_not_help(young):
    before = index_digest(young)
    for day, number in enumerate(NEW):
        teach(
            young, samples.spam(number), HAM, "pat", VoteRank.CORRECTION, age=(40 - 3 * day) * DAY
        )
    assert index_digest(young) == before


@sqlite_only
def test_the_operators_learn_is_taken_on_trust_even_for_a_refused_lesson(young):
    mislabel(young, SPAM)
    before = score(young, samples.spam(NEW[0]))
    mislabel(young, SPAM, user="root", rank=VoteRank.OPERATOR, source="cli")
    assert score(young, samples.spam(NEW[0])) < 5 < before
    assert status_of(young).refused == {SPAM: 0, HAM: 0}


@sqlite_only
def test_a_site_with_one_mailbox_learns_as_from_the_operator(trainer, elsewhere):
    for site, rank in ((trainer, VoteRank.CORRECTION), (elsewhere, VoteRank.OPERATOR)):
        for label in Label:
            mail = [lesson_content_of(WRITE[label](n)) for n in range(SEEDED)]
            site.teach([(it, vote(label, "pat", rank)) for it in mail])
        mislabel(site, HAM, NEW[:3], "pat", rank)
        mislabel(site, SPAM, NEW[:3], "pat@example.org", rank)
        site.refit()
    assert index_digest(trainer) == index_digest(elsewhere)


@sqlite_only
def test_a_new_campaign_is_learned_at_full_speed_on_a_seeded_site(young, elsewhere):
    teach_samples(elsewhere, SEEDED)
    before = score(young, campaign(99))
    for number in range(6):
        teach(young, campaign(number), SPAM, "pat", VoteRank.CORRECTION)
        teach(elsewhere, campaign(number), SPAM)
    assert young.ledger.checks.by_person("pat")
    assert score(young, campaign(99)) > before + 1
    assert index_digest(young) == index_digest(elsewhere)


def test_refusals_reach_other_hosts_and_an_export_and_are_undone(young, elsewhere, settings):
    before = index_digest(young)
    folder = settings.state_dir / "second-host"
    folder.mkdir()
    second_host = Trainer(settings_from({"state_dir": str(folder)}), young.ledger.database)
    index_digest(second_host)
    mislabel(young, SPAM, [*range(4), *NEW[:4]])
    teach(young, campaign(1), SPAM, "sam", VoteRank.CORRECTION)
    file = io.BytesIO()
    export_ledger(young, file)
    file.seek(0)
    import_ledger(elsewhere, file, "export")
    assert index_digest(young) == index_digest(second_host) == index_digest(elsewhere) != before
    assert status_of(elsewhere).often_refused == status_of(young).often_refused != []

    young.undo(VoteFilter(user="pat"))
    young.undo(VoteFilter(user="sam"))
    assert index_digest(young) == index_digest(second_host) == before
    assert status_of(young).often_refused == []


def test_status_and_the_metrics_say_who_is_refused_and_why_learning_is_damped(young):
    mislabel(young, SPAM)
    for number in NEW:
        teach(young, samples.spam(number + 100), SPAM)
    status = status_of(young)
    assert [(it.user, it.refused) for it in status.often_refused] == [("pat", 12)]
    assert {"spam-without-ham", "often-refused"} <= {it.why for it in status.damped}
    assert {it.setback for it in young.queries.votes(VoteFilter(user="pat"))} == {"refused"}
    measure_state(young.ledger.database, young)
    assert LESSONS_REFUSED.labels(HAM)._value.get() == 12
    assert LEARNING_DAMPED.labels("spam-without-ham")._value.get() == 1

    teach(young, samples.ham(700), HAM)
    measure_state(young.ledger.database, young)
    assert LEARNING_DAMPED.labels("spam-without-ham")._value.get() == 0


@sqlite_only
def test_a_trial_foresees_what_adding_the_lesson_does(young):
    table = young.indexer.bring_to(young.ledger.state()).table
    spam, ham = ([tokens_of(young, WRITE[it](n)) for n in range(5)] for it in (SPAM, HAM))
    batch = TokenBatch([*spam, spam[0][:0], *ham])
    assert batch.evidence(batch.group_sums(table.leans(batch.tokens))) == pytest.approx(
        [young.model.evidence_for(table, it, SPAM) for it in (*spam, spam[0][:0], *ham)]
    )
    harm = HarmTrial(table, spam[0], HAM, spam, ham).harm(900)
    table.add(spam[0], HAM, 900)
    assert harm > 0
    assert HarmTrial(table, spam[0], HAM, spam, ham).harm(-900) == pytest.approx(-harm)
