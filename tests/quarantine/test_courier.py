"""The outbox, on both databases, against a release route that misbehaves."""

import asyncio
import time
from contextlib import closing

import pytest
from msgspec.structs import replace

from nbmilter.config.loading import settings_from
from nbmilter.config.values import DAY
from nbmilter.errors import StoreError, StoreUnavailableError
from nbmilter.filtering.pipeline import Pipeline
from nbmilter.operations import backup, outbox
from nbmilter.operations.actor import Actor
from nbmilter.operations.erasure import erase
from nbmilter.quarantine.courier import Courier
from nbmilter.quarantine.holding import Holder
from nbmilter.quarantine.release import Quarantine
from nbmilter.smtp.delivery import deliverer
from nbmilter.store.audit import AuditLog
from nbmilter.store.fates import FateStore
from nbmilter.store.held import HeldStore
from nbmilter.store.history import HistoryStore
from nbmilter.store.outbox import CLAIM_SECONDS, OutboxStore
from nbmilter.store.sql.opening import open_database
from nbmilter.store.sql.transfer import transfer
from tests.filtering.test_policy import envelope
from tests.samples import header, message
from tests.servers.next_hop import HANG_UP
from tests.servers.ports import wait_for

ANN, BOB, CAT, DAN, EVE = (f"{name}@x" for name in ("ann", "bob", "cat", "dan", "eve"))


class Worker:
    """All but Ann have blocked the sender. Dan and Eve have such mail held."""

    def __init__(self, settings, database, next_hop):
        policy = {
            "block": [{"sender": "example.net", "recipient": to} for to in (BOB, CAT, DAN, EVE)],
            "thresholds": {to: {"quarantine_at": 50} for to in (DAN, EVE)},
        }
        ours = settings_from({"policy": policy, "smtp": {"next_hop": next_hop.address}})
        self.settings = replace(settings, policy=ours.policy, smtp=ours.smtp)
        self.database, self.outbox = database, OutboxStore(database)
        self.actor = Actor(AuditLog(database), "root", "cli")
        self.courier = self.new_courier()

    def new_courier(self):
        return Courier(self.settings, self.database, deliverer(self.settings))

    def store(self, *recipients):
        """Take a message as far as the point where its original would be sent on."""
        pipeline = Pipeline(self.settings, self.database)
        in_flight = pipeline.judge_inline(message(), envelope(*recipients))
        assert asyncio.run(Holder(self.database, self.courier, "mx").hold(in_flight))
        pipeline.report(in_flight, in_flight.own_reply())
        pipeline.close()
        return in_flight

    def receive(self, *recipients):
        id = self.store(*recipients).judgement.id
        self.courier.send(id)
        wait_for(lambda: not (entry := self.outbox.get(id)) or entry.attempts)
        return id

    def another_host_looks(self):
        with closing(self.new_courier()) as courier:
            courier.send_due()
            courier.expire()

    def states(self):
        return {it.recipient: it.state for entry in self.outbox.find() for it in entry.copies}

    def fates(self, id):
        entry = HistoryStore(self.database).get(id)
        return [it.fate for it in FateStore(self.database).of(entry)]


@pytest.fixture
def worker(settings, database, next_hop):
    settings.state_dir.mkdir(exist_ok=True)
    worker = Worker(settings, database, next_hop)
    yield worker
    worker.courier.close()


@pytest.fixture
def wait(monkeypatch):
    def wait(seconds):
        before = time.time
        monkeypatch.setattr(time, "time", lambda: before() + seconds)

    return wait


def test_a_copy_is_kept_back_while_its_worker_lives_and_sent_once_it_has_died(
    worker, next_hop, wait
):
    id = worker.store(ANN, BOB).judgement.id
    wait(CLAIM_SECONDS - 5)
    worker.outbox.renew_claims([id])
    wait(CLAIM_SECONDS - 5)
    worker.another_host_looks()
    assert next_hop.deliveries == []

    worker.courier.close()
    wait(CLAIM_SECONDS)
    worker.another_host_looks()

    [copy] = next_hop.deliveries
    assert (copy.recipients, header(copy.data, "X-Spam-Flag")) == ([BOB], "YES")
    assert (worker.states(), worker.fates(id)) == ({}, ["delivered", "delivered"])


@pytest.mark.parametrize("database_url", [None])
def test_a_courier_follows_a_database_file_that_was_replaced(worker, next_hop):
    worker.receive(ANN, BOB)
    replacement = worker.settings.state_dir / "replacement"
    worker.database.copy_to(replacement)
    replacement.replace(worker.database.path)

    worker.courier.send(worker.store(ANN, CAT).judgement.id)

    wait_for(lambda: len(next_hop.deliveries) == 2)


def test_only_one_host_gets_a_due_message(worker, wait):
    id = worker.store(ANN, BOB).judgement.id
    worker.courier.close()
    wait(CLAIM_SECONDS + 1)

    assert [worker.outbox.claim_due(5) for _ in range(2)] == [[id], []]


