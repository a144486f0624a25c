"""The whole loop: Postfix, the daemon, Dovecot, and a user who moves mail."""

import socket
from contextlib import closing

import pytest

from nbmilter.store.sql.opening import open_database
from tests.samples import UNSEEN, gtube, header, message, spam, verdict_of
from tests.servers.dovecot import Dovecot
from tests.servers.ports import wait_for
from tests.servers.postfix import MILTER

PROMISED_SECONDS = 5


def novel_spam(number):
    text = f"We reviewed the notes on your lapsed orchid warranty, case {number}. Renew it.\r\n"
    return message(text * 3, subject="Question about your orchid warranty", author="o@orchid.test")


def score_of(delivered):
    return float(header(delivered, "X-Spam-Score"))


@pytest.fixture(scope="module")
def dovecot():
    server = Dovecot("file-spam", "push", users=["alice", "bob"])
    for script in server.folder.glob("nbmilter/*.sieve"):
        server.run("sievec", script)
    yield server.start()
    server.stop()


@pytest.fixture
def push_settings(dovecot):
    yield {"push_listen": f"unix:{dovecot.push_socket}"}
    dovecot.push_socket.unlink(missing_ok=True)


@pytest.mark.parametrize(("route", "name"), [("idle", "alice"), ("push", "bob")])
def test_moving_a_missed_spam_raises_its_siblings_score(
    start_with_postfix, dovecot, push_settings, route, name
):
    user = dovecot.log_in(name)
    idle_settings = {"accounts": [dovecot.account(name, idle=True)], "poll_seconds": 3600}
    postfix, site = start_with_postfix(
        MILTER,
        main=f"virtual_transport = lmtp:inet:127.0.0.1:{dovecot.lmtp_port}\n",
        trained=True,
        imap=idle_settings if route == "idle" else push_settings,
    )
    if route == "idle":
        wait_for(lambda: "learned 0 spam" in site.log, "the first sync")

    def deliver(raw):
        """Return where the message has landed, and how it looks there."""
        ends = {user.newest(folder) for folder in ("INBOX", "Junk")}
        assert postfix.send(raw, [f"{name}@example.test"], source="127.0.0.1").code == 250
        postfix.settle()
        [place] = {user.newest(folder) for folder in ("INBOX", "Junk")} - ends
        return place, user.messages(place[0])[-1]

    def wait_for_lessons(label, number):
        def are_taught():
            return site.metric("imap_lessons_total", label=label) == number

        wait_for(are_taught, f"a {label} lesson", PROMISED_SECONDS)

    place, missed = deliver(novel_spam(1))
    before = score_of(deliver(novel_spam(2))[1])
    assert verdict_of(missed) != "spam"

    place = user.move(place, "Junk")
    wait_for_lessons("spam", 1)
    assert score_of(deliver(novel_spam(2))[1]) > before

    user.move(place, "INBOX")
    wait_for_lessons("ham", 1)
    [vote] = site.json("lessons", "--user", name)
    assert (vote["label"], vote["decided"], vote["source"]) == ("ham", "ham", "imap")

    flagged, _ = deliver(spam(UNSEEN))
    assert flagged[0] == "Junk"
    if route == "idle":
        # Dovecot says nothing of a message that comes and goes within half a second.
        with closing(open_database(site.settings)) as database:
            query = "SELECT 1 FROM imap_messages WHERE in_junk AND uid = ?"
            wait_for(lambda: database.rows(query, flagged[1:]), "the daemon to see it in Junk")
    user.move(flagged, "INBOX")
    wait_for_lessons("ham", 2)
    assert site.json("forget", "-", input=spam(UNSEEN)) == [{"forgotten": 1, "unknown": 0}]
    assert site.metric("imap_errors_total") == 0
    assert site.stop() == 0
    user.imap.logout()


def test_dovecot_reports_keywords_and_large_mail_but_not_the_emptying_of_junk(
    start_proxy, dovecot, push_settings
):
    site = start_proxy(imap=push_settings)
    user = dovecot.new_user(["Rubbish", "Deleted Items", "Archive"])
    subjects = ["binned", "deleted", "large", "marked", "unmarked", "last"]
    places = {it: user.receive("INBOX", message(subject=it)) for it in subjects}
    places["large"] = user.receive("INBOX", message(b"line\r\n" * 500_000, subject="large"))

    user.move(user.move(places["binned"], "Junk"), "Rubbish")
    user.move(user.move(places["deleted"], "Junk"), "Deleted Items")
    user.move(user.move(places["large"], "Junk"), "Archive")
    user.mark(places["marked"], "$Junk", "\\Seen")
    user.mark(places["marked"], clear=["$Junk"])
    user.mark(places["unmarked"], "Junk")
    user.mark(places["unmarked"], "NonJunk", clear=["Junk"])
    user.move(places["last"], "Junk")

    wait_for(lambda: site.metric("imap_lessons_total") == 8)
    assert {vote["subject"]: vote["label"] for vote in site.json("lessons")} == {
        **dict.fromkeys(["binned", "deleted", "marked", "last"], "spam"),
        **dict.fromkeys(["large", "unmarked"], "ham"),
    }
    user.imap.logout()


@pytest.mark.parametrize("daemon", ["absent", "hung"])
def test_a_move_succeeds_whatever_state_the_daemon_is_in(dovecot, push_settings, daemon):
    user = dovecot.new_user(())
    places = [user.receive("INBOX", message(b"line\r\n" * 500_000)) for _ in range(3)]
    log_start = len(dovecot.log)
    with socket.socket(socket.AF_UNIX) as listener:
        if daemon == "hung":
            listener.bind(str(dovecot.push_socket))
            dovecot.push_socket.chmod(0o660)
            listener.listen(1)

        for place in places:
            user.move(place, "Junk")

        assert (len(user.messages("INBOX")), len(user.messages("Junk"))) == (0, 3)
    cause = {"absent": "No such file", "hung": "temporarily unavailable"}[daemon]
    wait_for(lambda: cause in dovecot.log[log_start:], "the script's complaint")
    assert "timed out" not in dovecot.log  # Dovecot never had to give up on the script.
    user.imap.logout()


def test_a_silent_imap_server_holds_up_neither_mail_nor_a_stop(start_proxy, dovecot, next_hop):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        account = dovecot.account("alice", port=silent.getsockname()[1], idle=True)
        site = start_proxy(imap={"accounts": [account], "timeout_seconds": 3600})
        with silent.accept()[0]:
            assert site.send(gtube()).code == 250
            assert site.stop() == 0
    assert len(next_hop.deliveries) == 1
