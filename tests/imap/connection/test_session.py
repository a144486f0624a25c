"""Logging in, and what happens when a server or an account fails."""

import logging
import select
import socket

import pytest

from nbmilter.imap.accounts import AccountList
from nbmilter.imap.connection import session
from nbmilter.imap.connection.session import ImapSession
from nbmilter.store.imap_state import drop_accounts_unread_since, erase_user, read_times
from tests.samples import ham, spam
from tests.servers.dovecot import MASTER_PASSWORD, PASSWORD, stamped
from tests.servers.ports import free_port, wait_for

SEEN = "\\Seen"


@pytest.fixture(params=["implicit", "starttls"])
def tls(request, dovecot):
    port = dovecot.tls_port if request.param == "implicit" else dovecot.port
    return {"tls": request.param, "port": port}


def test_tls_with_a_trusted_certificate(learner, dovecot, alice, tls):
    alice.receive("Junk", spam(0))

    learner.configure(dovecot.account(alice, ca_file=str(dovecot.ca_file), **tls)).sync()

    assert learner.counts == (1, 0)


def test_an_untrusted_or_misnamed_certificate_is_refused(learner, dovecot, alice, tls):
    misnamed = {"host": "localhost", "ca_file": str(dovecot.ca_file)}
    for changes, cause in (({}, "issuer"), (misnamed, "mismatch")):
        error = learner.configure(dovecot.account(alice, **tls, **changes)).results()[alice.name]

        assert error.kind == "tls"
        assert "not trusted" in str(error)
        assert cause in str(error)


def test_no_password_is_sent_when_starttls_is_stripped(learner, dovecot, alice, relay):
    relay.rewrite = lambda reply: reply.replace(b" STARTTLS", b"")
    learner.configure(dovecot.account(alice, tls="starttls", port=relay.port))

    assert learner.results()[alice.name].kind == "tls"
    assert relay.connections == 1
    assert {line.split()[1] for line in relay.commands.splitlines()} <= {b"CAPABILITY"}


def test_bad_accounts_do_not_stop_the_others_and_no_secret_is_shown(
    learner, dovecot, alice, relay, tmp_path, caplog
):
    caplog.set_level(logging.DEBUG)
    (tmp_path / "wrong").write_text("hunter2\n")
    (tmp_path / "two-lines").write_text("hunter2\nhunter2\n")
    relay.rewrite = lambda reply: reply.replace(b"failed.", b"failed: hunter2 \x1b[2J")
    failing_token = {"password_file": None, "token_command": ["sh", "-c", "echo hunter2; exit 3"]}
    alice.receive("Junk", spam(0))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        learner.configure(
            dovecot.account("wrong", port=relay.port, password_file=str(tmp_path / "wrong")),
            dovecot.account("missing", password_file=str(tmp_path / "missing")),
            dovecot.account("two-lines", password_file=str(tmp_path / "two-lines")),
            dovecot.account("token", **failing_token),
            dovecot.account("refused", port=free_port()),
            dovecot.account("silent", port=silent.getsockname()[1]),
            dovecot.account(alice),
            timeout_seconds=3,
        )
        results = learner.results()

    assert results.pop(alice.name).tally.spam == 1
    assert {user: error.kind for user, error in results.items()} == {
        "wrong": "login",
        "missing": "secret",
        "two-lines": "secret",
        "token": "secret",
        "refused": "connect",
        "silent": "connect",
    }
    shown = caplog.text + "".join(map(str, results.values()))
    assert "AUTHENTICATIONFAILED" in shown
    assert not [text for text in ("hunter2", PASSWORD, "\x1b") if text in shown]


@pytest.mark.parametrize("mechanism", [b"XOAUTH2", b"OAUTHBEARER"])
def test_an_oauth2_token_comes_from_a_command(learner, dovecot, alice, relay, mechanism):
    if mechanism != b"XOAUTH2":
        relay.rewrite = lambda reply: reply.replace(b" AUTH=XOAUTH2", b"")
    token = {"password_file": None, "token_command": ["echo", dovecot.token(alice)]}

    assert learner.configure(dovecot.account(alice, port=relay.port, **token)).sync().first_sync
    assert b"AUTHENTICATE " + mechanism in relay.commands


def test_a_password_may_be_a_systemd_credential(learner, dovecot, alice, monkeypatch):
    account = dovecot.account(alice, password_file="$CREDENTIALS_DIRECTORY/password")
    monkeypatch.delenv("CREDENTIALS_DIRECTORY", raising=False)
    assert "set CREDENTIALS_DIRECTORY" in str(learner.configure(account).results()[alice.name])

    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(dovecot.folder))

    assert learner.configure(account).sync().first_sync


def test_a_master_user_reads_many_accounts_over_four_connections(
    learner, dovecot, make_user, relay, tmp_path
):
    users = [make_user(["Junk"]) for _ in range(12)]
    for number, user in enumerate(users):
        user.receive("Junk", spam(number))
    learner.configure(dovecot.master_account(tmp_path / "users", users, port=relay.port))

    learner.sync()

    assert [list(learner.lesson(spam(n)).votes) for n in range(12)] == [[u.name] for u in users]
    assert relay.connections == 12
    assert relay.most_at_once <= 4
    assert MASTER_PASSWORD.encode() not in relay.commands  # It went by SASL, in base64.
    relay.commands = b""
    learner.sync()
    assert b"STATUS" in relay.commands
    assert b"FETCH" not in relay.commands
    assert b"EXAMINE" not in relay.commands


