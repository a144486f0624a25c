import pytest

from nbmilter.mail.identity import message_identity
from nbmilter.mail.wire import MOST_FIELDS_READ, raw_values

SENT = (
    b"From: a@x\r\nSubject : one\r\n two\r\nMessage-ID: <1@x>\r\nBcc: c@x\r\n\r\n"
    b"From here\r\na\x00b\rc\r\n"
)


def test_identity_survives_delivery():
    delivered = (
        b"From a@x Mon Jan  4 10:00:00 2027\nReturn-Path: <a@x>\nX-Spam-Id: 1\nReceived: by mx\n"
        b"From: a@x\nSubject: one two\nMessage-Id: <1@x>\nStatus: RO\n\n>From here\na\x80b c\n\n"
    )

    assert message_identity(delivered) == message_identity(SENT)


def test_refolding_a_repeated_header_keeps_the_identity():
    refolded = b"Subject:\n b\nSubject: a\n\ntext"

    assert message_identity(refolded) == message_identity(b"Subject: b\nSubject: a\n\ntext")


def test_every_byte_of_a_long_attachment_counts_but_not_its_line_ends():
    sent = SENT + b"QUJD\x00\r\n" * 20_000

    assert message_identity(sent.replace(b"\r", b"")) == message_identity(sent)
    assert message_identity(sent + b"x") != message_identity(sent + b"y")


@pytest.mark.parametrize(("old", "new"), [(b"here", b"there"), (b"two", b"2"), (b"<1@", b"<2@")])
def test_a_borrowed_message_id_does_not_make_it_the_same_message(old, new):
    assert message_identity(SENT.replace(old, new)) != message_identity(SENT)


def test_a_flood_of_headers_is_read_only_so_far():
    flood = b"From: a\n" * MOST_FIELDS_READ

    assert message_identity(flood + b"From: b\n\nText") == message_identity(flood + b"\nText")
    assert len(raw_values(flood * 2, "From")) == MOST_FIELDS_READ


def test_an_endless_field_is_cut_and_hides_no_other():
    endless, after = raw_values(b"From: a" + b"\n a" * 1_000_000 + b"\nFrom:b\n\n", "From")

    assert (len(endless) <= 1 << 20, after) == (True, "b")
