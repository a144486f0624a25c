import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbmilter.mail.stamp import Stamp, stamp_message, stamped_verdict
from nbmilter.records import Verdict

OURS = [(b"X-Spam-Id", b"1")]
KEPT = [b"Subject: X-Spam: a\r\n", b"X-Spammer: b\r\n\tX-Spam-Flag: c\r\n", b"X-Spamd-Bar: /\r\n"]
FORGED = [b"X-Spam: a\r\n", b"x-SPAM-flag\t: NO\r\n", b"X-Spam-Status: No,\r\n\ta\r\n b\r\n"]


def stamped(message, headers=OURS, **options):
    return b"".join(stamp_message(message, headers, **options))


@given(
    st.lists(st.sampled_from(KEPT + FORGED)), st.sampled_from([b"", b"\r\n", b"\r\nX-Spam: a\r\n"])
)
def test_only_forged_headers_go(headers, body):
    kept = b"".join(header for header in headers if header in KEPT)

    assert stamped(b"".join(headers) + body) == b"X-Spam-Id: 1\r\n" + kept + body


def test_observing_removes_nothing():
    assert stamped(FORGED[0], strip=False) == b"X-Spam-Id: 1\r\n" + FORGED[0]


def test_a_first_line_that_starts_with_a_space_cannot_continue_our_header():
    assert stamped(b" verdict=ham\r\n") == b"X-Spam-Id: 1\r\n\r\n verdict=ham\r\n"


def test_an_mbox_line_stays_on_top():
    assert stamped(b"From a 1:00\r\nTo: b\r\n") == b"From a 1:00\r\nX-Spam-Id: 1\r\nTo: b\r\n"


def test_the_headers_have_spamassassins_shapes():
    headers = dict(Stamp("abc", Verdict.SPAM, 7.31, 5, 0.99931).headers("mx"))

    assert headers.pop(b"X-Spam-Checker-Version").endswith(b" on mx")
    assert headers == {
        b"X-Spam-Flag": b"YES",
        b"X-Spam-Status": b"Yes, score=7.3 required=5.0 verdict=spam probability=0.9993",
        b"X-Spam-Score": b"7.3",
        b"X-Spam-Level": b"*******",
        b"X-Spam-Id": b"abc",
    }


@pytest.mark.parametrize(("score", "shown"), [(4.99, b"4.9"), (5.0, b"5.0"), (-0.01, b"0.0")])
def test_a_score_is_never_rounded_up_to_the_line(score, shown):
    assert dict(Stamp("abc", Verdict.HAM, score, 5, 0).headers("mx"))[b"X-Spam-Score"] == shown


@pytest.mark.parametrize("verdict", Verdict)
def test_our_verdict_can_be_read_back_and_another_filters_cannot(verdict):
    stamp = Stamp("abc", verdict, 1, 5, 0.5)

    assert stamped_verdict(stamped(KEPT[0], stamp.headers("mx"))) is verdict
    assert stamped_verdict(stamped(KEPT[0], stamp.observation())) is verdict
    assert stamped_verdict(b"X-Spam-Status: Yes, score=9.0 required=5.0 tests=BAYES_99\r\n") is None
