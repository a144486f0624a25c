from itertools import product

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


@pytest.mark.parametrize("codec", ["shift_jis", "euc-jp"])
def test_japanese_in_eight_bits_is_read_under_the_seven_bit_label(codec):
    assert read(TEXTS["shift_jis"].encode(codec), b"iso-2022-jp") == TEXTS["shift_jis"]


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


ASCII_TEXTS = [
    b"Cheap pills",
    b"Buy cheap pills today, and save.\nWe ship to any country.",
    b"XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X",
]
STRAY_BYTES = [
    b"",
    b"\xff\xfe",
    b"\xfe\xff",
    b"\0",
    b"a\0b\0c\0",
    b"\xff\xfe\0\0",
    b"\x1b$B",
    b"~{",
]


@pytest.mark.parametrize(
    "label", [b"", b"utf-8", b"utf-16", b"utf-16be", b"utf-7", b"iso-2022-jp", b"hz-gb-2312"]
)
def test_neither_stray_bytes_nor_a_false_label_hide_ascii(label):
    for text, stray in product(ASCII_TEXTS, STRAY_BYTES):
        for data in stray + text, text + stray, b"Hi \n%b \n%b" % (stray, text):
            assert text.decode() in read(data, label), data


@pytest.mark.parametrize("codec", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize(
    "text", ["你好", "こんにちは、あしたはおひまですか" * 5, "═" * 50, *TEXTS.values()]
)
def test_true_utf16_is_not_taken_for_ascii(text, codec):
    assert read(f"\ufeff{text}".encode(codec), b"utf-16") == text


def test_an_ascii_footer_under_utf16_is_read_with_it():
    data = "会議\n".encode("utf-16") + b"To leave this list, write to us."

    assert read(data, b"utf-16") == "会議\nTo leave this list, write to us."


def test_text_that_is_falsely_called_uuencoded_is_read():
    message = b"Content-Transfer-Encoding: x-uuencode\n\nCheap pills"

    assert extract_message(message).text == "Cheap pills"
