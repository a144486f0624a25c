import pytest
from msgspec.structs import replace

from nbmilter.config.loading import settings_from
from nbmilter.config.rules import LocalRule
from nbmilter.errors import SettingsError
from nbmilter.filtering.filter import Filter
from nbmilter.mail.ids import new_id
from nbmilter.quarantine.release import Quarantine
from nbmilter.records import Action, Verdict
from nbmilter.store.held import Held, HeldStore
from tests.filtering.judging import judge_with
from tests.filtering.test_policy import envelope
from tests.samples import message


def with_part(*labels):
    part = "".join(f"{label}\r\n" for label in labels)
    body = f"--c\r\nContent-Type: text/html\r\n\r\nHi\r\n--c\r\n{part}\r\nx\r\n--c--\r\n"
    return message(body, headers=b"Content-Type: multipart/mixed; boundary=c\r\n")


def mailer(*values):
    return message(headers=b"".join(b"x-mailer: %b\r\n" % value for value in values))


@pytest.mark.parametrize(
    ("rule", "meets", "misses"),
    [
        ({"header": "X-Mailer"}, mailer(b""), message("X-Mailer: in the body")),
        (
            {"header": "X-Mailer", "contains": ["none", "Bulk Mäil"]},
            mailer(b"other", b"a BULK\r\n =?utf-8?q?M=C3=A4il?= 2"),
            mailer(b"Bulk"),
        ),
        (
            {"header": "Subject", "matches": "[ad] * ?"},
            message(subject="[AD] Buy 1"),
            message(subject="a Buy 1"),
        ),
        (
            {"attachment_name": ["*.js", "*.exe"]},
            with_part("Content-Disposition: attachment; filename*=utf-8''a.pdf%2EEXE."),
            with_part("Content-Disposition: attachment; filename=a.exe.txt"),
        ),
        (
            {"attachment_type": "application/x-*"},
            with_part("Content-Type: Application/X-ISO9660-Image"),
            with_part("Content-Type: application/pdf"),
        ),
        (
            {"attachment_type": "text/html"},
            with_part("Content-Type: text/html; name=login.htm"),
            with_part("Content-Type: text/plain; name=notes.txt"),
        ),
        (
            {"header": "Subject", "contains": "note", "attachment_name": "*.zip"},
            with_part("Content-Type: application/zip; name=a.zip"),
            message(),
        ),
    ],
)
def test_a_rule_adds_its_points_only_to_mail_that_meets_it(tmp_path, rule, meets, misses):
    judge = judge_with(tmp_path, policy={"rules": [{**rule, "points": 7}]})

    assert (judge(meets).score, judge(meets).reason) == (7, "rule")
    assert (judge(misses).verdict, judge(misses).reason) == (Verdict.UNTRAINED, "")


def test_points_add_up_and_the_thresholds_decide(tmp_path):
    rules = [
        {"client": ["192.0.2.0/24", "2001:db8::/32"], "points": 6},
        {"client": "192.0.2.7", "points": 6},
        {"client": "192.0.2.8", "points": -3},
    ]
    judge = judge_with(tmp_path, policy={"rules": rules, "quarantine_at": 10})

    assert judge(message(), client="192.0.2.7").action is Action.QUARANTINE
    for client in ("::ffff:192.0.2.1", "IPv6:2001:db8::1"):
        assert judge(message(), client=client).score == 6
    for client in ("192.0.2.8", "192.0.3.1", "", "unknown"):
        assert judge(message(), client=client).verdict is Verdict.UNTRAINED


def test_no_header_makes_a_pattern_backtrack(tmp_path):
    rule = {"header": "X-Mailer", "matches": "*a" * 30 + "*b", "points": 7}

    assert judge_with(tmp_path, policy={"rules": [rule]})(mailer(*[b"a" * 9000] * 99)).reason == ""


@pytest.mark.parametrize(
    ("rule", "complaint"),
    [
        ({}, "expected header, attachment_name"),
        ({"header": "To", "points": 0}, "expected points"),
        ({"client": "192.0.2.1", "contains": "x"}, "need a header"),
        ({"header": "X-Mailer: bulk"}, "goes in contains"),
        ({"header": "To", "contains": " "}, "contains: it is empty"),
        ({"header": "To", "matches": "^(a+)+$"}, "regular expression"),
        ({"attachment_name": ".exe"}, r"write '\*.exe'"),
        ({"attachment_type": "zip"}, "such as application/zip"),
        ({"client": "192.0.2.1/24"}, "host bits"),
    ],
)
def test_a_rule_that_cannot_work_is_refused_by_name(rule, complaint):
    rules = [{"header": "To", "points": 1}, {"name": "mine", "points": 1, **rule}]

    with pytest.raises(SettingsError, match=rf"policy.rules\[1\]: rule 'mine': .*{complaint}"):
        settings_from({"policy": {"rules": rules}})


def test_rescoring_knows_the_client_for_which_mail_was_held(settings, database, trainer):
    rules = [LocalRule(points=100, client="192.0.2.0/24")]
    settings = replace(settings, policy=replace(settings.policy, rules=rules))
    store, sent = HeldStore(database), envelope("alice@example.test")
    held = Held(new_id(1), 1, "", "", "", 100, 0.5, 1, "192.0.2.7", ["alice@example.test"])
    store.add(held, sent, message())

    [rescored] = Quarantine(settings, store, trainer, None).rescore(Filter(settings))

    assert rescored.score == 100
