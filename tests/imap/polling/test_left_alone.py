"""Mail that nobody has corrected or agreed with: let stand in Junk, filed, or never opened."""

from itertools import count

import pytest

from nbmilter.mail.stamp import Stamp, stamp_message
from nbmilter.records import Verdict, VoteRank
from nbmilter.store.imap_state import erase_user
from tests.samples import ham, message, spam
from tests.servers.dovecot import stamped

SEEN = "\\Seen"
NEWS = "news@paper.example"
_numbers = count()


def issue(author=NEWS, client="93.184.216.34", helo="out.paper.example"):
    received = f"Received: from {helo} (unknown [{client}])\r\n\tby mx.example.test\r\n"
    return message(f"Issue {next(_numbers)}", author=author, headers=received.encode())


def deliver(user, ages, folder="INBOX", verdict="ham", **origin):
    mail = [issue(**origin) for _ in ages]
    for raw, age in zip(mail, ages, strict=True):
        user.receive(folder, stamped(raw, verdict), days_ago=age)
    return mail


def look_in(user, days_ago=0):
    """Read a message that is too young to teach anything itself."""
    user.receive("INBOX", stamped(ham(900 + next(_numbers)), "ham"), SEEN, days_ago=days_ago)


def labels(learner, mail):
    return [learner.label(it) for it in mail]


@pytest.fixture(params=["first sync", "later"])
def polled(request, learner):
    if request.param == "later":
        learner.sync()
    return learner


def test_flagged_mail_that_stands_is_an_agreement_once_the_mailbox_is_used(polled, alice):
    [old, young] = deliver(alice, [4, 2], "Junk", "spam")
    polled.sync()
    assert polled.counts == (0, 0)

    look_in(alice)
    polled.sync()

    vote = polled.lesson(old).votes[alice.name]
    assert (vote.label, vote.rank, vote.capped) == ("spam", VoteRank.AGREEMENT, True)
    assert polled.label(young) is None
    assert polled.sync().fetched == 0


def test_use_that_ended_before_the_mail_came_does_not_count(learner, alice):
    look_in(alice, days_ago=20)
    mail = deliver(alice, [9], "Junk", "spam", author="a@junk.example") + deliver(alice, [9, 7, 5])

    learner.sync()

    assert labels(learner, mail) == [None] * 4


def test_a_late_rescue_overrules_what_stood(synced, alice):
    place = alice.receive("Junk", stamped(ham(0), "spam"), days_ago=4)
    alice.receive("INBOX", issue(), SEEN)
    synced.sync()
    assert synced.label(ham(0)) == "spam"

    alice.move(place, "INBOX")
    synced.sync()

    assert synced.label(ham(0)) == "ham"


@pytest.mark.parametrize("flags", [(), (SEEN,)])
def test_only_the_models_own_flag_stands(synced, alice, flags):
    stamps = [(5, 5, "personal"), (5, 5, "reported"), (100, 5, "blocked"), (3, 2, ""), (6, 2, "")]
    for number, (score, line, reason) in enumerate(stamps):
        headers = Stamp("id", Verdict.SPAM, score, line, 0.5, reason).headers("mx")
        alice.receive("Junk", b"".join(stamp_message(spam(number), headers)), *flags, days_ago=4)
    look_in(alice)

    synced.sync()

    assert labels(synced, map(spam, range(5))) == [None, None, None, None, "spam"]


@pytest.mark.parametrize("known_to", ["the reader", "someone else"])
def test_a_sender_of_good_mail_is_not_learned_as_spam(synced, dovecot, alice, make_user, known_to):
    reader = alice if known_to == "the reader" else make_user()
    reader.receive("INBOX", stamped(issue(), "ham"), SEEN, days_ago=0 if reader is alice else 9)
    synced.configure(dovecot.account(reader)).sync()
    mail = deliver(alice, [4], "Junk", "spam")
    look_in(alice)

    synced.configure(dovecot.account(alice)).sync()

    assert labels(synced, mail) == [None]
    assert synced.sync().fetched == 0


@pytest.mark.parametrize("setting", ["role_users", "corrections_only"])
def test_role_mailboxes_and_pop3_users_leave_nothing_to_learn(polled, alice, setting):
    alice.imap.create_folder("Projects")
    alice.receive("Projects", stamped(ham(0), "ham"), SEEN, days_ago=9)
    deliver(alice, [4], "Junk", "spam", author="a@junk.example")
    deliver(alice, [9, 7, 5])
    look_in(alice)

    polled.configure(**{setting: [alice.name]}).sync()

    assert polled.counts == (0, 0)


