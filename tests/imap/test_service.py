"""The daemon's side: polling, IDLE, the push socket and their metrics."""

import socket
import time

import pytest
from prometheus_client import REGISTRY

from nbmilter.config.loading import settings_from
from nbmilter.config.values import Address
from nbmilter.daemon.listeners import bind
from nbmilter.errors import StoreError
from nbmilter.imap import retry
from nbmilter.imap.accounts import AccountList
from nbmilter.imap.connection.slots import slot_of
from nbmilter.imap.failures import Cause
from nbmilter.imap.push.protocol import read_report
from nbmilter.store.imap_state import read_times
from tests.samples import ham, spam
from tests.servers.dovecot import stamped
from tests.servers.ports import wait_for


def metric(name, **labels):
    return REGISTRY.get_sample_value(f"nbmilter_imap_{name}", labels) or 0


def wait_until_read(learner, accounts=1):
    wait_for(lambda: len(read_times(learner.database)) == accounts, "the first sync")


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(retry, "_FIRST_WAIT_SECONDS", 0.05)


@pytest.fixture
def pushed(make_learner, tmp_path_factory):
    """A running service, and a function that sends it one request."""
    path = str(tmp_path_factory.mktemp("push") / "s")

    def push(event="junked", user="ann", mailbox="Junk", keywords="", message=b"", raw=None):
        heading = f"nbmilter-push 1\n{event}\n{user}\n{mailbox}\n{keywords}\n{len(message)}\n"
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(path)
            client.sendall(heading.encode() + message if raw is None else raw)

    with bind(Address(f"unix:{path}"), 0o660) as listener:
        learner = make_learner().configure(ignore_users=["mallory"]).start(listener)
        yield learner, push
        learner.stop()


def test_it_polls_and_follows_the_list_of_users(learner, dovecot, alice, make_user, tmp_path):
    bob, users = make_user(), tmp_path / "users"
    bob.receive("Junk", spam(1))
    lessons = metric("lessons_total", label="spam", source="poll")
    learner.configure(dovecot.master_account(users, [alice]), poll_seconds=0.1).start()
    wait_until_read(learner)

    alice.receive("Junk", spam(0))
    users.write_text(f"{alice}\n{bob}\n")

    wait_for(lambda: metric("lessons_total", label="spam", source="poll") == lessons + 2)
    assert learner.counts == (2, 0)


def test_it_backs_off_from_a_failing_server_and_resumes(learner, dovecot, alice, relay):
    errors = metric("errors_total", kind="connect")
    relay.cut_at = b"* OK"
    learner.configure(dovecot.account(alice, port=relay.port), poll_seconds=0.1).start()
    alice.receive("Junk", spam(0))
    wait_for(lambda: metric("errors_total", kind="connect") >= errors + 3)
    wait_for(lambda: metric("lag_seconds") > 0.1, "the lag to show")

    relay.cut_at = None

    wait_for(lambda: learner.counts == (1, 0))


def test_waits_double_up_to_a_limit_and_are_long_for_a_wrong_password():
    assert [retry.next_wait(Cause.CONNECT, last) for last in (5, 10, 800)] == [10, 20, 900]
    assert [retry.next_wait(Cause.LOGIN, last) for last in (0, 300, 3000)] == [300, 600, 3600]


def test_idle_sees_a_first_junk_folder_and_outlives_a_cut(learner, dovecot, make_user, relay):
    user = make_user(())
    place = user.receive("INBOX", spam(0))
    learner.configure(dovecot.account(user, port=relay.port, idle=True), poll_seconds=3600).start()
    wait_until_read(learner)
    wait_for(lambda: b"IDLE" in relay.commands)
    user.imap.create_folder("Junk")
    place = user.move(place, "Junk")
    wait_for(lambda: learner.counts == (1, 0))

    relay.commands = b""
    relay.cut_all()
    wait_for(lambda: b"IDLE" in relay.commands)
    user.move(place, "INBOX")

    wait_for(lambda: learner.counts == (0, 1))


def test_a_second_host_waits_for_the_first_and_then_takes_over(
    make_learner, dovecot, alice, relay, postgres
):
    url, account = postgres.new_database(), dovecot.account(alice, port=relay.port)
    first, second = (make_learner(url).configure(account, poll_seconds=0.1) for _ in range(2))
    alice.receive("Junk", spam(0))
    slot = slot_of(AccountList(first.settings.imap).read()[0][0])
    with slot.lock(first.database):
        started = time.time()
        second.start()
        wait_for(lambda: 0.5 < metric("lag_seconds") <= time.time() - started)
        assert relay.connections == 0

    wait_for(lambda: first.counts == (1, 0))


