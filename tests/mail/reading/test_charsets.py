import pytest

from nbmilter.mail.extract import extract_message
from nbmilter.mail.reading import charsets

TEXTS = {
    "utf-8": "Grüße, привет, 会議",
    "gbk": "本公司可以优惠代开各类发票",
    "big5": "本公司提供低利率貸款服務",
    "shift_jis": "今すぐ無料で会員登録できます",
    "iso-2022-jp": "今すぐ無料で会員登録できます",
    "euc-kr": "무료 대출 상담을 지금 신청하세요",
    "koi8-r": "Дешёвые часы только сегодня",
    "cp1251": "Дешёвые часы только сегодня",
    "cp1252": "Save £5 at the café, don’t wait",
    "utf-16": "Cheap pills",
}


def read(data, label):
    return extract_message(b"Content-Type: text/plain; charset=%b\n\n%b" % (label, data)).text


@pytest.mark.parametrize("label", [b"", b"us-ascii", b"utf-8", b"iso-8859-1", b"unknown-8bit"])
@pytest.mark.parametrize("codec", TEXTS)
def test_text_is_read_when_its_label_is_missing_or_does_not_fit(codec, label):
    assert read(TEXTS[codec].encode(codec), label) == TEXTS[codec]


@pytest.mark.parametrize("label", [b"iso-2022-jp", b"gb2312", b"koi8-r", b"utf-16"])
def test_utf8_is_read_under_any_label(label):
    assert read(TEXTS["utf-8"].encode(), label) == TEXTS["utf-8"]


def test_a_short_text_that_happens_to_be_utf8_goes_by_its_label():
    assert read("女士".encode("gbk"), b"gb2312") == "女士"


@pytest.mark.parametrize("codec", ["utf-8", "gbk"])
def test_a_damaged_character_does_not_disprove_a_label(codec):
    text = TEXTS["gbk"]

    assert read(text.encode(codec) + b"\xff", codec.encode()) == f"{text}\ufffd"


@pytest.mark.parametrize(
    ("label", "data"),
    [
        (b"iso-2022-jp", b"\x1b$B-j-!|b\x1b(B"),
        (b"euc-jp", b"\xad\xea\xad\xa1\xfc\xe2"),
        (b"shift_jis", "㈱①髙".encode("cp932")),
    ],
)
def test_the_characters_that_vendors_added_to_japanese_are_read(label, data):
    assert read(data, label) == "㈱①髙"


def test_a_subject_is_read_when_its_label_does_not_fit():
    assert extract_message(b"Subject: =?iso-8859-1?q?caf=C3=A9?=\n\n").subject == "café"


def test_only_a_few_guesses_are_made_for_one_message():
    decoder, text = charsets.TextDecoder(), TEXTS["koi8-r"]

    read = [decoder.decode(text.encode("koi8-r"), "") for _ in range(20)]

    assert read.count(text) == charsets.MAX_GUESSES
