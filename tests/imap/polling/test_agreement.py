"""Mail that is read and left where our verdict put it."""

from nbmilter.records import VoteRank
from tests.samples import ham, spam
from tests.servers.dovecot import stamped

SEEN = "\\Seen"


def test_read_mail_is_learned_once_it_has_settled(synced, alice):
    alice.receive("INBOX", stamped(ham(0), "ham"), SEEN, days_ago=2)
    alice.receive("Junk", stamped(spam(0), "spam"), SEEN, days_ago=2)
    assert synced.sync().fetched == 0

    synced.configure(settle_days=1).sync()

    assert (synced.label(ham(0)), synced.label(spam(0))) == ("ham", "spam")
    vote = synced.lesson(ham(0)).votes[alice.name]
    assert (vote.rank, vote.capped) == (VoteRank.AGREEMENT, True)
    assert synced.sync().fetched == 0


def test_a_verdict_teaches_nothing_until_the_mailbox_is_used(synced, alice):
    good = alice.receive("INBOX", stamped(ham(0), "ham"), days_ago=20)
    alice.receive("Junk", stamped(spam(0), "spam"), days_ago=20)
    synced.sync()
    assert synced.counts == (0, 0)

    alice.mark(good, SEEN)
    synced.sync()

    assert synced.counts == (1, 1)


def test_only_mail_that_is_still_kept_settles(synced, alice):
    places = [alice.receive("INBOX", stamped(ham(n), "ham"), SEEN, days_ago=2) for n in range(4)]
    synced.sync()
    alice.move(places[0], "Archive")
    alice.move(places[1], "Trash")
    alice.expunge(places[2])
    alice.mark(places[3], "\\Deleted")

    synced.configure(settle_days=1).sync()

    assert [synced.label(ham(number)) for number in range(4)] == ["ham", None, None, None]


def test_agreement_gives_way_to_a_correction(synced, alice):
    place = alice.receive("INBOX", stamped(spam(0), "ham"), SEEN, days_ago=4)
    synced.sync()
    assert synced.counts == (0, 1)

    alice.move(place, "Junk")
    synced.sync()

    assert synced.counts == (1, 0)


def test_a_pop3_user_corrects_but_does_not_agree(synced, alice):
    alice.receive("INBOX", stamped(spam(0), "ham"), SEEN, days_ago=9)
    alice.receive("Junk", stamped(spam(1), "ham"), SEEN, days_ago=9)

    synced.configure(corrections_only=[alice.name]).sync()

    assert (synced.label(spam(0)), synced.label(spam(1))) == (None, "spam")


def test_mail_beyond_the_cap_is_not_fetched_and_leaves_room_for_corrections(synced, dovecot, alice):
    synced.configure(settle_days=0, ledger={"daily_lessons_per_user": 2})
    dovecot.fill(alice, "INBOX", map(ham, range(300)))

    report = synced.sync()

    assert (report.tally.ham, report.tally.capped) == (2, 298)
    assert report.fetched < 300
    alice.receive("Junk", spam(0))
    assert synced.sync().fetched == 1
    assert synced.counts == (1, 2)


def test_a_digest_is_never_learned_as_good_mail(synced, alice):
    digest, forged = (b"X-Nbmilter-Digest: recipient\r\n" + spam(number) for number in (0, 1))
    alice.receive("INBOX", digest, SEEN, days_ago=2)
    place = alice.receive("INBOX", forged)
    synced.configure(settle_days=1).sync()
    alice.move(place, "Junk")
    synced.sync()

    assert (synced.label(digest), synced.label(forged)) == (None, "spam")
    assert synced.sync().fetched == 0
