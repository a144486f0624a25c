from email import message_from_bytes, policy

import pytest

from nbmilter.mail.extract import extract_message
from nbmilter.mail.identity import message_identity
from nbmilter.mail.stamp import Stamp, stamp_message
from nbmilter.mail.subject_tag import without_subject_tag
from nbmilter.mail.wire import to_lf
from nbmilter.records import Verdict
from tests.samples import header_values

SUBJECTS = {
    b"Subject: Offer\r\n": "Offer",
    b"subject:Offer\r\n": "Offer",
    b"Subject:\r\n Offer\r\n today\r\n": "Offer today",
    b"Subject: =?utf-8?q?Gr=C3=BC=C3=9Fe?=\r\n": "Grüße",
    b"Subject: Offer \\1 [SPAM]\r\n": "Offer \\1 [SPAM]",
    b"Subject: " + b"x" * 985 + b"\r\n": "x" * 985,
    b"Subject:\r\n": "",
    b"": "",
}


def mail(subject):
    return b"From: a@example.net\r\n%bTo: b@example.test\r\n\r\nSubject: text\r\n" % subject


def tagged(raw, tag):
    headers = Stamp("1", Verdict.SPAM, 9, 5, 1, subject_tag=tag).headers("mx")
    return b"".join(stamp_message(raw, headers))


@pytest.mark.parametrize("tag", ["[SPAM]", "Werbung:", "[Verdächtig]"])
@pytest.mark.parametrize(("field", "shown"), SUBJECTS.items(), ids=range(len(SUBJECTS)))
def test_a_tag_is_shown_once_and_leaves_the_message_what_it_was(tag, field, shown):
    sent = mail(field)
    delivered = tagged(sent, tag)

    for raw in (delivered, tagged(delivered, tag)):
        subjects = message_from_bytes(raw, policy=policy.default).get_all("Subject")
        assert subjects == [f"{tag} {shown}".strip()]
    assert max(map(len, delivered.split(b"\r\n"))) <= 998
    assert delivered.endswith(b"\r\n\r\nSubject: text\r\n")
    for stored in (delivered, to_lf(delivered)):
        assert message_identity(stored) == message_identity(sent)
        assert extract_message(without_subject_tag(stored)) == extract_message(sent)


@pytest.mark.parametrize("subject", [b"Re: Fwd: [SPAM] Offer", b"=?utf-8?q?=5BSPAM=5D_Offer?="])
def test_a_subject_that_came_with_the_tag_keeps_it_as_its_own(subject):
    sent = mail(b"Subject: %b\r\n" % subject)

    assert header_values(tagged(sent, "[SPAM]"), "Subject") == [subject.decode()]
    assert message_identity(tagged(sent, "[SPAM]")) == message_identity(sent)


def test_a_forged_record_of_a_tag_does_not_give_a_message_two_identities():
    sent = mail(b"X-Spam-Subject-Tag: Cheap\r\nSubject: Cheap pills\r\n")

    assert message_identity(tagged(sent, "")) == message_identity(sent, is_arriving=True)