@pytest.mark.parametrize(
    "answers",
    [{".": HANG_UP}, {".": "451 Later"}, {"MAIL": "452 Full"}, {"(greeting)": "554 Not you"}],
    ids=["lost reply", "deferred", "sender deferred", "route refuses everyone"],
)
def test_a_copy_is_retried_ever_more_slowly_until_it_is_taken(worker, next_hop, wait, answers):
    next_hop.answers = answers
    id = worker.receive(ANN, BOB)
    for _ in range(10):
        worker.outbox.end_attempt(id, made_progress=False)
    next_hop.answers = {}

    wait(200)
    worker.another_host_looks()
    assert (worker.states(), worker.fates(id)) == ({BOB: "waiting"}, ["delivered", "waiting"])
    wait(101)
    worker.another_host_looks()
    assert ([it.recipients for it in next_hop.deliveries], worker.states()) == ([[BOB]], {})


def test_a_refusal_and_a_deferral_are_told_apart(worker, next_hop, wait):
    next_hop.answers = {f"RCPT TO:<{BOB}": "550 No such user", f"RCPT TO:<{CAT}": "450 Later"}
    id = worker.receive(ANN, BOB, CAT)
    assert worker.states() == {BOB: "refused", CAT: "waiting"}

    next_hop.answers = {}
    wait(400)
    worker.another_host_looks()
    assert worker.fates(id) == ["delivered", "refused", "delivered"]
    assert worker.outbox.get(id).copies[0].reply == "550 No such user"

    outbox.retry(worker.actor, worker.settings, worker.database, id)
    worker.another_host_looks()
    assert [it.recipients for it in next_hop.deliveries] == [[CAT], [BOB]]


def test_a_refused_copy_expires_aloud_and_a_waiting_one_never(worker, next_hop, wait, caplog):
    next_hop.answers = {f"RCPT TO:<{BOB}": "550 No such user", f"RCPT TO:<{CAT}": "450 Later"}
    id = worker.receive(ANN, BOB, CAT)
    for days in range(34):
        assert days > 32 or BOB in worker.states()
        wait(0.92 * DAY)  # A longer step would not be believed.
        worker.courier.expire()

    assert worker.states() == {CAT: "waiting"}
    assert f"{id}: the refused copy for {BOB} has expired" in caplog.text


@pytest.mark.parametrize("failure", [StoreUnavailableError, StoreError])
def test_without_the_database_the_mildest_verdict_stands(worker, monkeypatch, failure):
    def fail(*arguments):
        raise failure("it is down")

    monkeypatch.setattr(OutboxStore, "add", fail)
    in_flight = worker.store(ANN, BOB)

    assert (in_flight.diverted(), in_flight.judgement.verdict) == ([], "untrained")
    entry = HistoryStore(worker.database).get(in_flight.judgement.id)
    bobs = FateStore(worker.database).of(entry)[1]
    assert (bobs.verdict, bobs.stamped, bobs.fate) == ("spam", "untrained", "delivered")


def test_the_history_follows_each_recipients_copy(worker, trainer):
    id = worker.receive(ANN, BOB, DAN, EVE)
    assert worker.fates(id) == ["delivered", "delivered", "held", "held"]
    assert [it.id for it in HistoryStore(worker.database).find(verdict="spam")] == [id]

    store = HeldStore(worker.database)
    quarantine = Quarantine(worker.settings, store, trainer, deliverer(worker.settings))
    quarantine.release(quarantine.get(id, [DAN]), None)
    quarantine.delete(quarantine.get(id, [EVE]))
    assert worker.fates(id) == ["delivered", "delivered", "released", "deleted"]


def test_erasing_a_person_takes_their_copy_and_leaves_anothers(worker, trainer, next_hop):
    next_hop.answers = {"RCPT": "550 No such user"}
    worker.receive(ANN, BOB, CAT)

    erase(worker.actor, worker.settings, worker.database, trainer, BOB, by_address=False)

    assert worker.states() == {CAT: "refused"}
    assert BOB not in worker.database.column("SELECT recipient FROM history_fates")


def test_copies_survive_a_restore_and_a_move(worker, next_hop, tmp_path, postgres):
    next_hop.answers = {"RCPT": "550 No such user"}
    worker.receive(ANN, BOB)
    backup.back_up(worker.database, tmp_path / "backup")
    id = worker.receive(ANN, CAT)

    backup.restore(worker.database, worker.settings.state_dir, tmp_path / "backup")
    assert worker.states() == {BOB: "refused", CAT: "refused"}

    with closing(open_database(replace(worker.settings, database=postgres.new_database()))) as new:
        transfer(worker.database, new)
        assert OutboxStore(new).find() == worker.outbox.find()
        assert OutboxStore(new).content(id) == worker.outbox.content(id)