def test_pushed_moves_and_keywords_follow_the_same_rules(pushed):
    learner, push = pushed
    flagged = [stamped(ham(number), "spam") for number in range(6)]
    push("junked", message=spam(0))
    push("junked", message=spam(1))
    push("rescued", mailbox="INBOX.Deleted Items", message=spam(1))
    push("junked", user="mallory", message=spam(2))
    push("marked", mailbox="INBOX", keywords="$Junk", message=spam(3))
    push("junked", message=flagged[0])
    push("marked", mailbox="INBOX", keywords="Junk", message=flagged[1])
    push("rescued", mailbox="Archive/2024", message=flagged[2])
    push("marked", keywords="NonJunk", message=flagged[3])
    push("rescued", mailbox="INBOX", message=flagged[4])
    push("junked", message=flagged[4])
    push("rescued", user="abuse@example.org", mailbox="INBOX", message=flagged[1])
    push("junked", message=spam(9))

    wait_for(lambda: learner.label(spam(9)))
    assert [learner.label(spam(n)) for n in range(4)] == ["spam", "spam", None, "spam"]
    assert [learner.label(ham(n)) for n in range(5)] == [None, None, "ham", "ham", "spam"]


@pytest.mark.parametrize(
    ("user", "mailbox", "labels"),
    [
        ("ann", "Team/Missed", []),
        ("helpdesk", "Team/Missed", ["spam"]),
        ("ann", "Public/Samples", []),
        ("ann", "shared.bob.Work", []),
        ("ann", "Werbung", []),
        ("ann", "Archive", ["ham"]),
    ],
)
def test_a_pushed_move_teaches_no_rescue_that_polling_might_refuse(user, mailbox, labels):
    folders = {"learn_spam": ["Team/Missed"]}
    account = {"host": "mail", "username": "helpdesk", "password_file": "/p", "folders": folders}
    heading = f"nbmilter-push 1\nrescued\n{user}\n{mailbox}\n\n{len(spam(0))}\n".encode()

    claims = read_report(
        heading + spam(0), settings_from({"imap": {"accounts": [account]}})
    ).feedback

    assert [claim.label for claim in claims] == labels


def test_push_has_polling_judge_a_move_to_a_folder_of_the_users_own(
    learner, alice, tmp_path_factory
):
    for folder in ("Werbung", "Kunden"):
        alice.imap.create_folder(folder)
    for number in (8, 9):
        alice.receive("Kunden", stamped(ham(number), "ham"))
    moves = {"Werbung": stamped(spam(0), "spam"), "Kunden": stamped(ham(0), "spam")}
    places = {folder: alice.receive("Junk", message) for folder, message in moves.items()}
    path = str(tmp_path_factory.mktemp("push") / "s")
    with bind(Address(f"unix:{path}"), 0o660) as listener:
        learner.configure(poll_seconds=3600).start(listener)
        wait_until_read(learner)
        for folder, message in moves.items():
            alice.move(places[folder], folder)
            heading = f"nbmilter-push 1\nrescued\n{alice}\n{folder}\n\n{len(message)}\n"
            with socket.socket(socket.AF_UNIX) as client:
                client.connect(path)
                client.sendall(heading.encode() + message)

        wait_for(lambda: learner.label(ham(0)) == "ham")
        learner.stop()
    assert learner.counts == (0, 1)


def test_bad_reports_are_counted_and_teach_nothing(pushed, caplog):
    learner, push = pushed
    errors = metric("errors_total", kind="push")
    push(raw=b"")
    push(raw=spam(0))
    push(raw=b"\xff\n" * 9)
    push(raw=b"nbmilter-push 1\njunked\nann\nJunk\n\n99999\n" + spam(0))
    push("shredded", message=spam(0))
    push(user="a\x1b[2J\0", message=spam(0))
    push(message=spam(1))

    wait_for(lambda: learner.label(spam(1)))
    assert learner.counts == (1, 0)
    assert metric("errors_total", kind="push") == errors + 5
    assert "\x1b" not in caplog.text


def test_reports_wait_while_the_database_is_down(pushed, monkeypatch):
    learner, push = pushed
    errors = metric("errors_total", kind="store")

    def refuse(*arguments):
        raise StoreError("the database is down")

    with monkeypatch.context() as outage:
        outage.setattr(learner.database, "rows_in", refuse)
        push("junked", message=spam(0))
        push("junked", message=ham(0))
        push("rescued", mailbox="INBOX", message=ham(0))
        wait_for(lambda: metric("errors_total", kind="store") >= errors + 2)

    wait_for(lambda: learner.counts == (1, 1))
