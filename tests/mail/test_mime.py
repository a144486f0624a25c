import base64

import pytest

from nbmilter.mail.extract import extract_message

PLAIN = b"Content-Type: text/plain\n\n"
BASE64 = b"Content-Transfer-Encoding: BASE64\n\n"


def multipart(*parts, kind=b"mixed", boundary=b"b"):
    body = b"".join(b"--%b\n%b\n" % (boundary, part) for part in parts)
    return b"Content-Type: multipart/%b; boundary=%b\n\n%b--%b--\n" % (
        kind,
        boundary,
        body,
        boundary,
    )


def test_nested_and_attached_messages_are_read():
    attached = b"Content-Type: message/rfc822\n\nSubject: inner\n" + BASE64 + b"c2Vjb25k"
    archive = b"Content-Type: application/zip; name*=utf-8''r%C3%A9.zip\n" + BASE64 + b"UEsDBA=="

    extract = extract_message(
        multipart(PLAIN + b"first", multipart(attached, boundary=b"c"), archive)
    )

    assert extract.text == "first\nsecond"
    assert extract.filenames == ["ré.zip"]
    assert extract.defects == []


@pytest.mark.parametrize(("html", "text"), [(b"<p>shown</p>", "shown"), (b"", "fallback")])
def test_of_two_alternatives_the_one_shown_is_read(html, text):
    versions = PLAIN + b"fallback", b"Content-Type: text/html\n\n" + html

    assert extract_message(multipart(*versions, kind=b"alternative")).text == text


@pytest.mark.parametrize(
    ("message", "defect"),
    [
        (BASE64 + b"cheap pills, sent as they are", "bad-base64"),
        (BASE64 + base64.b64encode(b"cheap pills") + b"\n-- \nlist footer", "bad-base64"),
        (BASE64 + b"Y2hl!YXAg*cGlsbHM", "bad-base64"),
        (b"Content-Type: multipart/mixed; boundary=b\n\ncheap pills", "missing-boundary"),
        (b"Content-Type: multipart/mixed\n\ncheap pills", "missing-boundary"),
        (
            multipart(BASE64 + base64.b64encode(b"cheap pills")).replace(b"=b\n", b"=other\n"),
            "missing-boundary",
        ),
        (multipart(b" indented", BASE64 + base64.b64encode(b"cheap pills")), "broken-structure"),
    ],
)
def test_broken_mail_is_read_and_its_defect_named(message, defect):
    extract = extract_message(message)

    assert "cheap pills" in extract.text
    assert defect in extract.defects


def test_an_attached_message_in_base64_is_read():
    inner = base64.encodebytes(b"Subject: inner\r\n\r\ncheap pills")

    assert extract_message(b"Content-Type: message/rfc822\n" + BASE64 + inner).text == "cheap pills"


@pytest.mark.parametrize(("written", "label"), [("utf-8", "latin1"), ("latin1", "utf-16")])
def test_a_raw_header_survives_the_bodys_charset(written, label):
    message = f"Subject: café\nContent-Type: text/plain; charset={label}\n\n".encode(written)

    assert extract_message(message).subject == "café"


def test_quoted_printable_keeps_raw_8bit_text():
    message = "Content-Transfer-Encoding: quoted-printable\n\ncaf=C3=A9 th=\né =ZZ".encode()

    assert extract_message(message).text == "café thé =ZZ"


def test_unlabelled_text_takes_a_charset_named_elsewhere():
    message = "Subject: =?gb2312?B?t6LGsQ==?=\nFrom: 张三 <z@example.cn>\n\n发票".encode("gbk")

    extract = extract_message(message)

    assert (extract.subject, extract.sender, extract.text) == (
        "发票",
        "张三 <z@example.cn>",
        "发票",
    )


@pytest.mark.parametrize("charset", ["no-such", "hex", "idna", "iso-2022-kr", "x-user-defined"])
def test_an_odd_charset_leaves_ascii_readable(charset):
    message = f"Content-Type: text/plain; charset={charset}\n\nhello \xff".encode("latin-1")

    assert extract_message(message).text.startswith("hello")


def nested(levels):
    opening = b"Content-Type: multipart/mixed; boundary=b%dx\n\n--b%dx\n"
    return b"".join(opening % (level, level) for level in range(levels)) + b"\nhello"


@pytest.mark.parametrize(
    "make",
    [
        lambda: nested(5000),
        lambda: multipart(*[PLAIN + b"hello"] * 100_000),
        lambda: b"Content-Type: message/rfc822\n\n" * 5000 + b"x" * 1_000_000,
        lambda: b"X-Long: " + b"x" * 10_000_000 + b"\n\nhello",
        lambda: b"To: a@example.org\n" * 100_000 + b"\nhello",
        lambda: b"\n" + b"hello " * (11 << 20),
        lambda: b"\n" + b"://a" * 100_000,
        lambda: multipart(b"Content-Type: text/plain; name=" + b"=?a?" * 900_000 + b"\n\nhello"),
    ],
    ids=[
        "deep",
        "wide",
        "attached",
        "long header",
        "many headers",
        "64 MiB",
        "links",
        "encoded words",
    ],
)
def test_a_monstrous_message_gives_a_small_extract(make):
    extract = extract_message(b"Subject: big\n" + make())

    assert extract.subject == "big"
    assert extract.text
    assert len(repr(extract)) < 20_000


def test_every_outside_sample_is_read(shared_data):
    paths = sorted((shared_data / "mime").glob("*/*.eml"))
    assert paths
    for path in paths:
        unix = path.read_bytes().replace(b"\r\n", b"\n")
        extract = extract_message(unix)
        assert extract.parts, path
        assert extract == extract_message(unix.replace(b"\n", b"\r\n")), path
