"""Separately stamped copies from the daemon, and what the operator is shown of them."""

import json
import threading

import pytest

from tests.samples import UNSEEN, ham, header, header_values, message, verdict_of, without_stamp
from tests.servers.client import SmtpClient
from tests.servers.daemon import Site
from tests.servers.milter_client import MilterClient
from tests.servers.next_hop import HANG_UP, STALL, NextHop
from tests.servers.ports import free_port, wait_for

ALICE, BOB = "alice@example.test", "bob@example.test"


@pytest.fixture(scope="module")
def running(tmp_path_factory, trained_state):
    next_hop, route = NextHop(), NextHop()
    site = Site(
        tmp_path_factory.mktemp("copies"),
        trained_state,
        smtp={"next_hop": next_hop.address},
        milter={"listen": f"127.0.0.1:{free_port()}", "max_message_bytes": 100_000},
        quarantine={"release_via": route.address},
        policy={"block": [{"sender": "example.net", "recipient": BOB}]},
    )
    yield site.start(), next_hop, route
    site.kill()
    next_hop.stop()
    route.stop()


@pytest.fixture
def servers(running):
    for server in running[1:]:
        server.reset()
    return running


def test_a_copy_has_its_own_stamp_and_parameters_and_names_nobody_else(servers):
    site, next_hop, route = servers
    raw = ham(UNSEEN)
    with SmtpClient(site.port()) as client:
        for line in (
            "MAIL FROM:<sender@example.net> RET=HDRS ENVID=e1",
            f"RCPT TO:<{BOB}> NOTIFY=NEVER ORCPT=rfc822;{BOB}",
            "RCPT TO:<hidden@example.test>",
        ):
            assert client.command(line).code == 250
        assert client.data(raw).code == 250
    wait_for(lambda: route.deliveries)

    [original], [copy] = next_hop.deliveries, route.deliveries
    assert (original.recipients, verdict_of(original.data)) == (["hidden@example.test"], "ham")
    assert copy.mail.endswith(b"RET=HDRS ENVID=e1")
    assert copy.rcpts == [f"RCPT TO:<{BOB}> NOTIFY=NEVER ORCPT=rfc822;{BOB}".encode()]
    assert header(copy.data, "X-Spam-Status").endswith("reason=blocked")
    assert without_stamp(copy.data) == without_stamp(original.data) == raw

    id = header(copy.data, "X-Spam-Id")
    wait_for(lambda: site.run("why", id, check=False).returncode == 0)
    [why] = site.json("why", id)
    assert [(it["verdict"], it["reason"], it["fate"]) for it in why["recipients"]] == [
        ("spam", "blocked", "delivered"),
        ("ham", "", "delivered"),
    ]
    assert why["model_score"] == why["model_score_now"] < 0 and why["clues"]
    text = site.run("why", id, "--recipient", BOB.upper()).stdout.decode()
    assert "blocked" in text and "hidden@" not in text
    assert b"not sent to" in site.run("why", id, "--recipient", "eve@x", check=False).stderr


@pytest.mark.parametrize("answer", ["451 Later", "554 A virus", HANG_UP])
def test_a_copy_is_withdrawn_if_the_original_is_not_taken(servers, answer):
    site, next_hop, route = servers
    next_hop.answers = {".": answer}

    assert site.send(message(), [ALICE, BOB]).code >= 400
    assert (site.json("outbox", "list"), route.deliveries) == ([], [])


def test_a_copy_is_stored_but_not_sent_while_the_original_is_in_doubt(servers):
    site, next_hop, route = servers
    next_hop.answers = {".": STALL}
    sending = threading.Thread(target=site.send, args=(message(), [ALICE, BOB]))
    sending.start()

    wait_for(lambda: site.json("outbox", "list"))
    assert route.deliveries == []
    next_hop.drop_connections()
    sending.join()
    assert (site.json("outbox", "list"), route.deliveries) == ([], [])


def test_a_refused_copy_is_shown_and_can_be_retried(servers):
    site, _, route = servers
    route.answers = {".": "554 5.7.1 Not this one"}
    assert site.send(message(), [ALICE, BOB]).code == 250
    wait_for(lambda: site.metric("outbox_messages", state="refused") == 1)

    [entry] = site.json("outbox", "list")
    assert entry["copies"] == [
        {"recipient": BOB, "state": "refused", "reply": "554 5.7.1 Not this one"}
    ]
    findings = map(json.loads, site.run("doctor", "--json", check=False).stdout.splitlines())
    assert [it["level"] for it in findings if it["topic"] == "outbox"] == ["fail"]
    assert site.metric("copies_total", result="refused") == 1
    assert site.run("outbox", "delete", entry["id"], "--recipient", ALICE, check=False).returncode

    route.answers = {}
    site.run("outbox", "retry", entry["id"])
    wait_for(lambda: site.metric("outbox_messages") == 0 and route.deliveries)


def test_the_milter_copies_only_whole_messages_and_adds_the_arrival(servers):
    site, _, route = servers
    with MilterClient(site.port("milter")) as milter:
        cut = milter.send(message(b"x" * 300_000), recipients=[ALICE, BOB])
        whole = milter.send(message(), recipients=[ALICE, BOB])
    wait_for(lambda: route.deliveries)

    assert BOB not in repr(cut) and BOB in repr(whole)
    [copy] = route.deliveries
    [received] = header_values(copy.data, "Received")
    assert "by filter.example.test (nbmilter) id 4XYZ123;" in received
    assert copy.data.endswith(message())
