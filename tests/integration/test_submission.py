"""Reports by mail and stolen logins, through real Postfix with Dovecot's SASL."""

from base64 import b64encode
from contextlib import closing

import pytest

from nbmilter.cli.doctor.policy import check_sender_lists
from nbmilter.records import Label
from nbmilter.store.mailed_reports import MailedReport, MailedReportStore
from nbmilter.store.sql.opening import open_database
from tests.imap.forwards import enclosing
from tests.learning.test_mailed_reports import ORIGINAL, inline
from tests.samples import UNSEEN, ham, header, message, spam
from tests.servers.client import SmtpClient
from tests.servers.daemon import CHECKOUT
from tests.servers.dovecot import PASSWORD, Dovecot
from tests.servers.ports import free_port, wait_for
from tests.servers.postfix import FOREIGN_CLIENT, MILTER, SUBMISSION

SPAM_ADDRESS, HAM_ADDRESS = "spam@example.test", "notspam@example.test"
OUTSIDE = ["someone@elsewhere.example"]


@pytest.fixture(scope="module")
def sasl():
    """The lines that let Postfix's clients log in."""
    port = free_port()
    listener = f"service auth {{{{\n inet_listener smtp {{{{\n port = {port}\n }}}}\n}}}}\n"
    server = Dovecot(conf={"2.3": listener, "2.4": listener}, users=["alice", "bob"]).start()
    yield (
        "smtpd_sasl_auth_enable = yes\nsmtpd_sasl_type = dovecot\n"
        f"smtpd_sasl_path = inet:127.0.0.1:{port}\n"
    )
    server.stop()


def submit(postfix, login, raw, recipients, sender=None):
    with SmtpClient(postfix.submission_port, FOREIGN_CLIENT) as client:
        credentials = b64encode(f"\0{login}\0{PASSWORD}".encode())
        assert client.command(b"AUTH PLAIN " + credentials).code == 235
        return client.send(raw, recipients, sender or f"{login}@example.test").code


def test_a_users_forward_is_their_correction_and_a_strangers_is_not(start_with_postfix, sasl):
    guide = (CHECKOUT / "docs/submission.md").read_text().replace("example.org", "example.test")
    postfix, site = start_with_postfix(
        MILTER,
        SUBMISSION,
        main=sasl + guide.partition("# main.cf\n")[2].partition("```")[0],
        local_domains=["example.test"],
        reports={"spam_address": SPAM_ADDRESS, "ham_address": HAM_ADDRESS},
    )

    def reason_for(name):
        [checked] = site.json("check", "--recipient", f"{name}@example.test", "-", input=ORIGINAL)
        return checked["reason"]

    def wait_for_reports(count, result):
        wait_for(lambda: site.metric("reports_total", result=result) == count, "the report")

    assert postfix.send(ORIGINAL).code == 250
    forged = enclosing(ORIGINAL, author="alice@example.test")
    assert postfix.send(forged, [SPAM_ADDRESS], "alice@example.test").code == 250
    assert len(postfix.take_mail()) == len(postfix.take_mail("postmaster")) == 1
    wait_for(lambda: site.json("history", "parcel"), "the history")

    assert submit(postfix, "bob", inline(), [SPAM_ADDRESS], sender="alice@example.test") == 250
    wait_for_reports(1, "no_original")
    [notice] = wait_for(lambda: postfix.take_mail("bob"), "the notice")
    assert "could not be used" in header(notice, "Subject")
    assert site.json("status")[0]["spam"] == 0

    assert submit(postfix, "alice", inline(), [SPAM_ADDRESS, "carol@example.test"]) == 250
    wait_for_reports(1, "taught")
    assert (reason_for("alice"), reason_for("bob")) == ("reported", None)
    [copy] = postfix.take_mail("carol")
    assert header(copy, "X-Spam-Status") is None

    assert submit(postfix, "alice", enclosing(ORIGINAL), [HAM_ADDRESS]) == 250
    site.kill()  # It has been stored by now.
    site.start()
    wait_for(lambda: site.metric("lessons", label="ham") == 1, "the second report")
    assert postfix.take_mail("postmaster") == postfix.take_mail("alice") == []

    site.stop()
    with closing(open_database(site.settings)) as database:
        waiting = MailedReportStore(database)
        waiting.add(MailedReport("1", "alice", "", Label.SPAM, inline()))
        site.run("erase", "--address", "alice@example.test")
        assert waiting.ids() == []
    assert site.json("status")[0]["ham"] == 0


def test_a_login_that_sends_spam_is_named_and_then_deferred(start_with_postfix, sasl):
    postfix, site = start_with_postfix(
        MILTER,
        SUBMISSION,
        main=sasl,
        trained=True,
        workers=2,
        policy={"quarantine_at": 5, "subject_tag": "[SPAM]"},
        logins={"max_spam_per_hour": 6},
    )
    claims_a_login = b"Received: from x (Authenticated sender: bob)\r\n" + spam(UNSEEN)
    assert postfix.send(claims_a_login, sender="bob@example.test").code == 250

    codes = []
    for resting in site.workers():
        resting.suspend()  # So that the other worker takes these.
        for number in range(4):
            raw = spam(UNSEEN + number)
            codes.append(submit(postfix, "alice", raw, ["carol@example.test"], "bob@example.test"))
        resting.resume()

    assert codes == [250] * 6 + [451] * 2
    assert submit(postfix, "alice", message(), OUTSIDE) == 451
    assert submit(postfix, "bob", ham(UNSEEN), OUTSIDE) == 250
    delivered = postfix.take_mail("carol")
    assert len(delivered) == 6 and not any(b"X-Spam" in it or b"[SPAM]" in it for it in delivered)
    assert site.log.count("login=alice") == 9
    wait_for(lambda: site.metric("worst_login_spam") == 6, "the metric")
    assert site.metric("login_spam_total") == 8 and "alice" not in site.get("/metrics")[1]
    wait_for(lambda: len(site.json("history", "--login", "Alice")) == 9, "the history")
    [finding] = check_sender_lists(site.settings)
    assert finding.text == "alice has sent 6 spam messages in the last hour"

    site.run("erase", "--address", "alice@example.net")
    assert submit(postfix, "alice", ham(UNSEEN), OUTSIDE) == 451
    wait_for(lambda: len(site.json("history", "--login", "alice")) == 10, "the history")
    site.run("erase", "--user", "alice")
    assert site.json("history", "--login", "alice") == list(check_sender_lists(site.settings)) == []
    assert submit(postfix, "alice", ham(UNSEEN), OUTSIDE) == 250
