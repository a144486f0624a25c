"""The first pass over an account starts the model from the mail that is there."""

from nbmilter.imap.connection.slots import first_sync_share
from nbmilter.operations.status import read_status
from nbmilter.records import VoteRank
from tests.samples import ham, spam
from tests.servers.dovecot import stamped

SEEN = "\\Seen"


def test_it_learns_unflagged_junk_and_kept_mail_that_was_read(learner, alice):
    for folder in ("Sent", "Projects", "Archive/2024"):
        alice.imap.create_folder(folder)
    cases = [
        ("Junk", spam(0), (), "spam"),
        ("Junk", spam(1), (SEEN,), "spam"),
        ("Junk", stamped(spam(2), "ham"), (), "spam"),
        ("Junk", b"X-Spam-Flag: YES\r\n" + spam(3), (), "spam"),
        ("Junk", stamped(spam(4), "spam"), (), None),
        ("Junk", stamped(spam(5), "spam"), (SEEN,), None),
        ("Junk", spam(6), ("\\Deleted",), None),
        ("INBOX", spam(7), (SEEN, "$Junk"), "spam"),
        ("INBOX", stamped(spam(8), "spam"), ("Junk",), None),
        ("INBOX", ham(0), (SEEN,), "ham"),
        ("INBOX", ham(1), ("\\Answered",), "ham"),
        ("Archive", ham(2), (SEEN,), "ham"),
        ("Archive/2024", ham(3), (SEEN,), "ham"),
        ("INBOX", ham(4), (), None),
        ("Trash", ham(5), (SEEN,), None),
        ("Sent", ham(6), (SEEN,), None),
        ("Projects", ham(7), (SEEN,), "ham"),
    ]
    for folder, message, flags, _ in cases:
        alice.receive(folder, message, *flags)

    report = learner.sync()

    assert [learner.label(case[1]) for case in cases] == [case[3] for case in cases]
    assert (report.first_sync, report.tally.spam, report.tally.ham) == (True, 5, 5)
    vote = learner.lesson(ham(0)).votes[alice.name]
    assert (vote.source, vote.rank, vote.capped) == ("imap", VoteRank.AGREEMENT, False)


def test_existing_folders_make_the_model_ready(learner, dovecot, alice):
    dovecot.fill(alice, "Junk", map(spam, range(300)), flags="")
    dovecot.fill(alice, "INBOX", map(ham, range(300)))
    assert read_status(learner.database, learner.trainer).missing
    steps = []

    learner.sync(progress=lambda more, done: steps.append((more, done)))

    assert learner.counts == (300, 300)
    assert read_status(learner.database, learner.trainer).ready
    assert steps[0] == (600, 0)
    assert sum(done for _, done in steps) == 600


def test_it_takes_the_newest_and_the_rest_never_trickles_in(learner, alice):
    for number, (folder, age) in enumerate([("INBOX", 9), ("Archive", 5), ("INBOX", 30)]):
        alice.receive(folder, ham(number), SEEN, days_ago=age)
        alice.receive("Junk", spam(number), days_ago=age)

    learner.configure(first_sync_messages=2).sync()
    learner.sync()

    assert [learner.label(ham(number)) for number in range(3)] == ["ham", "ham", None]
    assert [learner.label(spam(number)) for number in range(3)] == ["spam", "spam", None]


def test_it_can_be_repeated_for_a_folder_that_was_missed(learner, make_user, dovecot):
    user = make_user(["Unwanted"])
    dovecot.fill(user, "Unwanted", map(spam, range(5)))
    learner.configure(dovecot.account(user), ledger={"daily_lessons_per_user": 1}).sync()
    learner.configure(folders={"junk": ["Unwanted"]}).sync()
    assert learner.counts == (1, 0)

    learner.sync(afresh=True)

    assert learner.counts == (5, 0)


def test_many_accounts_share_what_the_ledger_keeps(learner):
    shares = [first_sync_share(learner.settings.imap, [None] * n) for n in (1, 200, 50_000)]

    assert shares == [5000, 500, 100]


def test_a_dry_run_counts_and_stores_nothing(learner, alice):
    alice.receive("Junk", spam(0))
    alice.receive("INBOX", ham(0), SEEN)
    alice.receive("INBOX", ham(1), SEEN)

    preview = learner.sync(dry_run=True)

    assert (preview.tally.spam, preview.tally.ham, preview.fetched) == (1, 2, 0)
    assert learner.counts == (0, 0)
    real = learner.sync()
    assert (real.first_sync, real.tally) == (True, preview.tally)


def test_a_pop3_users_read_mail_is_not_taken_for_ham(learner, alice):
    alice.receive("Junk", spam(0))
    alice.receive("INBOX", spam(1), SEEN, days_ago=10)

    learner.configure(corrections_only=["USER*"]).sync()

    assert learner.counts == (1, 0)


def test_scanning_changes_no_flag_and_moves_nothing(learner, dovecot, alice):
    def files():
        return sorted(dovecot.maildir(alice).rglob("[0-9]*"))

    alice.imap.create_folder("Learn ham")
    alice.receive("Junk", spam(0))
    alice.receive("INBOX", ham(0), "\\Answered")
    alice.receive("INBOX", spam(1), "$Junk")
    before = files()
    learner.sync()
    assert files() == before
    alice.receive("Learn ham", ham(1))
    alice.receive("Junk", spam(2))
    before = files()

    learner.sync()

    assert learner.counts == (3, 2)
    assert len(before) == 5
    assert files() == before  # Maildir keeps flags, \Recent included, in the path.
