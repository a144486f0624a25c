"""Proof, replies and correspondents through real Postfix, with Dovecot's SASL and dnsmasq."""

import re
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor

import pytest

from nbmilter.cli.doctor.postfix import check_postfix
from nbmilter.memories.correspondence import CorrespondenceMemory
from tests.samples import UNSEEN, ham, header, message, spam, verdict_of
from tests.servers.client import SmtpClient
from tests.servers.dns import Dnsmasq, silent_resolver
from tests.servers.dovecot import PASSWORD, Dovecot
from tests.servers.opendkim import SigningKey
from tests.servers.ports import free_port, wait_for
from tests.servers.postfix import BEFORE_QUEUE, FOREIGN_CLIENT, MILTER, SUBMISSION

KEY = SigningKey()
ALICE, PAT = "alice@example.test", "pat@elsewhere.example"
RECORDS = {
    "s._domainkey.example.net": KEY.record.decode(),
    "s._domainkey.elsewhere.example": KEY.record.decode(),
    "example.net": f"v=spf1 ip4:{FOREIGN_CLIENT} -all",
}


def spammy(author, headers=""):
    return headers.encode() + re.sub(
        rb"(?m)^From: [^\r]*", f"From: {author}".encode(), spam(UNSEEN)
    )


def outcome(postfix, raw, to="alice", **options):
    assert postfix.send(raw, [f"{to}@example.test"], **options).code == 250
    (delivered,) = postfix.take_mail(to)
    reason = re.search(r"reason=(\w+)", header(delivered, "X-Spam-Status"))
    return verdict_of(delivered), reason and reason[1]


@pytest.fixture
def dns(tmp_path):
    with Dnsmasq(tmp_path, RECORDS) as server:
        yield server


@pytest.fixture
def sasl():
    """Lines for main.cf that let alice log in."""
    port = free_port()
    listener = f"service auth {{{{\n inet_listener sasl {{{{\n port = {port}\n }}}}\n}}}}\n"
    dovecot = Dovecot(conf={"2.3": listener, "2.4": listener}, users=["alice"], spare_users=0)
    dovecot.start()
    yield (
        "smtpd_sasl_auth_enable = yes\nsmtpd_sasl_type = dovecot\n"
        f"smtpd_sasl_path = inet:127.0.0.1:{port}\n"
    )
    dovecot.stop()


def submit(postfix, id, to=PAT, headers=""):
    raw = message(author=ALICE, headers=f"Message-ID: <{id}>\r\n{headers}".encode())
    with SmtpClient(postfix.submission_port, FOREIGN_CLIENT) as client:
        secret = b64encode(f"\0alice\0{PASSWORD}".encode())
        assert client.command(b"AUTH PLAIN " + secret).code == 235
        assert client.send(raw, [to], ALICE).code == 250


@pytest.mark.parametrize("placement", [MILTER, BEFORE_QUEUE])
def test_an_allow_entry_needs_no_other_milter(start_with_postfix, dns, placement):
    postfix, site = start_with_postfix(
        placement, trained=True, policy={"allow": ["example.net"]}, dns={"resolver": dns.address}
    )
    raw = spammy("pat@example.net")
    good = re.sub(rb"(?m)^From: [^\r]*", b"From: pat@example.net", ham(UNSEEN))

    assert outcome(postfix, KEY.sign(good))[0] == "ham"
    assert outcome(postfix, spammy("eve@other.example")) == ("spam", None)
    assert site.json("check", "-", input=KEY.sign(raw))[0]["verdict"] == "spam"
    assert dns.questions() == []

    assert outcome(postfix, KEY.sign(raw), sender="b@other.example") == ("ham", "allowed")
    assert outcome(postfix, raw) == ("ham", "allowed")
    assert outcome(postfix, raw, source="127.0.0.10") == ("spam", None)
    assert outcome(postfix, KEY.sign(raw) + b"More.\r\n", source="127.0.0.10") == ("spam", None)
    assert site.json("check", "--verify", "-", input=KEY.sign(raw))[0]["reason"] == "allowed"


