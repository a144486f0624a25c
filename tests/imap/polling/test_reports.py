"""Forwards in learn folders teach their original, and never their wrapper."""

import html
import textwrap
from itertools import count

import pytest
from prometheus_client import REGISTRY

from nbmilter.mail.extract import extract_message, pack, unpack
from nbmilter.mail.identity import message_identity
from nbmilter.store.history import HistoryEntry, HistoryStore, KeptExtract
from tests.imap.forwards import enclosing, outlook_file, with_file
from tests.samples import RECIPIENT, ham, message
from tests.servers.dovecot import stamped

AUTHOR, SUBJECT = "Prize Desk <desk@prizes.example>", "Your parcel is waiting"
TEXT = "A parcel with a golden teapot waits for you. Pay the small customs fee today to get it."
ORIGINAL = message(TEXT, subject=SUBJECT, author=AUTHOR)
WRAPPED = "\r\n".join(textwrap.wrap(TEXT, 30))
STYLES = {
    "gmail": (
        "Fwd: ",
        f"--- Forwarded message ---\r\nFrom: {AUTHOR}\r\nDate: Monday\r\nSubject: {SUBJECT}\r\n"
        f"\r\n{WRAPPED}",
    ),
    "german outlook": ("WG: ", f"Von: Prize Desk\r\nBetreff: {SUBJECT}\r\n\r\n{TEXT}"),
    "apple": (
        "Odd? ",
        "Begin forwarded message:\r\n\r\n"
        + textwrap.indent(f"From: {AUTHOR}\r\nSubject: {SUBJECT}\r\nTo: me\r\n\r\n{WRAPPED}", "> "),
    ),
}
_ids = count()


def inline(style="gmail", author=RECIPIENT):
    prefix, quote = STYLES[style]
    text = f"Question: is this real?\r\nAlice\r\nEmail: {author}\r\n\r\n{quote}"
    return stamped(message(text, subject=prefix + SUBJECT, author=author), "ham")


def pass_through(learner, raw, recipient=RECIPIENT, action="forward"):
    id, extract = f"{next(_ids):020x}", extract_message(raw)
    names = "", recipient, extract.sender, extract.subject
    entry = HistoryEntry(id, 0, *names, "ham", action, 0, "", "", "")
    kept = KeptExtract(id, message_identity(raw), pack(extract))
    HistoryStore(learner.database).add([entry], [kept])


@pytest.fixture
def desk(synced):
    return synced.configure(folders={"learn_spam": ["INBOX"]})


@pytest.mark.parametrize("style", STYLES)
def test_an_inline_forward_teaches_the_original_in_the_history(desk, alice, style):
    pass_through(desk, ORIGINAL, "Alice+shop@example.test")
    pass_through(desk, message("Quite another text, today.", subject=SUBJECT, author=AUTHOR))
    pass_through(desk, message(TEXT[:30], subject=SUBJECT, author=AUTHOR))
    pass_through(desk, inline(style))
    alice.receive("INBOX", inline(style))

    desk.sync()

    assert (desk.label(ORIGINAL), desk.counts) == ("spam", (1, 0))


def test_only_mail_that_the_forwarder_received_is_found(make_learner, dovecot, alice, database_url):
    learner = make_learner(database_url)
    learner.configure(dovecot.account(alice), folders={"learn_spam": ["INBOX"]})
    pass_through(learner, ORIGINAL, "malice@example.test\nbob@example.test")
    pass_through(learner, ORIGINAL, action="reject")
    alice.receive("INBOX", inline())
    assert (learner.sync().tally.skipped, learner.counts) == (1, (0, 0))

    alice.receive("INBOX", inline(author="bob@example.test"))
    learner.sync()

    assert learner.label(ORIGINAL) == "spam"


def test_an_html_table_of_headers_is_read(desk, alice):
    fields = {"Subject": SUBJECT, "Date": "Monday", "From": html.escape(AUTHOR), "To": RECIPIENT}
    rows = "".join(f"<tr><th>{name}: </th><td>{value}</td></tr>" for name, value in fields.items())
    body, kind = f"<p>Look</p><table>{rows}</table><p>{TEXT}</p>", b"Content-Type: text/html\r\n"
    pass_through(desk, ORIGINAL)
    alice.receive("INBOX", message(body, headers=kind, author=RECIPIENT))

    desk.sync()

    assert desk.label(ORIGINAL) == "spam"


def test_earlier_mail_in_the_forwarded_thread_is_not_the_original(desk, alice):
    pass_through(desk, ORIGINAL)
    reply = f"From: eve@example.net\r\nTo: {AUTHOR}\r\nSubject: Re: {SUBJECT}\r\n\r\nPay me!\r\n"
    text = reply + STYLES["gmail"][1]
    alice.receive("INBOX", message(text, subject=f"FW: {SUBJECT}", author=RECIPIENT))

    assert (desk.sync().tally.skipped, desk.counts) == (1, (0, 0))


def test_a_report_without_an_original_is_skipped_and_counted_once(desk, alice):
    def skipped():
        return REGISTRY.get_sample_value("nbmilter_imap_skipped_total", {"cause": "no-original"})

    before = skipped() or 0
    reports = [*map(inline, STYLES), inline(author="alice@home.example")]
    reports += [message("I get so much spam!", author=RECIPIENT), with_file(b"damaged", "a.msg")]
    for report in reports:
        alice.receive("INBOX", report)

    result = desk.sync()

    assert desk.counts == (0, 0)
    assert str(result.tally) == "0 spam and 0 ham, 6 skipped"
    assert (desk.sync().fetched, skipped()) == (0, before + 6)


@pytest.mark.parametrize("is_in_history", [False, True])
def test_an_outlook_file_teaches_the_message_in_it(desk, alice, is_in_history):
    headers = f"From: {AUTHOR}\r\nSubject: {SUBJECT}\r\nContent-Type: multipart/mixed\r\n\r\n"
    file = outlook_file({"007D001F": headers, "1000001F": TEXT})
    if is_in_history:
        pass_through(desk, ORIGINAL)
    alice.receive("INBOX", with_file(file, "Parcel.MSG"))

    desk.sync()

    [extract] = map(unpack, desk.database.column("SELECT packed FROM extracts"))
    assert (extract.sender, extract.subject, extract.text) == (AUTHOR, SUBJECT, TEXT)
    assert bool(desk.lesson(ORIGINAL)) == is_in_history


def test_spam_that_looks_like_a_forward_is_learned_as_itself(synced, alice):
    alice.imap.create_folder("Learn spam")
    forged = b"Return-Path: <x@prizes.example>\r\n" + inline("apple")
    spams = [inline(author=AUTHOR), stamped(enclosing(ham(0), author=AUTHOR), "ham"), forged]
    for each in (*spams, inline()):
        alice.receive("Learn spam", each)

    assert synced.sync().tally.skipped == 1
    assert [synced.label(it) for it in spams] == ["spam"] * 3
    assert synced.counts == (3, 0)
