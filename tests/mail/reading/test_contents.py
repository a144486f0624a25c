import base64

import pytest

from nbmilter.mail.extract import extract_message
from nbmilter.mail.reading.parts import read_parts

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


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("cp932", "cp932", "請求書"),
        ("cp949", "cp949", "청구서"),
        ("latin-1", "latin-1", "été"),
        ("gb2312", "gb18030", "发票€😀"),
        ("iso-2022-jp", "iso2022_jp_ext", "ｾｰﾙ中"),
    ],
)
def test_charsets_are_read_as_mail_programs_write_them(label, codec, text):
    message = f"Content-Type: text/plain; charset={label}\n\n{text}".encode(codec)

    assert extract_message(message).text == text


def test_an_encoded_page_may_name_its_own_charset():
    page = base64.encodebytes("<meta charset=koi8-r>счёт".encode("koi8-r"))

    assert extract_message(b"Content-Type: text/html\n" + BASE64 + page).text == "счёт"


@pytest.mark.parametrize(
    "subject",
    [
        "Win=?UTF8?Q?_=24?=5 now",
        "=?utf-8?B?V2luICQ1IG5vdw?=",
        "=?utf-7?q?Win_+ACQ-5_now?=",
        "=?utf-8?q?Win_?==?utf-8?q?$5_now?=",
        "=?no-such?q?Win_$5?= =?no-such?q?_now?=",
    ],
)
def test_an_encoded_word_that_bends_the_rules_is_read(subject):
    assert extract_message(f"Subject: {subject}\n\n".encode()).subject == "Win $5 now"


def test_a_character_may_be_split_between_encoded_words():
    subject = b"=?utf-8?q?caf=C3?=\n =?UTF-8?B?qQ==?= =?koi8-r?q?_=C9?= tea"

    assert extract_message(b"Subject: %b\n\n" % subject).subject == "café и tea"


@pytest.mark.parametrize("name", [b"base64", b'"base64"', b"Base64;"])
def test_base64_is_read_past_a_padded_line(name):
    lines = base64.encodebytes(b"cheap") + base64.encodebytes(b" pills")

    assert extract_message(b"Content-Transfer-Encoding: %b\n\n%b" % (name, lines)).text == (
        "cheap pills"
    )


@pytest.mark.parametrize(
    "header", [b"Content-Disposition: Attachment; filename=a.txt", b"Content-Type: text/csv"]
)
def test_an_attached_text_is_read_only_under_a_bare_note(header):
    attached = header + b"\n\nthe file"

    assert "the file" not in extract_message(multipart(attached, PLAIN + b"a letter " * 20)).text
    assert extract_message(multipart(attached, PLAIN + b"See")).text == "See\nthe file"


@pytest.mark.parametrize(
    "labels",
    [
        b"Masked-Encoding: base64",
        b'Content-Type: text/plain; x="charset=utf-16"; charset=us-ascii',
        b"Content-Type: text/plain; charset=utf-7",
    ],
)
def test_a_false_label_leaves_the_text_readable(labels):
    extract = extract_message(multipart(labels + b"\n\ncheap\npills\n+2AA-"))

    assert extract.text.encode().startswith(b"cheap\npills")


def test_text_that_looks_like_a_header_or_an_encoded_word_stays_as_it_is():
    text = "対応可能人数\nContent-transfer-encoding: =?"
    part = b"Content-Type: text/=?; charset=iso-2022-jp; name==?utf-8?q?what?.exe?=\n\n"

    extract = extract_message(multipart(part + text.encode("iso-2022-jp")))

    assert (extract.text, extract.filenames) == (text, ["what?.exe"])
    assert extract.parts[1] == "text/=? iso-2022-jp"


def test_a_footer_without_spaces_stays_as_it_is_after_base64():
    footer = b"_" * 60 + b"\nhttps://lists.example/info"

    assert extract_message(BASE64 + b"Y2hlYXA=\n" + footer).text == f"cheap{footer.decode()}"


@pytest.mark.parametrize("encode", [base64.b64encode, base64.encodebytes])
def test_an_inline_image_does_not_use_up_the_limit(encode):
    page = b'<img src="data:image/png;base64,%b"><a href=https://a.example>cheap pills</a>'

    extract = extract_message(b"Content-Type: text/html\n\n" + page % encode(bytes(300_000)))

    assert (extract.text, extract.links) == ("cheap pills", ["a.example"])


def test_what_follows_a_huge_attachment_is_read():
    huge = b"Content-Type: application/zip; name=a.zip\n" + BASE64
    huge += base64.encodebytes(bytes(12 << 20))

    extract = extract_message(multipart(huge, PLAIN + b"cheap pills"))

    assert (extract.text, extract.filenames) == ("cheap pills", ["a.zip"])


@pytest.mark.parametrize("labels", [PLAIN, b"Content-Type: text/html\n\n<html><body><p>"])
def test_a_letter_is_read_whole_however_many_pictures_split_it(labels):
    picture = b"Content-Type: image/png\n" + BASE64 + b"AAAA"
    pieces = [part for n in range(150) for part in (labels + b"line%d" % n, picture)]

    assert extract_message(multipart(*pieces)).text.split() == [f"line{n}" for n in range(150)]


@pytest.mark.parametrize("gap", [b"\n" * 300_000, b" \t\n" * 100_000, b"-- \n" * 2200])
def test_white_space_and_hyphens_use_up_no_limit(gap):
    assert extract_message(multipart(PLAIN + gap + b"cheap pills")).text.endswith("cheap pills")


def test_a_parts_body_starts_at_its_first_line_that_is_no_field():
    part = b"Content-Type: text/plain\r\ncheap pills\r\nprice=low\r\n\r\nnow"

    assert extract_message(multipart(part)).text == "cheap pills\nprice=low\nnow"


def test_a_parameter_that_is_not_indented_does_not_end_a_parts_header():
    part = b"Content-Type: text/plain;\ncharset=utf-8\n" + BASE64 + b"Y2hlYXA="

    assert extract_message(multipart(part)).text == "cheap"


@pytest.mark.parametrize("encoding", ["base64", "quoted-printable"])
@pytest.mark.parametrize("width", [57, 10**6])
def test_a_long_text_is_decoded_across_slices(encoding, width):
    text = "é".encode() * 100_000
    pieces = [text[at : at + width] for at in range(0, len(text), width)]
    if encoding == "base64":
        body = b"\r\n".join(map(base64.b64encode, pieces))
    else:
        body = b"=\r\n".join(b"=" + piece.hex("=").upper().encode() for piece in pieces)

    assert (
        read_parts(b"Content-Transfer-Encoding: %b\n\n%b" % (encoding.encode(), body)).decoded()
        == text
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
