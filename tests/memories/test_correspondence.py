"""Who becomes known by our users' mail, to whom, and for how long."""

import time

import pytest

from nbmilter.config.values import DAY
from nbmilter.filtering.filter import Filter
from nbmilter.mail.addresses import envelope_path
from nbmilter.mail.outgoing import ListPost, SentHeader, SentMessage
from nbmilter.memories import correspondence
from nbmilter.memories.correspondence import refresh_correspondence
from nbmilter.operations.backup import back_up, restore
from nbmilter.proof.prover import Proof
from nbmilter.records import Assessment, Envelope
from nbmilter.store.correspondence import CorrespondenceStore, Horizon
from tests.samples import message

ALICE, BOB, PAT = "alice@example.test", "bob@example.test", "pat@example.net"


def sent(to=PAT, id="1@x", days_ago=0, login="alice"):
    address = f"{login}@example.test"
    return SentMessage(login, address, (to,), id, time.time() - days_ago * DAY, False)


@pytest.fixture
def store(database):
    return CorrespondenceStore(database)


@pytest.fixture
def reason(settings, database):
    def reason(author=PAT, cites=None, to=ALICE, proof=Proof.PROVEN, score=None):
        refresh_correspondence(settings, database)
        raw = message(author=author, headers=f"References: <{cites}>\r\n".encode() * bool(cites))
        envelope = Envelope(envelope_path(b"<>"), [envelope_path(f"<{to}>".encode())])
        filter = Filter(settings)
        if score is not None:
            filter.model.assess = lambda *_: Assessment(0, score, 0.5, True)
        judgement = filter.judge(raw, envelope)
        if judgement.awaited:
            judgement.settle(proof)
        return judgement.decision.stamped.reason

    return reason


def test_replies_count_for_the_site_and_correspondents_for_the_person(store, reason):
    store.add([sent()])

    assert reason("Pat <PAT+x@example.net>", "1@x", BOB, Proof.UNPROVEN) == "reply"
    assert (reason(), reason(to=BOB)) == ("correspondent", "")
    assert reason(f"eve@example.net, {PAT}", "1@x") == reason(f"eve@example.net ({PAT})") == ""
    assert reason("eve@example.net", "1@x") == reason(cites="2@x", to=BOB) == ""


def test_one_persons_answer_is_no_pass_for_plain_spam_to_everyone(store, reason):
    store.add([sent()])

    assert reason(cites="1@x", proof=Proof.UNPROVEN, score=15) == "reply"
    assert reason(cites="1@x", to=BOB, score=7) == "reply"
    assert reason(cites="1@x", to=BOB, score=15) == ""


def test_an_id_that_a_list_has_shown_needs_proof(store, reason):
    store.add([sent(id="1@x"), sent(id="2@x"), sent("club@example.org", "3@x")])
    store.add([], [ListPost("club@example.org", ("1@x",))])
    store.add([SentMessage("alice", ALICE, ("club@example.org", PAT), "4@x", time.time(), False)])

    assert reason(cites="2@x", proof=Proof.UNPROVEN) == reason(cites="1@x") == "reply"
    for author, id in ((PAT, "1@x"), ("club@example.org", "3@x"), (PAT, "4@x")):
        assert reason(author, id, proof=Proof.UNPROVEN) == ""


def test_list_mail_gives_away_its_address_and_only_our_ids(settings, database, store):
    store.add([sent()])
    refresh_correspondence(settings, database)
    fields = b"List-Post: <mailto:Club@example.org>\r\nReferences: <0@y>\r\n <1@x>\r\n"

    def news(raw):
        filter = Filter(settings)
        return filter.correspondents.news_of_lists(filter.judge(raw).extract)

    assert news(message(headers=b"Message-ID: <1@x>\r\n")) is None
    post = news(message(headers=fields))
    assert post == ListPost("club@example.org", ("1@x",))
    store.add([], [post])
    refresh_correspondence(settings, database)
    assert news(message(headers=fields)) is None


def test_ids_expire_before_correspondents_do(store, reason):
    store.add([sent(days_ago=100), sent("old@example.net", "2@x", days_ago=370)])

    assert (reason(cites="1@x"), reason("old@example.net")) == ("correspondent", "")
    store.expire(Horizon.at(time.time(), 365))
    assert len(store.facts(Horizon(0, 0))) == 2  # By alice's login, and by her address.


def test_a_flood_from_one_login_pushes_out_only_its_own(store, reason):
    store.add([sent(days_ago=50)])
    store.add([sent(f"{n}@example.org", f"{n}@y", login="bob") for n in range(50)])
    store.expire(Horizon(0, 0), most=40)

    assert len(store.facts(Horizon(0, 0))) == 36
    assert reason(cites="1@x") == "reply"


def test_nothing_is_lost_as_recent_facts_join_the_older(store, reason, monkeypatch):
    monkeypatch.setattr(correspondence, "MOST_RECENT_FACTS", 6)
    for count in range(1, 5):
        store.add([sent(f"{count}@example.net")])
        assert {reason(f"{n + 1}@example.net") for n in range(count)} == {"correspondent"}


@pytest.mark.parametrize("person", [ALICE, "alice", PAT])
def test_erasure_takes_either_side_and_nobody_else(store, reason, person):
    store.add([sent(), sent("kim@example.net", "2@x", login="bob")])
    assert reason(cites="1@x") == "reply"
    assert store.erase("alice@elsewhere.example", None) == 0

    store.erase(person, None)

    assert (reason(cites="1@x"), reason("kim@example.net", "2@x")) == ("", "reply")


def test_a_restore_brings_back_the_correspondents_of_its_time(
    settings, database, store, reason, tmp_path
):
    store.add([sent()])
    back_up(database, tmp_path / "backup")
    store.add([sent("kim@example.net")])
    assert reason("kim@example.net") == "correspondent"

    restore(database, settings.state_dir, tmp_path / "backup")

    assert (reason(), reason("kim@example.net")) == ("correspondent", "")


@pytest.mark.parametrize(
    ("field", "counts"),
    [
        ("Auto-Submitted: no", True),
        ("Auto-Submitted: auto-replied", False),
        ("Precedence: bulk", False),
        ("X-Autoreply: yes", False),
        ("Content-Type: multipart/report; report-type=disposition-notification", False),
        ("Resent-From: alice@example.test", False),
    ],
)
def test_automatic_mail_makes_nobody_known(field, counts):
    header = SentHeader(message(headers=f"{field}\r\n".encode()))

    assert bool(header.sent_by("alice", ALICE, [PAT], 0)) is counts
