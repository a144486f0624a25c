"""Real Postfix in each placement, with the lines that the guide gives."""

import re

import dkim
import pytest

from tests.samples import (
    RECIPIENT,
    UNSEEN,
    gtube,
    ham,
    header,
    header_values,
    message,
    spam,
    verdict_of,
)
from tests.servers.client import SmtpClient, send
from tests.servers.daemon import Site, merged
from tests.servers.opendkim import SigningKey
from tests.servers.ports import wait_for
from tests.servers.postfix import AFTER_QUEUE, FOREIGN_CLIENT, MILTER, PLACEMENTS, Postfix

AWKWARD_BODY = b".\r\n..\r\n.x\r\ntrailing space \r\n\xff\xfe 8-bit\r\n" + b"y" * 5000 + b"\r\n"


@pytest.fixture(scope="module", params=PLACEMENTS)
def running(request, trained_state, tmp_path_factory):
    postfix = Postfix(request.param, main="message_size_limit = 100000\n").start()
    policy = {
        "quarantine_at": 500,
        "thresholds": {
            "bob@example.test": {"quarantine_at": None},
            "carol@example.test": {"reject_at": 500},
        },
    }
    settings = merged(postfix.filter_settings, {"policy": policy})
    site = Site(tmp_path_factory.mktemp("site"), trained_state, **settings)
    try:
        yield request.param, postfix, site.start()
    finally:
        site.kill()
        postfix.stop()


@pytest.fixture
def postfix(running):
    return running[1]


@pytest.fixture
def site(running):
    return running[2]


def held_copy(postfix, site, subject):
    postfix.settle()
    (held,) = [it for it in site.held() if it["subject"] == subject]
    return held


def test_ham_and_spam_arrive_stamped_with_the_score_that_check_gives(postfix, site):
    for raw, verdict, flag in ((ham(UNSEEN), "ham", None), (spam(UNSEEN), "spam", "YES")):
        assert postfix.send(raw).code == 250

        (delivered,) = postfix.take_mail()
        assert (verdict_of(delivered), header(delivered, "X-Spam-Flag")) == (verdict, flag)
        assert delivered.endswith(raw)
        id = header(delivered, "X-Spam-Id")
        (recorded,) = wait_for(lambda id=id: site.json("history", id))
        for copy in (raw, delivered):
            assert site.json("check", "-", input=copy)[0]["score"] == recorded["score"]
        assert f"id={id}" in site.log


def test_a_signature_holds_after_delivery_and_after_release(postfix, site):
    key = SigningKey()
    folded = b"List-Id:  odd\t spacing\r\n\t<list.example.net> \r\n"
    forwarded = key.sign(message(AWKWARD_BODY, headers=folded))
    held = key.sign(gtube(AWKWARD_BODY, headers=folded, subject="Signed"))

    assert postfix.send(forwarded).code == postfix.send(held).code == 250
    (delivered,) = postfix.take_mail()
    site.run("quarantine", "release", "--no-learn", held_copy(postfix, site, "Signed")["id"])
    (released,) = postfix.take_mail()

    assert dkim.verify(delivered, dnsfunc=key.look_up)
    assert dkim.verify(released, dnsfunc=key.look_up)
    assert released.endswith(held)
    assert header(released, "X-Spam-Flag") is None
    assert header(released, "X-Spam-Status").startswith("No,")
    assert header(released, "Return-Path") == "<sender@example.net>"
    assert "Signed" not in [it["subject"] for it in site.held()]


def test_forged_verdicts_are_removed(postfix):
    forged = (
        b"X-Spam-Status: No,\r\n\tscore=-99\r\nx-spam-status: No\r\nX-SPAM-FLAG: NO\r\n"
        b"X-Spam : no\r\nX-Spam-Report: clean\r\nX-Spammer: kept\r\nX-Spam-Status: No\r\n"
    )
    postfix.send(forged + spam(UNSEEN + 1))

    (delivered,) = postfix.take_mail()
    assert header(delivered, "X-Spam-Status").startswith("Yes,")
    assert header(delivered, "X-Spam-Flag") == "YES"
    assert header_values(delivered, "X-Spam") == header_values(delivered, "X-Spam-Report") == []
    assert header(delivered, "X-Spammer") == "kept"


