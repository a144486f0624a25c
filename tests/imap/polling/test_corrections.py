"""Moves and keywords, after the first sync."""

import pytest

from nbmilter.imap.connection.session import ImapSession
from nbmilter.records import VoteRank
from nbmilter.store.ledger.queries import VoteFilter
from tests.samples import ham, spam
from tests.servers.dovecot import stamped

SEEN = "\\Seen"


def test_a_message_follows_its_moves_on_either_database(make_learner, dovecot, alice, database_url):
    learner = make_learner(database_url).configure(dovecot.account(alice))
    learner.sync()
    place = alice.receive("INBOX", stamped(spam(0), "ham"))
    learner.sync()
    assert learner.counts == (0, 0)

    for folder, counts in [("Junk", (1, 0)), ("INBOX", (0, 1)), ("Junk", (1, 0))]:
        place = alice.move(place, folder)
        learner.sync()
        assert learner.counts == counts

    vote = learner.lesson(spam(0)).votes[alice.name]
    assert (vote.rank, vote.capped) == (VoteRank.CORRECTION, True)


def test_unread_mail_taken_out_of_junk_is_ham(synced, alice):
    targets = ["INBOX", "Archive", "Reçus & notes"]
    alice.imap.create_folder(targets[-1])
    for number in (8, 9):
        alice.receive(targets[-1], stamped(ham(number), "ham"))
    places = [alice.receive("Junk", stamped(ham(number), "spam")) for number in range(3)]
    synced.sync()
    assert synced.counts == (0, 0)

    for place, target in zip(places, targets, strict=True):
        alice.move(place, target)
    synced.sync()

    assert synced.counts == (0, 3)


def test_emptying_junk_keeps_the_label(synced, alice):
    targets = ["Trash", "Deleted Items", "Rubbish", "Trash/Old", "Old spam", "Drafts"]
    for target in targets[1:]:
        alice.imap.create_folder(target)
    places = [alice.receive("Junk", spam(number), SEEN, days_ago=9) for number in range(7)]
    synced.sync()

    for place, target in zip(places, targets, strict=False):
        alice.move(place, target)
    alice.expunge(places[-1])

    assert synced.sync().fetched == 0
    assert synced.counts == (7, 0)


def test_a_rescue_by_way_of_trash_counts(synced, alice):
    place = alice.receive("Junk", stamped(ham(0), "spam"))
    synced.sync()
    place = alice.move(place, "Trash")
    synced.sync()

    alice.move(place, "INBOX")
    synced.sync()

    assert synced.label(ham(0)) == "ham"


def test_a_rescue_between_two_passes_counts(synced, alice):
    alice.move(alice.receive("Junk", stamped(ham(0), "spam")), "INBOX")

    synced.sync()

    assert synced.label(ham(0)) == "ham"


def test_flagged_mail_that_is_delivered_to_inbox_is_no_rescue(synced, alice):
    alice.receive("INBOX", stamped(spam(0), "spam"), SEEN, days_ago=9)
    synced.sync()
    alice.expunge(alice.move(alice.receive("INBOX", stamped(spam(1), "spam")), "Junk"))
    alice.receive("INBOX", stamped(spam(2), "spam"))

    synced.sync()

    assert synced.counts == (0, 0)


def test_spam_that_is_sent_again_is_no_rescue(synced, alice):
    place = alice.receive("Junk", stamped(spam(0), "ham"))
    synced.sync()
    alice.expunge(place)

    alice.receive("INBOX", stamped(spam(0), "ham"), SEEN, days_ago=9)
    synced.sync()

    assert synced.label(spam(0)) == "spam"


def test_a_program_without_move_copies_and_marks_deleted(synced, alice):
    original = alice.receive("INBOX", stamped(spam(0), "ham"))
    junked = alice.copy(original, "Junk")
    synced.sync()
    alice.mark(original, SEEN)
    synced.sync()
    assert synced.label(spam(0)) == "spam"

    alice.copy(junked, "Archive")
    alice.mark(junked, "\\Deleted")
    synced.sync()

    assert synced.label(spam(0)) == "ham"


def test_a_mail_programs_own_filter_cannot_confirm_our_verdict(synced, alice):
    places = [alice.receive("INBOX", stamped(spam(n), "spam"), days_ago=9) for n in range(2)]
    synced.sync()

    alice.mark(places[0], "Junk")
    alice.mark(places[1], "Junk")
    alice.move(places[1], "Junk")
    synced.sync()
    synced.sync()

    assert synced.counts == (0, 0)