def test_read_mail_has_first_call_on_the_daily_cap(synced, alice):
    synced.configure(ledger={"daily_lessons_per_user": 5})
    for number in range(10):
        alice.receive("Junk", stamped(spam(number), "spam"), days_ago=4)
    for number, age in ((10, 4), (11, 2.5), (12, 2.5)):
        alice.receive("Junk", stamped(spam(number), "spam"), SEEN, days_ago=age)
    look_in(alice)

    report = synced.sync()
    synced.configure(settle_days=2).sync()

    assert (report.fetched, report.tally.capped) == (3, 8)
    assert labels(synced, map(spam, (10, 11, 12))) == ["spam"] * 3
    assert synced.counts == (5, 0)


def test_a_sender_who_keeps_coming_is_good_though_never_read(polled, alice):
    steady = deliver(alice, [70, 40])
    burst = deliver(alice, [5] * 4, author="once@paper.example")
    look_in(alice)
    polled.sync()
    assert labels(polled, steady) == [None, None]

    steady += deliver(alice, [10], author="news+10@paper.example", client="93.184.1.1")
    polled.sync()

    assert labels(polled, steady + burst) == ["ham"] * 3 + [None] * 4
    assert polled.sync().fetched == 0


def test_forging_a_steady_sender_earns_nothing(polled, alice):
    real = deliver(alice, [9, 7, 5])
    forged = deliver(alice, [6], client="8.8.4.4", helo="[93.184.216.34]")
    forged += deliver(alice, [6], client="8.8.4.4", helo="by")
    look_in(alice)

    polled.sync()

    assert labels(polled, real + forged) == ["ham"] * 3 + [None] * 2


@pytest.mark.parametrize("sign", ["junked", "flagged", "junked by another", "unsure"])
def test_a_spammer_who_keeps_coming_is_not_good(polled, dovecot, alice, make_user, sign):
    if sign == "junked by another":
        bob = make_user()
        deliver(bob, [1], "Junk", author=f"Another name <{NEWS}>")
        polled.configure(dovecot.account(bob)).sync()
        polled.configure(dovecot.account(alice))
    elif sign != "unsure":
        deliver(alice, [1], "Junk", "spam" if sign == "flagged" else "ham")
    mail = deliver(alice, [9, 7, 5], verdict="unsure" if sign == "unsure" else "ham")
    look_in(alice)

    polled.sync()

    assert labels(polled, mail) == [None] * 3


def test_mail_that_is_filed_is_good_once_it_has_settled(synced, alice):
    alice.imap.create_folder("Receipts")
    mail = [issue(f"shop{number}@shop.example") for number in range(3)]
    place = alice.receive("INBOX", stamped(mail[0], "ham"), days_ago=2)
    synced.sync()
    alice.move(place, "Receipts")
    alice.receive("Receipts", stamped(mail[1], "ham"), SEEN, days_ago=2)
    alice.receive("Receipts", stamped(mail[2], "ham"), days_ago=2)  # A rule's work, and unread.
    look_in(alice)
    assert synced.sync().fetched == 0

    synced.configure(settle_days=1).sync()

    assert labels(synced, mail) == ["ham", "ham", None]


def test_the_first_sync_tells_filed_mail_from_sorted_spam(learner, dovecot, make_user):
    user = make_user(["Projects", "Werbung"])
    dovecot.fill(user, "Projects", map(ham, range(40)))
    dovecot.fill(user, "Werbung", map(spam, range(40)))
    learner.configure(dovecot.account(user), first_sync_messages=30)

    preview = learner.sync(dry_run=True)

    assert learner.sync().tally == preview.tally
    assert learner.counts == (0, 30)
    assert learner.label(ham(39)) == "ham"
    assert learner.sync().fetched == 0


@pytest.mark.parametrize("erased", ["reader", "sender"])
def test_erasing_either_person_forgets_who_kept_coming(synced, alice, erased):
    mail = deliver(alice, [9, 7])
    look_in(alice)
    synced.sync()

    erase_user(synced.database, alice.name if erased == "reader" else NEWS)
    mail += deliver(alice, [5])
    synced.sync()

    assert labels(synced, mail) == [None] * 3


def test_all_three_kinds_are_learned_on_postgresql(make_learner, dovecot, alice, postgres):
    learner = make_learner(postgres.new_database()).configure(dovecot.account(alice))
    alice.imap.create_folder("Projects")
    learner.sync()
    alice.receive("Projects", stamped(ham(0), "ham"), SEEN, days_ago=9)
    deliver(alice, [4], "Junk", "spam", author="a@junk.example")
    deliver(alice, [9, 7, 5])
    look_in(alice)

    learner.sync()

    assert learner.counts == (1, 4)
