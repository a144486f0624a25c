import base64
import binascii
import os
import struct
import zlib

import compressed_rtf
import pytest
from asn1crypto import cms

from nbmilter.mail.extract import extract_message, text_for_display
from nbmilter.mail.reading.formats import confinement

LETTER = "A letter that is long enough to speak for itself. " * 3
PAGE = b"<html><p>Win a prize</p><a href='https://prize.example'></a>"
DRAWING = b"""<?xml version="1.0"?><svg xmlns="http://www.w3.org/2000/svg">
<a xlink:href="https://prize.example"><text>Win a</text><text>prize</text></a></svg>"""
MAIL = b"Subject: inner\r\n\r\nWin a prize"


@pytest.fixture(autouse=True)
def _time_enough_on_any_machine(monkeypatch):
    monkeypatch.setattr(confinement, "CPU_SECONDS", 0.5)


def with_file(content, kind="application/octet-stream", name="file", note="See"):
    return (
        f"Content-Type: multipart/mixed; boundary=b\n\n--b\n\n{note}\n--b\nContent-Type: {kind}\n"
        f"Content-Disposition: attachment; filename={name}\nContent-Transfer-Encoding: base64\n\n"
        f"{base64.encodebytes(content).decode()}--b--\n"
    ).encode()


def pdf(drawing=b"BT /F 12 Tf 20 50 Td (Win a prize) Tj ET"):
    packed = zlib.compress(drawing, 1)
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 200 99]/Contents 4 0 R"
        b"/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
        b"/Annots[<</Subtype/Link/Rect[0 0 9 9]/A<</S/URI/URI(https://prize.example/)>>>>]>>",
        b"<</Filter/FlateDecode/Length %d>>stream\n%b\nendstream" % (len(packed), packed),
    ]
    body = b"".join(b"%d 0 obj\n%b\nendobj\n" % it for it in enumerate(objects, 1))
    return b"%%PDF-1.4\n%btrailer<</Root 1 0 R>>\n%%%%EOF" % body


def tnef(*attributes):
    def framed(level, name, data):
        return (
            struct.pack("<BII", level, name, len(data))
            + data
            + struct.pack("<H", sum(data) & 0xFFFF)
        )

    return b"\x78\x9f\x3e\x22\0\0" + b"".join(framed(*it) for it in attributes)


def mapi_binary(name, data):
    return (
        1,
        0x69003,
        struct.pack("<IHHII", 1, 0x102, name, 1, len(data)) + data + bytes(-len(data) % 4),
    )


def signed(content):
    inside = {"content_type": "data", "content": content}
    data = {
        "version": "v1",
        "digest_algorithms": [],
        "encap_content_info": inside,
        "signer_infos": [],
    }
    return cms.ContentInfo({"content_type": "signed_data", "content": data}).dump()


def uuencoded(name, content):
    lines = [binascii.b2a_uu(content[at : at + 45]) for at in range(0, len(content), 45)]
    return b"begin 644 %b\n%b`\nend\n" % (name, b"".join(lines))


FILES = {
    "a.html": PAGE,
    "a.svg": DRAWING,
    "a.pdf": pdf(),
    "a.mht": MAIL,
    "text.dat": tnef((1, 0x2800C, b"Win a prize\0")),
    "html.dat": tnef(mapi_binary(0x1013, PAGE)),
    "rtf.dat": tnef(mapi_binary(0x1009, compressed_rtf.compress(rb"{\rtf1 Win a {\b prize}}"))),
    "file.dat": tnef((2, 0x69002, bytes(14)), (2, 0x18010, b"a.htm\0"), (2, 0x6800F, PAGE)),
}


@pytest.mark.parametrize("is_named", [True, False])
@pytest.mark.parametrize("name", FILES)
def test_a_file_of_a_generic_type_is_read_under_a_bare_note(name, is_named):
    extract = extract_message(with_file(FILES[name], name=name if is_named else "file"))

    assert extract.text.split() == ["See", "Win", "a", "prize"]
    assert extract.links == ["prize.example"] * (b"prize.example" in FILES[name])