def test_a_rescue_can_be_taken_back(synced, alice):
    place = alice.receive("Junk", stamped(spam(0), "spam"))
    synced.sync()
    place = alice.move(place, "INBOX")
    synced.sync()
    assert synced.label(spam(0)) == "ham"

    alice.move(place, "Junk")
    synced.sync()

    assert synced.label(spam(0)) == "spam"


@pytest.mark.parametrize(
    ("junk", "not_junk"), [("$Junk", "$NotJunk"), ("Junk", "NonJunk"), ("$junk", "NotJunk")]
)
def test_keywords_count_without_a_move(synced, alice, junk, not_junk):
    missed = alice.receive("INBOX", stamped(spam(0), "ham"))
    misfiled = alice.receive("Junk", stamped(ham(0), "spam"))
    synced.sync()

    alice.mark(missed, junk)
    alice.mark(misfiled, not_junk)
    synced.sync()
    assert (synced.label(spam(0)), synced.label(ham(0))) == ("spam", "ham")

    alice.mark(missed, not_junk, clear=[junk])
    synced.sync()
    assert synced.label(spam(0)) == "ham"


def test_a_keyword_with_a_bracket_stops_nothing(synced, alice):
    for number in range(12):
        alice.receive("Junk", spam(number), "[todo")

    synced.sync()

    assert synced.counts == (12, 0)


def test_a_change_during_a_pass_is_not_taken_for_another_messages(synced, alice, monkeypatch):
    alice.expunge(alice.receive("INBOX", ham(9)))  # Now each UID is the next one's sequence number.
    good, bad = (alice.receive("INBOX", stamped(it, "ham")) for it in (ham(0), spam(0)))
    synced.sync()
    alice.mark(good, SEEN)
    fetch = ImapSession.fetch

    def mark_and_fetch(*arguments):
        alice.mark(bad, "$Junk")
        return fetch(*arguments)

    monkeypatch.setattr(ImapSession, "fetch", mark_and_fetch)
    synced.sync()
    synced.sync()

    assert (synced.label(ham(0)), synced.label(spam(0))) == (None, "spam")


def test_a_stale_keyword_does_not_undo_a_move(synced, alice):
    place = alice.receive("Junk", stamped(ham(0), "ham"), "$Junk")
    synced.sync()

    for folder in ("INBOX", "Archive"):
        place = alice.move(place, folder)
        alice.mark(place, SEEN)
        synced.sync()
        assert synced.label(ham(0)) == "ham"


def test_one_message_is_one_lesson_and_good_mail_wins_a_tie(
    make_learner, make_user, dovecot, tmp_path
):
    users = [make_user() for _ in range(3)]
    learner = make_learner().configure(dovecot.master_account(tmp_path / "users", users))
    learner.sync()
    places = [
        user.receive("INBOX", b"Delivered-To: %b\r\n" % user.name.encode() + ham(0), *flags)
        for user, flags in zip(users, [(SEEN,), (), ("$NotJunk",)], strict=True)
    ]
    learner.configure(settle_days=0).sync()
    assert learner.counts == (0, 1)

    users[0].move(places[0], "Junk")
    junked = users[1].move(places[1], "Junk")
    learner.sync()
    assert learner.counts == (1, 0)

    users[1].move(junked, "INBOX")
    learner.sync()
    assert learner.counts == (0, 1)
    assert learner.lesson(ham(0)).votes.keys() == {user.name for user in users}


def test_a_users_daily_influence_is_capped_and_can_be_undone(synced, alice):
    synced.configure(ledger={"daily_lessons_per_user": 3})
    for number in range(5):
        alice.receive("Junk", ham(number))

    report = synced.sync()

    assert (report.tally.spam, report.tally.capped) == (3, 2)
    assert synced.sync().fetched == 0
    assert synced.trainer.undo(VoteFilter(user=alice.name)) == 3
    assert synced.counts == (0, 0)


def test_taking_a_vote_back_is_never_lost_to_the_cap(synced, alice):
    synced.configure(ledger={"daily_lessons_per_user": 1})
    place = alice.receive("Junk", ham(0))
    synced.sync()
    alice.move(place, "INBOX")
    synced.sync()

    a_day_passes = "UPDATE votes SET voted_at = 1", "UPDATE imap_messages SET not_before = 1"
    for statement in a_day_passes:
        synced.database.execute(statement)
    synced.sync()

    assert synced.label(ham(0)) == "ham"


def test_an_ignored_user_is_not_even_read(learner, alice):
    alice.receive("Junk", spam(0))

    assert learner.configure(ignore_users=[alice.name]).results() == {}
