"""Taking the mail out of a forward."""

import random
from email.message import EmailMessage

import pytest

from nbmilter.mail.enclosed.forwards import attached_messages
from nbmilter.mail.enclosed.outlook import message_in_outlook_file
from nbmilter.mail.extract import extract_message
from nbmilter.mail.reading.parts import MAX_BOUNDARY_LINES
from tests.imap.forwards import enclosing, outlook_file
from tests.samples import ham, message, spam


@pytest.mark.parametrize("kind", [b'signed; protocol="a/b"', b"alternative", b"mixed"])
def test_a_forward_is_found_inside_a_signature_or_beside_a_footer(kind):
    body = b"--cu\r\n%b\r\n--cu\r\n\r\nFooter\r\n--cu--\r\n" % enclosing(spam(0), spam(1))
    wrapped = message(body, headers=b"Content-Type: multipart/%b;\r\n boundary=cu\r\n" % kind)

    assert attached_messages(wrapped) == [spam(0), spam(1)]


@pytest.mark.parametrize(
    "odd",
    [
        b"Content-Type: message/rfc822\r\n\r\n" * 1000 + b"deep",
        b"Content-Type: multipart/mixed; boundary=q\r\n\r\n--q\r\n indented\r\n--q--",
    ],
    ids=["deep", "broken"],
)
def test_what_is_attached_is_not_looked_into(odd):
    assert attached_messages(enclosing(odd)) == [odd]


def test_a_forward_is_read_up_to_its_limit():
    assert (
        len(attached_messages(enclosing(*[b"To: a"] * 2 * MAX_BOUNDARY_LINES)))
        == MAX_BOUNDARY_LINES - 1
    )


def test_a_bounce_is_no_forward_but_an_eml_file_is():
    forward = EmailMessage()
    forward.set_content("See the file.")
    forward.add_attachment(spam(0), "application", "octet-stream", filename="Offer.EML")

    assert attached_messages(forward.as_bytes()) == [spam(0)]
    assert attached_messages(enclosing(ham(0), kind=b"report")) == []
    assert attached_messages(b"\xff\0 no mail at all") == []


def test_an_outlook_file_without_internet_headers_is_read_from_its_properties():
    properties = {"0037001F": "Grüße\r\nX: y", "0C1A001F": "Zoë", "5D01001F": "z@example.net"}
    file = outlook_file(properties | {"10130102": "<p>Schöne Grüße</p>".encode()})

    extract = extract_message(message_in_outlook_file(file))

    assert (extract.subject, extract.text) == ("Grüße X: y", "Schöne Grüße")
    assert extract.sender == '"Zoë" <z@example.net>'
    assert message_in_outlook_file(outlook_file(properties)) is None


def test_a_damaged_outlook_file_gives_a_message_or_nothing():
    chance, outcomes = random.Random(1), set()
    for _ in range(200):
        file = bytearray(outlook_file({"1000001F": "Hello"}))
        for _ in range(8):
            file[chance.randrange(1300)] = chance.randrange(256)
        outcomes.add(type(message_in_outlook_file(bytes(file))))

    assert outcomes == {bytes, type(None)}