def test_a_list_of_users_survives_its_commands_failure(learner, dovecot, tmp_path):
    listed = tmp_path / "users"
    listed.write_text("\ufeff# staff\r\nann\r\n\r\nben:{PLAIN}hunter2::\r\nann\r\n")
    learner.configure(dovecot.account("master", users_command=["cat", str(listed)]))
    account_list = AccountList(learner.settings.imap)
    accounts, failures = account_list.read()
    assert ([account.user for account in accounts], failures) == (["ann", "ben"], [])

    listed.write_text("ann\nben hunter2\n")
    still, [failure] = account_list.read()

    assert still == accounts
    assert str(failure) == "users_command cat, line 2: expected one user name"


def test_a_connection_cut_during_a_fetch_loses_and_repeats_nothing(learner, dovecot, alice, relay):
    messages = [ham(number) for number in range(300)]
    messages[10] += b"CUT HERE, and more\r\n"
    dovecot.fill(alice, "INBOX", messages)
    learner.configure(dovecot.account(alice, port=relay.port))
    relay.cut_at = b"HERE"

    assert learner.results()[alice.name].kind == "session"
    assert learner.counts == (0, 250)
    assert learner.lesson(messages[10]) is None

    relay.cut_at = None
    assert learner.sync().fetched == 50
    assert learner.counts == (0, 300)
    assert not learner.lesson(messages[10]).votes[alice.name].capped


def test_a_message_that_the_server_cannot_read_does_not_block_the_rest(
    learner, dovecot, alice, caplog
):
    dovecot.fill(alice, "Junk", map(spam, range(5)))
    sorted(dovecot.maildir(alice, "Junk").glob("cur/*"))[2].chmod(0)

    learner.sync()

    assert learner.counts == (4, 0)
    assert "skipping UID 3 in Junk" in caplog.text


def test_an_account_that_shows_no_folder_keeps_its_first_sync(learner, dovecot, alice, relay):
    relay.rewrite = lambda reply: reply.replace(b"* LIST (", b"* LIST (\\Noselect ")
    learner.configure(dovecot.account(alice, port=relay.port))
    assert "no folder can be read" in str(learner.results()[alice.name])

    relay.rewrite = lambda reply: reply

    assert learner.sync().first_sync


def test_a_server_without_extensions(learner, dovecot, relay):
    relay.rewrite = lambda reply: reply.replace(b" AUTH=PLAIN", b"")
    user = dovecot.log_in("plain", ["Spam"])
    unread = user.receive("INBOX", stamped(ham(0), "ham"), days_ago=9)
    missed = user.receive("INBOX", stamped(spam(0), "ham"))
    misfiled = user.receive("Spam", stamped(ham(1), "spam"))
    learner.configure(dovecot.account(user, port=relay.port)).sync()

    user.mark(unread, SEEN)
    user.mark(missed, "$Junk")
    user.copy(misfiled, "INBOX")
    learner.sync()

    assert learner.counts == (1, 2)
    assert learner.sync().fetched == 0
    assert b" LOGIN " in relay.commands
    assert b"MODSEQ" not in relay.commands
    user.imap.shutdown()


def test_a_folder_too_large_for_one_search_is_read_whole(learner, dovecot, alice, monkeypatch):
    monkeypatch.setattr(session, "_MESSAGES_A_SEARCH", 4)
    monkeypatch.setattr(session, "_SEARCH_OVERLAP", 1)
    dovecot.fill(alice, "Junk", map(spam, range(13)))

    assert learner.sync().fetched == 13


def test_what_is_remembered_is_bounded_and_can_be_erased(
    make_learner, dovecot, alice, database_url
):
    learner = make_learner(database_url).configure(dovecot.account(alice))
    database = learner.database

    def remembered():
        return database.value("SELECT COUNT(*) FROM imap_messages")

    alice.receive("INBOX", ham(0), SEEN)
    alice.receive("INBOX", spam(0), "$Junk")
    alice.receive("Junk", spam(1))
    emptied = alice.receive("Junk", spam(2))
    learner.sync()
    alice.expunge(emptied)
    learner.sync()
    database.execute("UPDATE imap_messages SET noted_at = noted_at - 34 * 86400")
    alice.receive("INBOX", ham(1))
    learner.sync()
    assert remembered() == 3  # The marked one, the one in Junk and the new one.

    erase_user(database, alice.name.upper())
    assert remembered() == 0
    assert learner.sync().fetched == 0

    drop_accounts_unread_since(database, max(read_times(database).values()) + 1)
    assert database.rows("SELECT * FROM imap_folders") == []


def test_a_hang_up_just_before_the_fetch_does_not_lose_a_correction(
    synced, dovecot, alice, monkeypatch
):
    fetch, kicks = ImapSession.fetch, [alice.name]

    def kicked_once(session, uids, items, **options):
        if kicks and items == ["BODY.PEEK[]"]:
            dovecot.run("doveadm", "kick", kicks.pop())
            wait_for(lambda: select.select([session._client.socket()], [], [], 0)[0])
        return fetch(session, uids, items, **options)

    alice.receive("Junk", spam(0))
    monkeypatch.setattr(ImapSession, "fetch", kicked_once)
    synced.sync()

    assert (kicks, synced.label(spam(0))) == ([], "spam")
