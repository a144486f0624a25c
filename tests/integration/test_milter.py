"""What is particular to the milter, through real Postfix where it can show it."""

import re
import time

import dkim
import psutil
import pytest

from tests.samples import gtube, header, header_values, message, verdict_of
from tests.servers.client import SmtpClient
from tests.servers.milter_client import MilterClient, added_headers
from tests.servers.opendkim import SigningKey, start_opendkim
from tests.servers.ports import free_port, is_listening, wait_for
from tests.servers.postfix import BEFORE_QUEUE, MILTER


def test_behind_opendkim_an_allow_entry_needs_a_real_signature(start_with_postfix, tmp_path):
    postfix, _ = start_with_postfix(
        MILTER,
        "Behind other milters",
        policy={"allow": ["example.net"]},
        classifier={"trusted_authserv_ids": ["mx.example.test"]},
    )
    key = SigningKey()
    dated = b"Date: Mon, 4 Jan 2027 10:00:00 +0000\r\n"
    claim = b"Authentication-Results: mx.example.test; dkim=pass header.d=example.net\r\n"
    with start_opendkim(tmp_path, postfix.ports[8891], key) as opendkim:
        try:
            assert postfix.send(key.sign(message(headers=dated))).code == 250
            (signed,) = postfix.take_mail()
            assert postfix.send(message(headers=claim + dated)).code == 250
            (forged,) = postfix.take_mail()
        finally:
            opendkim.kill()

    assert "dkim=pass" in header(signed, "Authentication-Results")
    assert header(signed, "X-Spam-Status").endswith("reason=allowed")
    assert dkim.verify(signed, dnsfunc=key.look_up)
    assert verdict_of(forged) == "untrained"


def test_postfix_reaches_a_unix_socket_and_large_mail_is_held_whole(start_with_postfix):
    postfix, site = start_with_postfix(MILTER, policy={"quarantine_at": 5})
    socket = f"unix:{postfix.folder}/milter.sock"
    site.reload(milter={"listen": socket, "max_message_bytes": 4_000_000})
    postfix.reconfigure(f"inbound_milters={socket}")
    large = gtube(b"a line of a large message\r\n" * 100_000)
    too_large = large * 2

    assert postfix.send(large).code == postfix.send(too_large).code == 250

    (held,) = site.held()
    arrival, _, rest = site.run("quarantine", "show", "--raw", held["id"]).stdout.partition(large)
    assert arrival.startswith(b"Received: from ") and (arrival.count(b"\n"), rest) == (3, b"")
    (tagged,) = postfix.take_mail()
    assert tagged.endswith(too_large)
    assert "hold" not in postfix.log


def test_mail_from_a_sender_who_logged_in_is_never_held(make_site):
    milter = {"listen": f"127.0.0.1:{free_port()}"}
    site = make_site(milter=milter, policy={"reject_at": 5}).start()

    with MilterClient(site.port("milter")) as client:
        assert client.send(gtube(), login="alice") == [(b"c", b"")]
        assert client.send(gtube())[-1][1].startswith(b"550 5.7.1")
    site.reload(milter={"score_authenticated": True})
    with MilterClient(site.port("milter")) as client:
        answer = client.send(gtube(), login="alice")

    assert (added_headers(answer)["X-Spam-Flag"], answer[-1][0]) == (" YES", b"c")


@pytest.mark.parametrize("placement", [MILTER, BEFORE_QUEUE])
def test_observing_adds_one_header_and_changes_nothing_else(start_with_postfix, placement):
    postfix, site = start_with_postfix(placement, policy={"observe": True, "reject_at": 5})
    raw = gtube(headers=b"X-Spam-Status: No, says the other filter\r\n")

    assert postfix.send(raw).code == 250

    (delivered,) = postfix.take_mail()
    assert delivered.endswith(raw)
    assert re.findall(rb"(?m)^X-Spam[\w-]*", delivered) == [b"X-Spam-Status"]
    assert "verdict=spam" in header_values(delivered, "X-Nbmilter-Observed")[0]
    assert "would=reject" in site.log
    assert site.metric("messages_total", verdict="spam", action="forward") == 1


@pytest.mark.parametrize("placement", [MILTER, BEFORE_QUEUE])
def test_spam_is_deferred_when_it_cannot_be_stored(start_with_postfix, placement):
    postfix, site = start_with_postfix(placement, policy={"quarantine_at": 5})
    for worker in site.workers():
        worker.rlimit(psutil.RLIMIT_FSIZE, (200_000, 200_000))

    reply = postfix.send(gtube(b"a line of a large message\r\n" * 20_000))

    assert reply == (451, "4.3.0 Temporary storage failure, try again later")
    assert postfix.send(message()).code == 250
    assert [header(it, "Subject") for it in postfix.take_mail()] == ["A note"]
    assert (site.held(), site.metric("quarantine_failures_total")) == ([], 1)


def test_sigterm_lets_a_message_finish_that_postfix_has_only_begun(start_with_postfix):
    postfix, site = start_with_postfix(MILTER)
    with SmtpClient(postfix.port) as client:
        client.begin()
        site.process.terminate()
        wait_for(lambda: not is_listening(site.port("milter")))
        time.sleep(0.3)  # By now an idle connection would have been closed.

        assert client.data(message()).code == 250
    assert verdict_of(postfix.take_mail()[0]) == "untrained"