@pytest.mark.parametrize("name", FILES)
def test_under_a_letter_it_is_not(name):
    assert "prize" not in extract_message(with_file(FILES[name], name=name, note=LETTER)).text


@pytest.mark.parametrize("kind", ["application/pkcs7-mime", "application/x-pkcs7-mime"])
def test_signed_mail_is_read_as_what_was_signed(kind):
    extract = extract_message(with_file(signed(with_file(PAGE, name="a.htm")), kind, note=LETTER))

    assert extract.text.endswith("See")
    assert extract.filenames == ["file", "a.htm"]


@pytest.mark.parametrize("name", ["a.pdf", "a.p7m", "winmail.dat"])
def test_a_damaged_file_leaves_the_note(name):
    damaged = FILES["html.dat"][:15] + b"\xff" * 50

    assert extract_message(with_file(damaged, name=name)).text == "See"


def test_a_pdf_that_takes_too_long_is_given_up_with_a_notice():
    message = with_file(pdf(b"0 0 m 9 9 l S " * 5_000_000), "application/pdf")

    assert extract_message(message).text == "See"
    assert text_for_display(message).is_cut


def test_a_pdf_gets_only_the_time_that_the_pages_have_left(monkeypatch):
    monkeypatch.setattr(confinement, "CPU_SECONDS", 0.2)
    page = b"--b\nContent-Type: text/html\n\n%b\n--b--" % (b"<i id=a></i>".ljust(500) * 900)
    message = with_file(pdf(), "application/pdf").replace(b"--b--", page)

    assert extract_message(message).text == "See"
    assert text_for_display(message).is_cut


def test_the_child_has_none_of_the_parents_files_open(tmp_path):
    def read():
        yield confinement.Piece("text/plain", b"started")
        os.write(file.fileno(), b"reached")

    with (tmp_path / "file").open("wb") as file:
        pieces, is_finished = confinement.Confinement().run(read, 0)

    assert (len(pieces), is_finished, (tmp_path / "file").read_bytes()) == (1, False, b"")


def spin():
    while True:
        pass


@pytest.mark.parametrize("fault", [spin, lambda: bytearray(1 << 30), lambda: 1 / 0])
def test_what_came_before_a_limit_or_a_fault_is_kept(fault):
    found = confinement.Piece("text/plain", b"found")

    def read():
        yield found
        fault()
        yield found

    assert confinement.Confinement().run(read, 0) == ([found], False)


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_a_uuencoded_file_is_an_attachment(line_end):
    text = b"\nBefore\n%b%bafter" % (uuencoded(b"a.exe", bytes(500_000)), uuencoded(b"b.htm", PAGE))

    extract = extract_message(text.replace(b"\n", line_end))

    assert (extract.text, extract.filenames) == ("Before\nafter\nWin a prize", ["a.exe", "b.htm"])


def test_capitals_after_a_feigned_file_are_text():
    assert extract_message(b"\nbegin 644 a\nMAAAA\nCHEAP PILLS\n").text == "CHEAP PILLS"


def test_a_part_may_be_uuencoded():
    message = b"Content-Transfer-Encoding: x-uuencode\n\n" + uuencoded(b"a", LETTER.encode())

    assert extract_message(message).text == LETTER.strip()


@pytest.mark.parametrize("kind", ["text/calendar", "application/ics", "application/octet-stream"])
def test_an_invitation_is_read_under_any_note(kind):
    invitation = (
        b"BEGIN:VCALENDAR\r\nBEGIN:VEVENT\r\nUID:1\r\nSUMMARY;LANGUAGE=fr:Caf\xc3\r\n \xa9\r\n"
        b'DESCRIPTION;ALTREP="cid:a":Paid\\, in full.\\nCall https://de\r\n\tsk.example\r\n'
        b"BEGIN:VALARM\r\nDESCRIPTION:Reminder\r\nEND:VALARM\r\nLOCATION:Hall\r\nEND:VEVENT\r\n"
    )

    extract = extract_message(with_file(invitation, kind, "a.ics", LETTER))

    assert extract.text.split("\n")[1:] == [
        "Café",
        "Paid, in full.",
        "Call https://desk.example",
        "Hall",
    ]
    assert extract.links == ["desk.example"]
