import pytest

from nbmilter.learning.content import lesson_content_as_is, lesson_content_of
from nbmilter.mail.enclosed.wrappers import original_of
from nbmilter.mail.stamp import Stamp, stamp_message
from nbmilter.records import Verdict
from tests.mail.enclosed.wrapping import wrap
from tests.samples import ham, spam

STAMP = Stamp("1a", Verdict.HAM, 0.0, 5.0, 0.1)
ATTACHED = b"Content-Type: message/rfc822"
FLAGGED = b"X-Spam-Status: Yes, score=9.1 required=5.0 tests=ANY\r\n"
PASSED = b"X-Spam-Status: No, score=0.1 required=5.0 tests=NONE\r\n"


def stamped(message):
    return b"".join(stamp_message(message, STAMP.headers("mx")))


def observed(message):
    return b"".join(stamp_message(message, STAMP.observation(), strip=False))


WRAPPERS = {
    "report_safe 1": wrap(spam(0), headers=FLAGGED),
    "report_safe 2": wrap(spam(0), label=b"Content-Type: text/plain; x-spam-type=original"),
    "old SpamAssassin": wrap(
        spam(0), label=ATTACHED + b"\r\nContent-Description: original message before SpamAssassin"
    ),
    "Amavis": wrap(spam(0), headers=b"X-Amavis-Modified: Mail body modified\r\n" + PASSED),
    "MailScanner": wrap(spam(0), label=ATTACHED, kind=b"report; report-type=spam-notification"),
    "wrapped, then observed": observed(wrap(spam(0), headers=FLAGGED)),
}
IMITATIONS = {
    "stamped by us": stamped(wrap(ham(0), headers=FLAGGED + b"X-Amavis-Modified: yes\r\n")),
    "with a forged observation": stamped(observed(wrap(ham(0), headers=FLAGGED))),
    "observed, and flagged by nobody": observed(wrap(ham(0))),
    "passed by the other filter": wrap(ham(0), headers=PASSED),
    "around someone else's mail": wrap(spam(0)).replace(spam(0), ham(0)),
    "with another part": wrap(ham(0), report=b"Hi\r\n--=_wrap\r\n\r\nBuy now"),
    "a plain forward": wrap(ham(0), label=ATTACHED, report=b"See x-spam-type."),
}


@pytest.mark.parametrize("name", WRAPPERS)
def test_a_wrapper_teaches_what_its_original_would(name):
    assert original_of(WRAPPERS[name]) == spam(0)
    assert lesson_content_of(WRAPPERS[name].replace(b"\r\n", b"\n")) == lesson_content_of(spam(0))


@pytest.mark.parametrize("name", IMITATIONS)
def test_an_imitation_stays_whole(name):
    assert original_of(IMITATIONS[name]) == IMITATIONS[name]


def test_only_the_filters_own_layer_comes_off():
    imitation = wrap(ham(0)).replace(b"=_wrap", b"=_fake")

    assert original_of(wrap(imitation)) == imitation
    assert lesson_content_of(wrap(stamped(spam(0)))).verdict is Verdict.HAM


def test_held_mail_is_never_unwrapped():
    held = wrap(ham(0))

    assert lesson_content_of(held, Verdict.SPAM) == lesson_content_as_is(held, Verdict.SPAM)
