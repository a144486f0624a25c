import msgspec
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from nbmilter.mail.extract import (
    CUT_NOTICE,
    Extract,
    extract_message,
    extract_text,
    pack,
    text_for_display,
    unpack,
)

MESSAGE = b"""\
From: =?utf-8?q?Ren=C3=A9?= <rene@example.net>
To: alice@example.org
Cc: bob@example.org
Subject: Minutes of
 the meeting

See https://Wiki.example.net/minutes
"""
FRAGMENTS = [
    *(
        b"\n",
        b"\r",
        b"\r\n",
        b"\n\n",
        b" ",
        b"\0",
        b"\xff",
        b":",
        b"--b\n",
        b"--b--\n",
        b"=",
        b"QQ",
    ),
    *(b"From ", b"Subject: ", b"=?utf-16?b?2AA=?=", b"=?x?q?=0A?=", b"<p hidden>", b"&#xD800;"),
    *(b"<frameset>", b"<html hidden>", b"<body hidden>", b"://%ff", b"; charset=utf-16"),
    b"Content-Type: multipart/alternative; boundary=b\n",
    b"Content-Type: message/rfc822\n",
    b"Content-Type: text/html",
    b"Content-Transfer-Encoding: base64\n",
    b"Content-Transfer-Encoding : base64\n",
    b"Content-Transfer-Encoding: quoted-printable\n",
]


def displayed(message):
    return str(text_for_display(message))


def test_an_ordinary_message():
    extract = extract_message(MESSAGE)

    assert extract.sender == "René <rene@example.net>"
    assert extract.recipients == "alice@example.org, bob@example.org"
    assert extract.subject == "Minutes of the meeting"
    assert extract.text == "See https://Wiki.example.net/minutes"
    assert extract.links == ["wiki.example.net"]


@pytest.mark.parametrize(
    "copy",
    [
        MESSAGE.replace(b"\n", b"\r\n"),
        MESSAGE + b"\n\n",
        MESSAGE.replace(b"Subject:", b"Subject :"),
        b"From rene@example.net Mon Jan  4 10:00:00 2027\n" + MESSAGE,
        b"Return-Path: <r@example.net>\nDelivered-To: alice@example.org\nX-UID: 7\nStatus: RO\n"
        b"Received: from mx.example.net ([192.0.2.1])\n\tby mx; 4 Jan 2027 10:00 +0000\n" + MESSAGE,
        b"X-Spam-Flag: YES\nX-Rspamd-Score: 9\nX-Unheard-Of-Filter: junk\n" + MESSAGE,
        *(
            MESSAGE.replace(b"Subject: ", b"Subject: " + tag)
            for tag in (b"[SPAM] ", b"***SPAM*** ", b"{Spam?} ", b"[Spam 7.3] ", b"[EXTERNAL] ")
        ),
    ],
)
def test_delivery_and_filters_make_no_difference(copy):
    untagged = msgspec.structs.replace(extract_message(copy), tagged_subject="")

    assert untagged == extract_message(MESSAGE)


def test_a_list_tag_stays_in_the_subject():
    assert extract_message(b"Subject: [spamtools] news\n\n").subject == "[spamtools] news"


def test_a_signature_block_is_not_text():
    armour = b"-----BEGIN PGP SIGNATURE-----\n\n" + b"iQ+Ab/zE" * 8 + b"\nabc+def\n=x9Zq\n"

    assert extract_message(b"\nhi\n" + armour + b"-----END").text.split("\n")[2:] == ["-----END"]


def test_a_flood_of_one_header_does_not_push_out_the_subject():
    assert extract_message(b"Cc: x\n" * 500 + b"Subject: late\n\n").subject == "late"


@settings(max_examples=600)
@given(st.lists(st.sampled_from(FRAGMENTS) | st.binary(max_size=4), max_size=25).map(b"".join))
def test_any_bytes_give_an_extract_that_can_be_stored(raw):
    extract = extract_message(raw)

    assert unpack(pack(extract)) == extract


def test_any_text_can_be_stored():
    assert unpack(pack(extract_text("lone \ud800"))).text == "lone ?"


def test_an_extract_from_another_version_can_be_read():
    stored = zstandard.compress(msgspec.msgpack.encode({"subject": "hi", "added_later": 1}))

    assert unpack(stored) == Extract(subject="hi")


@pytest.mark.parametrize("subject", ["[Bulk order] Invoice", "***SPAM*** Hi", "Minutes"])
def test_the_subject_is_kept_as_it_was_sent(subject):
    extract = unpack(pack(extract_message(f"Subject: {subject}\n\n".encode())))

    assert extract.subject_as_sent == subject


def test_a_page_is_displayed_with_its_paragraphs_lines_and_rows():
    page = b"""Content-Type: text/html

    <h1>Your\n order</h1><p hidden>unseen</p><iframe><b></iframe>
    <p>Dear <b>A</b>nn,<br>thank you.</p>
    <table><tr><th>Item<th>Price<tr><td> <p>Tea</p> <td><td>3.50</table>
    <ul><li>one<li>two</ul><pre>a\n  b</pre>"""

    assert displayed(page) == (
        "Your order\n\nDear Ann,\nthank you.\n\nItem | Price\nTea | 3.50\n\n• one\n• two\n\na\n  b"
    )


def test_plain_text_is_displayed_with_its_paragraphs_and_unflowed():
    flowed = (
        b"Content-Type: text/plain; format=flowed\r\n\r\n> one \r\n> two\r\n\r\na \r\nb\r\n-- \r\nc"
    )

    assert displayed(b"\none\n\n\n\n  two\tthree") == "one\n\n  two\tthree"
    assert displayed(flowed) == "> one two\n\na b\n--\nc"


def test_marks_and_joiners_are_not_displayed_as_damage_but_controls_are():
    text = "\u200fשלום\u200e Rech\u00adnung می\u200cخواهم 👩\u200d💻 \u202a1\u202c \x1b[2J\u202e"

    assert displayed(f"\n{text}".encode()) == (
        "שלום Rechnung می\u200cخواهم 👩\u200d💻 1 \ufffd[2J\ufffd"
    )


@pytest.mark.parametrize(
    ("message", "is_cut"),
    [
        (b"\n" + b"word\n" * 10_000, False),
        (b"\n" + b"word\n" * 30_000, True),
        (b"\nword" + b" " * 2_000_000 + b"end", True),
        (b"Content-Type: text/html\n\nword" + b"<i></i>" * 30_000 + b"end", True),
        (b"Content-Type: multipart/mixed; boundary=b\n\n" + b"--b\n\nword\n" * 600, True),
    ],
    ids=["whole", "long", "spaces", "tags", "parts"],
)
def test_a_displayed_text_says_if_it_is_cut(message, is_cut):
    assert (CUT_NOTICE in displayed(message)) == is_cut
