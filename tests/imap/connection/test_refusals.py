"""Servers that refuse a command, for good or for a while."""

import pytest

from nbmilter.imap.diagnosis import diagnose
from tests.samples import ham, spam
from tests.servers.dovecot import stamped

EXCHANGE = b"BAD Command Argument Error. 11"
HEADER, BODY = rb"PEEK\[HEADER", rb"PEEK\[\]"


@pytest.fixture
def relayed(learner, dovecot, alice, relay):
    return learner.configure(dovecot.account(alice, port=relay.port))


@pytest.mark.parametrize("has_keywords", [False, True])
def test_a_server_that_cannot_search_for_keywords(relayed, alice, relay, has_keywords):
    relay.refuse = b"KEYWORD", EXCHANGE
    relay.rewrite = lambda reply: reply.replace(b" CONDSTORE", b"")
    alice.receive("INBOX", ham(0), "\\Seen")
    missed = alice.receive("INBOX", stamped(spam(0), "ham"))
    relayed.sync()
    if has_keywords:
        alice.mark(missed, "$Junk")

    relayed.sync()

    assert relayed.counts == (has_keywords, 1)
    assert (b"KEYWORD" in relay.commands) == has_keywords
    assert [it.level for it in diagnose(relayed.settings)] == ["ok"]


@pytest.mark.parametrize("command", [b"EXAMINE", b"SEEN", b"H MODSEQ", HEADER, BODY])
def test_doctor_fails_where_a_pass_would(relayed, alice, relay, command):
    alice.receive("INBOX", ham(0), "\\Seen")
    relay.refuse = command, EXCHANGE

    [finding] = diagnose(relayed.settings)

    assert (finding.level, "Argument Error" in finding.text) == ("fail", True)


@pytest.mark.parametrize("command", [HEADER, BODY])
@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (b"NO [UNAVAILABLE] Backend is down", "busy"),
        (b"BAD Request is throttled. Suggested Backoff Time: 5000 milliseconds", "busy"),
        (b"NO Not now", "session"),
    ],
)
def test_a_passing_refusal_costs_one_login_and_no_correction(
    relayed, alice, relay, command, reply, kind
):
    relayed.sync()
    for number in range(6):
        alice.receive("Junk", spam(number))
    relay.refuse, relay.connections = (command, reply), 0

    assert relayed.results()[alice.name].kind == kind
    assert relay.connections == 1

    relay.refuse = None
    relayed.sync()
    assert relayed.counts == (6, 0)


def test_an_empty_search_result_may_name_a_modseq_as_cyrus_does(relayed, alice, relay):
    relay.rewrite = lambda reply: reply.replace(b"* SEARCH\r\n", b"* SEARCH (MODSEQ 9)\r\n")
    place = alice.receive("INBOX", spam(0))
    relayed.sync()
    alice.move(place, "Junk")

    assert relayed.sync().tally.spam == 1


def test_a_busy_folder_does_not_use_up_the_first_sync(relayed, alice, relay):
    relay.refuse = b'STATUS "Junk"', b"NO [INUSE] Locked"
    assert relayed.results()[alice.name].kind == "busy"

    relay.refuse = None

    assert relayed.sync().first_sync


def test_one_unreadable_body_is_counted_and_tried_again(relayed, alice, relay):
    relayed.sync()
    alice.receive("INBOX", ham(0))
    alice.receive("Junk", spam(0))
    alice.receive("Junk", spam(1))
    relay.refuse = rb"FETCH \S*2\S* \(BODY", b"NO The requested item could not be found."
    assert (relayed.sync().tally.skipped, relayed.counts) == (1, (1, 0))

    relay.refuse = None
    relayed.database.execute("UPDATE imap_messages SET not_before = 1")
    relayed.sync()

    assert relayed.counts == (2, 0)
