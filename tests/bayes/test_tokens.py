import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from nbmilter.bayes.model import make_model
from nbmilter.mail.extract import extract_message, extract_text
from tests import samples

MODEL = make_model("adaptive", ["en"], ["mx.example.org"])


def tokens(message):
    return MODEL.tokens(extract_message(message)).tolist()


def names(message, group="header"):
    return {it.name for it in MODEL.features(extract_message(message)) if it.group == group}


@pytest.mark.parametrize("name", ["adaptive", "multinomial"])
@given(subject=st.text(), body=st.text())
@example(subject="", body="word " * 3000 + "发" * 3000)
def test_every_token_has_a_readable_name(name, subject, body):
    model = make_model(name, ["en"], [])
    extract = extract_message(f"From: a@b.example\nSubject: {subject}\n\n{body} ftp://x.y".encode())

    named = {token for it in model.features(extract) for token in it.tokens.tolist()}

    assert named == set(model.tokens(extract).tolist())


def test_an_empty_text_has_no_tokens():
    assert len(pickle.loads(pickle.dumps(MODEL.tokens(extract_text(""))))) == 0


def test_links_attachments_and_hidden_text_are_tokens():
    message = (
        b"Content-Type: multipart/mixed; boundary=b\n\n--b\nContent-Type: text/html\n\n"
        b'<a href="https://bank.example@Login.Evil.test/x">go</a><p hidden>unseen</p>\n--b\n'
        b'Content-Type: application/octet-stream; name="invoice.PDF.exe"\n\nMZ\n--b--\n'
    )

    assert names(message) >= {
        "link:login.evil.test",
        "link:evil.test",
        "attachment:exe",
        "attachment:pdf.exe",
        "part:application/octet-stream",
        "hidden:short",
    }
    assert names(message, "word") == {"go"}


def test_mail_in_other_words_has_the_same_shape():
    def shapes(sender, subject, text):
        return names(f"From: {sender}\nSubject: {subject}\n\n{text}".encode(), "shape")

    first = shapes("Ann <ann42@a.test>", "WIN $500!!!", "Act now, café")

    assert first == shapes("Robert <bob7@shop.example>", "EARN $9!", "Call today, olé")
    assert first == {"From, To and Subject: Aa <a0@a.a> A $0!", "Text: Aa a, ax"}


def test_a_long_header_is_cut_for_its_style_but_not_for_its_words():
    message = f"Organization: {'é' * 17}a{'é' * 30} ending\n\nHello".encode()

    assert names(message, "style") == {f"Organization: {'é' * 17}a"}
    assert "organization:ending" in names(message)


def test_only_the_topmost_trusted_authentication_results_count():
    message = samples.message(
        headers=b"Authentication-Results: relay.example.net; dmarc=pass\r\n"
        b"Authentication-Results: mx.example.org; spf=fail smtp.mailfrom=a@shop.test\r\n"
        b"Authentication-Results: mx.example.org; dkim=pass header.d=bank.example\r\n"
    )

    found = {name for name in names(message) if "pass" in name or "fail" in name}

    assert found == {"auth:spf=fail", "auth:spf=fail shop.test"}


def test_times_signatures_and_tracking_codes_are_not_tokens():
    def sent(stamp, code):
        return (
            f"DKIM-Signature: v=1; d=shop.example; t={stamp}; b={code * 9}\nDate: {stamp}\n"
            f"Message-ID: <{stamp}@shop.example>\nThread-Index: {code}\n"
            f"List-Unsubscribe: <https://shop.example/leave?id={code}>\n\nSale\n"
        ).encode()

    first = sent("20200101120000", "a8Kq02mZx71LpQ4w")

    assert tokens(first) == tokens(sent("20261130235958", "Zz91bb7Tq0o3mNc5"))
    assert "dkim-signature:shop" in names(first)


@pytest.mark.parametrize(
    ("legacy", "original", "reworded"),
    [
        ("gb2312", "本公司可以优惠代开各类发票", "各类发票优惠代开请联系本公司"),
        ("big5", "本公司提供低利率貸款服務", "低利率貸款由本公司提供"),
        ("shift_jis", "今すぐ無料で会員登録できます", "会員登録は今すぐ無料です"),
        ("iso-2022-jp", "今すぐ無料で会員登録できます", "会員登録は今すぐ無料です"),
        ("ks_c_5601-1987", "무료대출상담신청하세요", "지금신청하세요무료대출"),
        ("tis-620", "สมัครสมาชิกฟรีวันนี้", "วันนี้สมัครฟรี"),
        ("koi8-r", "Дешёвые часы только сегодня", "Только сегодня дешёвые часы"),
    ],
)
def test_a_reworded_copy_shares_tokens_in_any_charset(legacy, original, reworded):
    def pairs(text, charset):
        head = f"Content-Type: text/plain; charset={charset}\n\n"
        return names(head.encode() + text.encode(charset), "pair")

    assert pairs(original, legacy) == pairs(original, "utf-8")
    assert (
        len(pairs(original, "utf-8") & pairs(reworded, legacy)) > len(pairs(reworded, legacy)) / 2
    )


def test_threads_get_the_same_tokens():
    messages = [samples.spam(number) for number in range(200)]
    fresh = make_model("adaptive", ["en"], ["mx.example.org"])

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda it: fresh.tokens(extract_message(it)), messages))

    assert list(map(np.ndarray.tolist, found)) == list(map(tokens, messages))


def test_other_settings_give_another_fingerprint():
    choices = [
        ("adaptive", ["en"], []),
        ("multinomial", ["en"], []),
        ("adaptive", ["de"], []),
        ("adaptive", ["en"], ["mx"]),
    ]

    assert len({make_model(*choice).fingerprint for choice in choices}) == len(choices)