def test_each_recipient_gets_their_own_outcome(postfix, site):
    everyone = [
        f"{name}@example.test" for name in ("alice", "nobody", "bob", "carol", "postmaster")
    ]
    with SmtpClient(postfix.port, FOREIGN_CLIENT) as client:
        replies = client.begin(everyone)
        assert client.data(gtube(subject="Shared")).code == 250

    assert [reply.code for reply in replies] == [250, 250, 550, 250, 250, 250]
    copies = [len(postfix.take_mail(name)) for name in ("alice", "bob", "carol", "postmaster")]
    assert copies == [0, 1, 0, 1]
    assert held_copy(postfix, site, "Shared")["recipients"] == [RECIPIENT, "carol@example.test"]


@pytest.mark.parametrize(
    "form",
    ["@relay.example:{}@{}", "Al <{}@{}>", " {} @ {} ", "{}(a(b\\))c)@{}(x)", "g:{}@{};", "{}@{},"],
)
def test_any_form_of_address_that_postfix_takes_is_held_and_released_once(postfix, site, form):
    sender = form.format("sender", "example.net")
    recipients = [form.format(name, "example.test") for name in ("alice", "postmaster")]
    assert postfix.send(gtube(subject="Odd"), recipients, sender).code == 250

    assert (len(postfix.take_mail()), len(postfix.take_mail("postmaster"))) == (0, 1)
    held = held_copy(postfix, site, "Odd")
    assert (held["sender"], held["recipients"]) == ("sender@example.net", [RECIPIENT])
    site.run("quarantine", "release", "--no-learn", held["id"])
    assert len(postfix.take_mail()) == 1


def test_the_largest_message_that_postfix_takes_is_delivered_or_released(postfix, site):
    line = b"x" * 98 + b"\r\n"
    for write in (message, gtube):
        shrinking = (write(line * lines, subject="Large") for lines in range(1000, 980, -1))
        assert any(postfix.send(raw).code == 250 for raw in shrinking)
    site.run("quarantine", "release", "--no-learn", held_copy(postfix, site, "Large")["id"])

    assert [it.endswith(line * 980) for it in postfix.take_mail()] == [True, True]


def test_spam_is_rejected_when_every_recipient_would(running, postfix):
    reply = postfix.send(gtube(), ["carol@example.test"])

    assert postfix.take_mail("carol") == []
    if running[0] == AFTER_QUEUE:
        assert "status=bounced" in postfix.log
    else:
        assert reply.code == 550
        assert "refused as spam" in reply.text


def test_submitted_mail_never_meets_the_filter(postfix):
    assert send(postfix.submission_port, gtube()).code == 250

    (delivered,) = postfix.take_mail()
    assert header(delivered, "X-Spam-Status") is None


def test_a_foreign_client_cannot_relay_though_loopback_can(postfix):
    outside = ["someone@elsewhere.example"]

    assert postfix.send(message(), outside).code == 454
    assert postfix.send(message(), outside, source="127.0.0.1").code == 250


def test_one_connection_carries_many_messages(postfix):
    with SmtpClient(postfix.port, FOREIGN_CLIENT) as client:
        client.begin()
        client.command("RSET")
        codes = [client.send(message(subject=f"Number {n}")).code for n in range(5)]

    assert codes == [250] * 5
    subjects = sorted(header(it, "Subject") for it in postfix.take_mail())
    assert subjects == [f"Number {n}" for n in range(5)]


def test_dsn_and_utf8_work_end_to_end(postfix):
    raw = message("Grüße\r\n", subject="Grüße")
    with SmtpClient(postfix.port, FOREIGN_CLIENT) as client:
        assert {"DSN", "SMTPUTF8", "8BITMIME", "PIPELINING"} <= set(client.extensions)
        client.command("MAIL FROM:<bob@example.test> BODY=8BITMIME SMTPUTF8 RET=HDRS ENVID=e+3D1")
        client.command(f"RCPT TO:<{RECIPIENT}> NOTIFY=SUCCESS ORCPT=rfc822;old@example.test")
        assert client.data(raw).code == 250

    (delivered,) = postfix.take_mail()
    (receipt,) = wait_for(lambda: postfix.take_mail("bob"))
    assert delivered.endswith(raw)
    assert b"Original-Envelope-Id: e=1" in receipt
    assert re.search(rb"Original-Recipient: rfc822; ?old@example.test", receipt)


def test_the_log_names_the_client_and_the_queue_id_where_known(running, postfix, site):
    postfix.send(message())

    (delivered,) = postfix.take_mail()
    line = wait_for(lambda: re.search(f"id={header(delivered, 'X-Spam-Id')} .*", site.log))[0]
    assert f"client={FOREIGN_CLIENT} " in line
    if running[0] in (MILTER, AFTER_QUEUE):
        assert re.search(r"queue_id=(\w+)", line)[1] in postfix.log
