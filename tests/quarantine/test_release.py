import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from nbmilter.config.policy import PolicySettings
from nbmilter.errors import InputError
from nbmilter.filtering import recorder
from nbmilter.filtering.pipeline import Pipeline
from nbmilter.metrics import HISTORY_DROPPED
from nbmilter.operations.actor import Actor
from nbmilter.operations.erasure import erase
from nbmilter.quarantine.courier import Courier
from nbmilter.quarantine.holding import Holder
from nbmilter.quarantine.release import Quarantine
from nbmilter.records import Label, VoteRank
from nbmilter.store.audit import AuditLog
from nbmilter.store.held import HeldFilter, HeldStore
from nbmilter.store.history import HistoryStore
from nbmilter.store.sql.schema import table_names
from tests.filtering.test_policy import envelope
from tests.learning.lessons import counts, index_digest, rebuilt_digest, teach, vote
from tests.samples import gtube, ham, message


@pytest.fixture
def receive(settings, database):
    """Pass messages through a pipeline that holds spam, as a worker would."""
    settings.state_dir.mkdir(exist_ok=True)

    def receive(*arrivals):
        pipeline = Pipeline(replace(settings, policy=PolicySettings(quarantine_at=5)), database)
        courier = Courier(settings, database, lambda addressed, pieces: {})
        for raw, addressed in arrivals:
            case = pipeline.judge_inline(raw, addressed)
            assert not case.held or asyncio.run(Holder(database, courier, "mx").hold(case))
            pipeline.report(case, case.own_reply())
        pipeline.close()
        courier.close()
        return case.judgement.id

    return receive


def test_two_releases_at_once_deliver_one_copy(settings, trainer, database, receive):
    delivering, may_finish, sent = threading.Event(), threading.Event(), []

    def deliver(addressed, pieces):
        sent.append(addressed)
        delivering.set()
        assert may_finish.wait(30)
        return {}

    quarantine = Quarantine(settings, HeldStore(database), trainer, deliver)
    held = quarantine.get(receive((gtube(), envelope("a@x"))))
    with ThreadPoolExecutor() as pool:
        first = pool.submit(quarantine.release, held, vote(Label.HAM))
        assert delivering.wait(30)
        with pytest.raises(InputError, match="someone else is releasing it"):
            quarantine.release(held, None)
        may_finish.set()

    assert first.result().delivered == ["a@x"]
    assert (len(sent), quarantine.store.totals(), counts(trainer)) == (1, (0, 0), (0, 1))


def test_the_claim_of_a_release_that_crashed_lapses(settings, trainer, database, receive):
    quarantine = Quarantine(settings, HeldStore(database), trainer, lambda addressed, pieces: {})
    held = quarantine.get(receive((gtube(), envelope("a@x"))))
    assert quarantine.store.claim(held.id, ["a@x"], seconds=-1)

    assert quarantine.release(held, None).delivered == ["a@x"]


def test_held_mail_and_history_expire(settings, trainer, database, receive):
    store, history = HeldStore(database), HistoryStore(database)
    receive((gtube(), envelope("a@x")))
    time.sleep(0.01)
    between = time.time()
    newer = receive((gtube(), envelope("b@x")))

    assert store.expire(between) == 1
    history.expire(between)
    assert [it.id for it in store.find(HeldFilter())] == [it.id for it in history.find()] == [newer]
    assert database.value("SELECT COUNT(*) FROM held_messages") == 1
    assert database.value("SELECT COUNT(*) FROM history_extracts") == 1


def test_search_words_are_text_and_not_patterns(settings, trainer, database, receive):
    receive(*((gtube(subject=it), envelope("a@x")) for it in ("100% Ärger", "1000 a_b\0")))
    store = HeldStore(database)

    for words, found in (("100%", 1), ("äRGER", 1), ("100", 2), ("a_g", 0), ("' OR 1=1 \0", 0)):
        assert len(list(store.find(HeldFilter(words)))) == found
        assert len(HistoryStore(database).find(words)) == found


def test_a_full_history_queue_drops_and_counts(database, receive, monkeypatch):
    monkeypatch.setattr(recorder, "_MOST_WAITING", 2)
    monkeypatch.setattr(recorder, "_FLUSH_SECONDS", 60)
    dropped = HISTORY_DROPPED._value.get()
    receive(*[(message(), envelope("a@x"))] * 5)

    assert len(HistoryStore(database).find()) == 2
    assert HISTORY_DROPPED._value.get() == dropped + 3


def test_erase_leaves_nothing_of_a_person_and_all_of_the_others(
    settings, trainer, database, receive
):
    person = "zelda@private.example"
    teach(trainer, message("Her letter", author=f'=?utf-8?q?Z_=22?= <{person}> ("Z")'), Label.HAM)
    teach(trainer, message("Only she voted"), Label.SPAM, person, VoteRank.CORRECTION)
    teach(trainer, ham(1), Label.SPAM, "bob", VoteRank.CORRECTION)
    teach(trainer, ham(1), Label.HAM, person, VoteRank.CORRECTION)
    receive(
        (gtube(), envelope("Zelda+x@private.example", "bob@x")),
        (gtube(author=person), envelope("bob@x")),
        (message(), envelope("bob@x", sender=person)),
        (message(), envelope("not-zelda@private.example")),
    )

    erased = erase(
        Actor(AuditLog(database), "root", "cli"),
        settings,
        database,
        trainer,
        person,
        by_address=True,
    )

    assert (erased.lessons, erased.held, erased.history) == (3, 2, 3)
    assert counts(trainer) == (1, 0)
    assert index_digest(trainer) == rebuilt_digest(trainer)
    held = HeldStore(database).find(HeldFilter())
    assert [it.recipients for it in held] == [["bob@x"]]
    rows = repr([database.rows(f"SELECT * FROM {table}") for table in table_names()])
    on_disk = b"".join(file.read_bytes() for file in settings.state_dir.glob("*.sqlite*"))
    assert "not-zelda" in rows
    for stored in (rows.encode(), on_disk):
        assert b"zelda" not in stored.lower().replace(b"not-zelda", b"")
