"""Finding the folders, and what happens when they are recreated, renamed or shared."""

import pytest

from nbmilter.config.imap import FolderSettings
from nbmilter.imap.folders import ListedFolder, role_of
from nbmilter.records import VoteRank
from nbmilter.store.ledger.queries import VoteFilter
from tests.imap.forwards import enclosing
from tests.samples import ham, spam
from tests.servers.dovecot import stamped

SEEN = "\\Seen"


@pytest.mark.parametrize(
    ("name", "role"),
    [
        ("inbox", "inbox"),
        ("Flagged by server", "junk"),
        ("Flagged by server.2024", "ignored"),
        ("Junk E-mail", "junk"),
        ("INBOX.Spam", "junk"),
        ("Courrier indésirable", "junk"),
        ("Lists.Spam", "ignored"),
        ("Phishing samples", "ignored"),
        ("Not spam", "own"),
        ("Non-junk", "own"),
        ("Oldspam", "ignored"),
        ("Sales Campaigns", "own"),
        ("Archives.2024.May", "archive"),
        ("Projects.Archive", "own"),
        ("Projects.Trash", "ignored"),
        ("INBOX.Deleted Items", "ignored"),
        ("Gelöschte Elemente", "ignored"),
        ("Learn-Spam", "learn_spam"),
        ("learn ham", "learn_ham"),
        ("Unwanted", "junk"),
        ("Spam", "ignored"),
        ("Shared.Junk", "ignored"),
    ],
)
def test_a_folder_is_known_by_hand_then_by_flag_then_by_name(name, role):
    listing = {
        name: ListedFolder((), "."),
        "Flagged by server": ListedFolder({"\\junk"}, "."),
        "Shared.Junk": ListedFolder({"\\junk"}, ".", is_shared=True),
    }

    assert role_of(name, listing, FolderSettings(junk=("Unwanted",), ignore=("Spam",))) == role


def test_after_folders_are_recreated_each_message_has_been_learned_once(
    learner, make_user, dovecot
):
    user, junk, kept = make_user(()), "Déchets é&", "Gardés 保存"
    learner.configure(dovecot.account(user, folders={"archive": [kept]}), settle_days=0)

    def create(numbers):
        for folder, write in ((junk, spam), (kept, ham)):
            user.imap.create_folder(folder)
            for number in numbers:
                user.receive(folder, write(number), SEEN)

    create([0, 1, 2])
    learner.sync()
    before = learner.lesson(spam(1)), learner.lesson(ham(1))
    user.imap.delete_folder(junk)
    user.imap.delete_folder(kept)
    create([3, 1, 0])

    report = learner.sync()

    assert (report.tally.spam, report.tally.ham) == (1, 1)
    assert learner.counts == (4, 4)
    assert (learner.lesson(spam(1)), learner.lesson(ham(1))) == before
    assert learner.sync().fetched == 0


def test_odd_folder_names_and_odd_mail_stop_nothing(synced, dovecot, alice):
    names = ["007", "2024", "NIL", 'say "hi" \\ (now)', "[Gmail]", "50%", "{5}"]
    places = [alice.receive("Junk", stamped(ham(n), "spam"), "42") for n in range(len(names))]
    alice.imap.create_folder("unclosed[")
    long_header = b"".join(b"X-Pad: %b\r\n" % (b"x" * 900) for _ in range(2000))
    dovecot.fill(alice, "Junk", [b"", b"\0\xff" * 999, b"\nNo header.\n", long_header + spam(0)])
    synced.sync()
    assert synced.counts == (3, 0)

    for place, name in zip(places, names, strict=True):
        alice.imap.create_folder(name)
        for number in (8, 9):
            alice.receive(name, stamped(ham(number), "ham"))
        alice.move(place, name)
    synced.sync()

    assert synced.counts == (3, len(names))


def test_a_rescan_does_not_teach_what_was_undone(learner, alice):
    alice.receive("Junk", spam(0))
    learner.sync()
    assert learner.trainer.undo(VoteFilter(source="imap")) == 1
    alice.imap.delete_folder("Junk")
    alice.imap.create_folder("Junk")
    alice.receive("Junk", spam(0))

    assert learner.sync().fetched == 1
    assert learner.counts == (0, 0)


@pytest.mark.parametrize("recreated", [False, True])
def test_renaming_junk_rescues_nothing(learner, alice, recreated):
    alice.receive("Junk", spam(0))
    alice.receive("Junk", stamped(spam(1), "spam"))
    learner.sync()
    alice.imap.rename_folder("Junk", "Odds and ends")
    if recreated:
        alice.imap.create_folder("Junk")

    learner.sync()

    assert learner.counts == (1, 0)


def test_the_first_move_may_create_junk(learner, make_user, dovecot):
    user = make_user(())
    place = user.receive("INBOX", spam(0))
    learner.configure(dovecot.account(user)).sync()
    user.imap.create_folder("Junk")
    user.move(place, "Junk")

    learner.sync()

    assert learner.lesson(spam(0)).votes[user.name].rank is VoteRank.CORRECTION


def test_shared_learn_folders_teach_the_attachment(learner, dovecot, alice, make_user):
    folders = {"learn_spam": ["Public/Missed"], "learn_ham": ["Public/Misjudged"]}
    bob = make_user(["Public/Missed", "Public/Misjudged", "Public/Junk"])
    bob.receive("Public/Missed", enclosing(stamped(spam(0), "ham"), spam(1)))
    bob.receive("Public/Junk", ham(9))
    learner.configure(dovecot.account(alice, user="helpdesk", folders=folders)).sync()
    bob.receive("Public/Missed", spam(2))
    bob.receive("Public/Misjudged", enclosing(stamped(ham(0), "spam")))

    learner.sync()

    assert learner.counts == (3, 1)
    assert [learner.label(it) for it in (spam(0), spam(1), spam(2))] == ["spam"] * 3
    assert learner.lesson(ham(0)).votes["helpdesk"].rank is VoteRank.CORRECTION


def test_in_junk_the_message_itself_is_taught(synced, alice):
    alice.receive("Junk", enclosing(ham(0)))

    synced.sync()

    assert (synced.label(enclosing(ham(0))), synced.label(ham(0))) == ("spam", None)


def test_moving_a_report_back_to_inbox_takes_it_back_and_filing_it_does_not(synced, alice):
    alice.imap.create_folder("Learn spam")
    reports = [ham(0), enclosing(ham(1)), spam(0)]
    places = [alice.receive("Learn spam", it) for it in reports]
    synced.sync()
    assert synced.counts == (3, 0)

    for place, folder in zip(places, ("INBOX", "INBOX", "Archive"), strict=True):
        alice.move(place, folder)
    synced.sync()

    assert [synced.label(it) for it in (ham(0), ham(1), spam(0))] == ["ham", "ham", "spam"]