def test_evaluate_asks_dns_only_when_told_to(make_site, dns, tmp_path):
    site = make_site(policy={"allow": ["example.net"]}, dns={"resolver": dns.address})
    (tmp_path / "1").write_bytes(KEY.sign(message()))
    (tmp_path / "index").write_text("ham 1\n")

    for options, verdict in (([], "untrained"), (["--verify"], "ham")):
        site.run("evaluate", tmp_path / "index", "--scores", tmp_path / "scores", *options)
        assert (tmp_path / "scores").read_text().split()[2] == verdict
        assert len(dns.questions()) == len(options)


def test_while_dns_hangs_other_mail_flows_and_allowed_mail_is_only_tagged(start_with_postfix):
    with silent_resolver() as (address, listener), ThreadPoolExecutor() as threads:
        policy = {"allow": [{"sender": "example.net", "recipient": ALICE}], "reject_at": 5}
        postfix, site = start_with_postfix(
            MILTER, trained=True, policy=policy, dns={"resolver": address, "timeout_seconds": 3}
        )
        raw = KEY.sign(spammy("pat@example.net"))
        waiting = threads.submit(postfix.send, raw)
        listener.recv(512)

        assert postfix.send(raw, ["bob@example.test"]).code == 550
        assert not waiting.done()
        assert waiting.result().code == 250
        assert verdict_of(*postfix.take_mail()) == "spam"
        assert site.metric("sender_proofs_total", result="unknown") == 1


def test_those_whom_a_user_writes_to_are_known_and_their_forgers_are_not(
    start_with_postfix, sasl, dns, monkeypatch
):
    postfix, site = start_with_postfix(
        MILTER, SUBMISSION, main=sasl, trained=True, dns={"resolver": dns.address}
    )
    forged_offer = message(author=ALICE, headers=b"Message-ID: <forged@x>\r\n")
    assert postfix.send(forged_offer, ["carol@example.test"], ALICE).code == 250
    postfix.take_mail("carol")
    submit(postfix, "away@x", "eve@elsewhere.example", "Auto-Submitted: auto-replied\r\n")
    submit(postfix, "post@x", "club-users@elsewhere.example")
    submit(postfix, "note@x", "bob@example.test")
    submit(postfix, "offer@x")
    memory = CorrespondenceMemory(site.state_dir)
    wait_for(lambda: (known := memory.read()) and known.digests.sent("offer@x") in known)

    def answer(author, id):
        return spammy(author, f"In-Reply-To: <{id}>\r\n")

    assert outcome(postfix, answer(PAT, "offer@x")) == ("ham", "reply")
    for author, id in (
        ("eve@elsewhere.example", "offer@x"),
        ("eve@elsewhere.example", "away@x"),
        ("eve@elsewhere.example", "post@x"),
        ("club-users@elsewhere.example", "post@x"),
        ("carol@example.test", "forged@x"),
        ("bob@example.test", "invented@x"),
    ):
        assert outcome(postfix, answer(author, id)) == ("spam", None), (author, id)
    signed = KEY.sign(spammy(PAT), "elsewhere.example")
    assert outcome(postfix, signed) == ("ham", "correspondent")
    assert outcome(postfix, signed, to="carol") == ("spam", None)
    assert outcome(postfix, answer(PAT, "invented@x")) == ("spam", "correspondent")

    site.run("erase", "--address", PAT)
    assert outcome(postfix, answer(PAT, "offer@x")) == outcome(postfix, signed) == ("spam", None)

    site.kill()
    submit(postfix, "while-it-is-down@x")

    def failures():
        return [it.text for it in check_postfix(site.settings) if it.level == "fail"]

    monkeypatch.setenv("MAIL_CONFIG", str(postfix.config_dir))
    assert failures() == []
    postfix.run("postconf", "-e", f"submission_milters=inet:127.0.0.1:{postfix.ports[10027]}")
    assert "your users cannot send" in failures()[0]
