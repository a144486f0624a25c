"""What looks like a user's opinion, and is none."""

import pytest

from nbmilter.records import VoteRank
from tests.samples import ham, spam
from tests.servers.dovecot import stamped

SEEN = "\\Seen"


def observed(message, verdict="ham", header=b""):
    ours = b"X-Nbmilter-Observed: score=0.0 required=5.0 verdict=%b id=1\r\n" % verdict.encode()
    return ours + header + message


@pytest.mark.parametrize("name", ["abuse@example.org", "Spam", "postmaster@example.org"])
def test_a_role_mailbox_teaches_ham_only_from_a_learn_folder(learner, dovecot, alice, name):
    alice.imap.create_folder("Learn ham")
    alice.receive("INBOX", spam(0), SEEN, days_ago=9)
    junked = alice.receive("Junk", stamped(spam(1), "spam"))
    learner.configure(dovecot.account(alice, user=name)).sync()
    alice.receive("INBOX", spam(2), SEEN, "NonJunk", days_ago=9)
    alice.move(junked, "INBOX")
    alice.receive("Junk", spam(3))
    alice.receive("Learn ham", ham(0))

    learner.sync()

    assert (learner.counts, learner.label(ham(0))) == ((1, 1), "ham")


def test_a_business_mailbox_teaches_by_corrections_alone(learner, dovecot, alice):
    alice.receive("INBOX", spam(0), SEEN, days_ago=9)
    junked = alice.receive("Junk", stamped(ham(0), "spam"))
    learner.configure(dovecot.account(alice, user="info@example.org")).sync()
    alice.move(junked, "INBOX")

    learner.sync()

    assert (learner.label(spam(0)), learner.label(ham(0))) == (None, "ham")


@pytest.mark.parametrize(
    ("user", "pattern", "is_ignored"),
    [
        ("abuse@example.org", "abuse", True),
        ("Abuse+x@example.org", "abuse@example.org", True),
        ("abuse", "abuse@example.org", True),
        ("abuse@example.net", "abuse@example.org", False),
        ("disabuse@example.org", "abuse", False),
        ("bob", "*@pop.example.org", False),
    ],
)
def test_a_login_and_its_address_are_one_user(learner, dovecot, alice, user, pattern, is_ignored):
    learner.configure(dovecot.account(alice, user=user), ignore_users=[pattern])

    assert (learner.results() == {}) == is_ignored


def test_sorting_spam_into_a_folder_of_ones_own_is_no_rescue(synced, alice):
    alice.imap.create_folder("Werbung")
    alice.receive("Werbung", spam(9))
    for number, verdict in enumerate(["ham", "ham", "ham", "ham", "spam"]):
        place = alice.receive("Junk", stamped(spam(number), verdict), SEEN, days_ago=number // 4)
        synced.sync()
        place = alice.move(place, "Werbung")
        synced.sync()
    synced.configure(settle_days=0).sync()
    assert synced.counts == (4, 0)

    alice.move(place, "INBOX")
    synced.sync()

    assert synced.counts == (4, 1)


def test_between_two_passes_the_folders_mail_decides_too(synced, alice):
    for folder in ("Müll", "Kunden"):
        alice.imap.create_folder(folder)
    for number in (1, 2):
        alice.receive("Kunden", stamped(ham(number), "ham"))
    alice.move(alice.receive("Junk", stamped(spam(0), "spam")), "Müll")
    alice.move(alice.receive("Junk", stamped(ham(0), "spam")), "Kunden")

    synced.sync()

    assert (synced.label(spam(0)), synced.label(ham(0))) == (None, "ham")


@pytest.mark.parametrize(
    "filed",
    [
        observed(spam(0), header=b"X-Spam-Flag: YES\r\n"),
        observed(spam(0), header=b"X-Home-Made-Filter: bad\r\n"),
        b"X-Spam: Yes\r\n" + stamped(spam(0), "ham"),
    ],
    ids=["observed", "unknown filter", "later filter"],
)
def test_another_filters_verdict_is_only_an_agreement(synced, alice, filed):
    alice.receive("Junk", filed)

    synced.sync()

    assert synced.lesson(spam(0)).votes[alice.name].rank is VoteRank.AGREEMENT


def test_while_observing_a_users_own_moves_are_corrections(synced, alice):
    alice.move(alice.receive("INBOX", observed(spam(0))), "Junk")
    alice.move(alice.receive("Junk", observed(ham(0), header=b"X-Spam-Flag: YES\r\n")), "INBOX")

    synced.sync()

    votes = [synced.lesson(it).votes[alice.name] for it in (spam(0), ham(0))]
    assert [it.label for it in votes] == ["spam", "ham"]
    assert {it.rank for it in votes} == {VoteRank.CORRECTION}


def test_while_observing_our_own_verdict_in_inbox_is_no_rescue(synced, alice):
    alice.expunge(alice.receive("Junk", spam(1)))
    alice.receive("INBOX", observed(spam(0), "spam"))

    synced.sync()

    assert synced.counts == (0, 0)


@pytest.mark.parametrize("seen_first", [False, True])
@pytest.mark.parametrize("emptied", ["never", "earlier", "at once"])
def test_archiving_the_original_of_a_copy_in_junk_is_no_rescue(synced, alice, seen_first, emptied):
    original = alice.receive("INBOX", stamped(spam(0), "ham"), SEEN)
    if seen_first:
        synced.sync()
    copy = alice.copy(original, "Junk")
    synced.sync()
    if emptied != "never":
        alice.expunge(copy)
    if emptied == "earlier":
        synced.sync()

    for folder in ("Archive", "INBOX"):
        original = alice.move(original, folder)
        synced.configure(settle_days=0).sync()
        assert synced.label(spam(0)) == "spam"


def test_a_copy_can_be_rescued_after_its_original_was_deleted(synced, alice):
    original = alice.receive("INBOX", stamped(ham(0), "ham"))
    copy = alice.copy(original, "Junk")
    synced.sync()
    alice.expunge(original)
    synced.sync()

    alice.move(copy, "INBOX")
    synced.sync()

    assert synced.label(ham(0)) == "ham"
