"""A forward to a report address is the correction of whoever logged in, and of nobody else."""

from email import message_from_bytes, policy
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from nbmilter.config.loading import settings_from
from nbmilter.learning.mailed_reports import ReportProblem, teach_report
from nbmilter.mail.extract import extract_message, pack, unpack
from nbmilter.mail.identity import message_identity
from nbmilter.mail.ids import new_id
from nbmilter.quarantine.reports import ReportReader
from nbmilter.records import Label, VoteRank
from nbmilter.store.history import HistoryEntry, HistoryStore, KeptExtract
from nbmilter.store.mailed_reports import MailedReport, MailedReportStore
from nbmilter.store.outbox import OutboxStore
from tests.imap.forwards import enclosing, outlook_file, with_file
from tests.mail.test_subject_tag import tagged
from tests.samples import RECIPIENT, message

AUTHOR, SUBJECT = "Prize Desk <desk@prizes.example>", "Your parcel is waiting"
TEXT = "A parcel with a golden teapot waits for you. Pay the small customs fee today to get it."
ORIGINAL = message(TEXT, subject=SUBJECT, author=AUTHOR)


@pytest.fixture
def settings(tmp_path, database_url):
    return settings_from(
        {
            "state_dir": str(tmp_path / "state"),
            "database": database_url,
            "milter": {"listen": "127.0.0.1:1"},
            "reports": {"spam_address": "spam@example.test"},
            "imap": {"ignore_users": ["intern"]},
            "ledger": {"daily_lessons_per_user": 2},
        }
    )


@pytest.fixture(autouse=True)
def delivered_to_alice(database):
    id, extract = new_id(1), extract_message(ORIGINAL)
    entry = HistoryEntry(id, 1, "", RECIPIENT, AUTHOR, SUBJECT, "ham", "forward", 0, "", "", "")
    kept = KeptExtract(id, message_identity(ORIGINAL), pack(extract))
    HistoryStore(database).add([replace(entry, subject_tags="Werbung!")], [kept])


def inline(subject=SUBJECT):
    text = f"From: {AUTHOR}\r\nSubject: {subject}\r\n\r\n{TEXT}"
    return message(text, subject=f"Fwd: {subject}", author=RECIPIENT)


def report(forward, login="alice", sender=RECIPIENT):
    return MailedReport(new_id(2), login, sender, Label.SPAM, forward)


SAVED = {"0037001F": SUBJECT, "0C1A001F": "Prize Desk", "1000001F": TEXT}
FORWARDS = {
    "attached": enclosing(ORIGINAL),
    "attached and tagged": enclosing(tagged(ORIGINAL, "Werbung!")),
    "msg": with_file(outlook_file(SAVED), "parcel.msg"),
    "inline": inline(),
    "inline and tagged": inline(f"Werbung! {SUBJECT}"),
}


@pytest.mark.parametrize("form", FORWARDS)
def test_each_form_teaches_the_original_as_the_logins_correction(settings, database, trainer, form):
    assert teach_report(settings, database, trainer, report(FORWARDS[form])) is None

    [(lesson, kept)] = trainer.queries.everything()
    assert (lesson.identity, lesson.label) == (message_identity(ORIGINAL), Label.SPAM)
    assert unpack(kept.packed) == extract_message(ORIGINAL)
    assert [(it.user, it.rank) for it in lesson.votes.values()] == [("alice", VoteRank.CORRECTION)]


def test_a_borrowed_sender_does_not_open_anothers_history(settings, database, trainer):
    problem = teach_report(settings, database, trainer, report(inline(), login="bob"))

    assert (problem, list(trainer.queries.everything())) == (ReportProblem.NO_ORIGINAL, [])


@pytest.mark.parametrize(
    ("sent", "told", "words"),
    [
        (report(enclosing(ORIGINAL)), None, ""),
        (report(message("Is this spam?")), RECIPIENT, "as an attachment"),
        (report(message(), "bob", "stranger@example.net"), "bob@example.test", "as an attachment"),
        (report(message(headers=b"Auto-Submitted: auto-replied\r\n")), None, ""),
        (report(enclosing(ORIGINAL), "intern"), "intern@example.test", "not to learn"),
        (report(enclosing(*(message(it) for it in "abc"))), RECIPIENT, "again tomorrow"),
    ],
    ids=["used", "no original", "borrowed sender", "automatic", "ignored", "capped"],
)
def test_the_reporter_alone_is_told_of_a_report_that_was_not_used(
    settings, database, sent, told, words
):
    store, outbox, started = MailedReportStore(database), OutboxStore(database), []
    store.add(sent)

    ReportReader(settings, database, SimpleNamespace(send=started.append)).read_all()

    assert store.ids() == []
    assert [copy.recipient for it in outbox.find() for copy in it.copies] == [told] * bool(told)
    assert started == [sent.id] * bool(told)
    if told:
        sender, notice = outbox.content(sent.id)
        text = message_from_bytes(bytes(notice), policy=policy.default).get_content()
        assert sender.wire == b"<>" and words in " ".join(text.split())
