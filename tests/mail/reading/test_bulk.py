import base64

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nbmilter.mail.extract import extract_message
from nbmilter.mail.reading import bulk

PART_HEADERS = [
    b"",
    b"Content-Type: text/html\n",
    b"Content-Transfer-Encoding: base64\n",
    b"Content-Type: image/gif;\n name=a.gif\n",
    b"Content-Type: message/rfc822\n\nSubject: inner\n",
    b"Content-Type: message/rfc822\nContent-Transfer-Encoding: base64\n",
    b"Content-Type: multipart/mixed; boundary=absent\n",
]
LINES = [b"", b" ", b"some words", b"Y2hlYXAgcGlsbHMg", b"a-b", b"a: b", b"\xe9", b"--c", b"x\r"]
parts = st.tuples(st.sampled_from(PART_HEADERS), st.lists(st.sampled_from(LINES), max_size=12))


def mixed(*parts):
    body = b"".join(b"--b\n%b\n%b\n" % part for part in parts)
    return b"Content-Type: multipart/mixed; boundary=b\n\n" + body + b"--b--\n"


def attachment(name, size):
    headers = b"Content-Type: application/pdf; name=%b\nContent-Transfer-Encoding: base64\n" % name
    return headers, base64.encodebytes(bytes(size))


@settings(max_examples=500)
@given(st.lists(parts, max_size=4), st.sampled_from([b"\n", b"\r\n"]), st.integers(1, 20))
def test_setting_bulk_aside_does_not_change_the_extract(parts, line_end, shortest):
    message = mixed(*[(head, b"\n".join(lines)) for head, lines in parts]).replace(b"\n", line_end)
    expected = extract_message(message)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bulk, "_SHORTEST_STRETCH", shortest)
        assert extract_message(message) == expected


def test_an_attachment_is_left_out_of_the_outline():
    assert len(bulk.Bulk(mixed(attachment(b"a.pdf", 100_000))).outline) < 300


def test_what_follows_a_huge_attachment_is_read():
    message = mixed(attachment(b"a.pdf", 12 << 20), (b"", b"cheap pills"), attachment(b"b.exe", 9))

    extract = extract_message(message)

    assert (extract.text, extract.filenames) == ("cheap pills", ["a.pdf", "b.exe"])


def test_text_under_a_feigned_attachment_header_is_read():
    feint = b"--other\nContent-Type: image/gif\n\n" + b"cheap\npills\n" * 2000

    assert extract_message(mixed((b"", feint))).text.count("cheap\npills") > 800
