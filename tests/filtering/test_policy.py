import pytest

from nbmilter.config.loading import settings_from
from nbmilter.filtering.filter import Filter
from nbmilter.filtering.policy import Policy
from nbmilter.mail.addresses import envelope_path
from nbmilter.people.aliases import Aliases
from nbmilter.records import Action, Assessment, Envelope, Verdict
from tests.samples import gtube, message

PASS = "mx.example.test; dkim=pass header.d=friend.example"


def envelope(*recipients, sender="bounce@list.example", **fields):
    paths = [envelope_path(f"<{address}>".encode()) for address in (sender, *recipients)]
    return Envelope(paths[0], paths[1:], **fields)


def decide(score, *recipients, ready=True, settings=None, **policy):
    chosen = settings_from({"policy": policy, **(settings or {})})
    rules = Policy(chosen, Aliases(chosen.digest))
    decision = rules.decide(Assessment(0, score, 0.5, ready), [], envelope(*recipients))
    return decision.stamped, [path.address for path in decision.held]


@pytest.mark.parametrize(
    ("score", "verdict", "action"),
    [
        (-3, Verdict.HAM, Action.FORWARD),
        (4.99, Verdict.UNSURE, Action.FORWARD),
        (5, Verdict.SPAM, Action.FORWARD),
        (10, Verdict.SPAM, Action.QUARANTINE),
        (20, Verdict.SPAM, Action.REJECT),
    ],
)
def test_the_score_decides(score, verdict, action):
    decision, _ = decide(score, "a@x", quarantine_at=10, reject_at=20)

    assert (decision.verdict, decision.action) == (verdict, action)


def test_by_default_spam_is_only_tagged():
    assert decide(999, "a@x")[0].action is Action.FORWARD


def test_an_untrained_model_flags_nothing_even_by_its_score():
    decision, held = decide(50, "a@x", ready=False, quarantine_at=5)

    assert (decision.verdict, decision.action, held) == (Verdict.UNTRAINED, Action.FORWARD, [])
    assert decision.score < 5


def test_a_recipients_thresholds_build_on_their_domains():
    thresholds = {"X.example": {"quarantine_at": 6}, "ann@x.example": {"tag_at": 1}}

    assert decide(2, "Ann+shop@x.example", thresholds=thresholds)[0].verdict is Verdict.SPAM
    assert decide(7, "ann@x.example", "b@y", thresholds=thresholds)[1] == ["ann@x.example"]


def test_nobody_loses_a_message_through_anothers_rule():
    thresholds = {"r@x": {"reject_at": 5}, "q@x": {"quarantine_at": 5}, "lax@x": {"tag_at": 50}}

    def outcome(*recipients, **more):
        decision, held = decide(9, *recipients, thresholds=thresholds, **more)
        return decision.verdict, decision.action, held

    assert outcome("r@x") == ("spam", "reject", [])
    assert outcome("r@x", "q@x") == ("spam", "quarantine", ["r@x", "q@x"])
    assert outcome("r@x", "tag@x", "lax@x") == ("unsure", "forward", ["r@x"])
    del thresholds["q@x"]
    no_release_route = {"smtp": None}
    assert outcome("r@x", "tag@x", settings=no_release_route) == ("spam", "forward", [])


@pytest.mark.parametrize(
    ("recipient", "action"),
    [("a@x", "reject"), (" a@x(b)", "reject"), ("a", "reject"), ("a@y", "forward")],
)
def test_only_mail_for_another_domain_is_outgoing(recipient, action):
    decision, _ = decide(9, recipient, reject_at=5, settings={"local_domains": ["x"]})

    assert decision.action == action


@pytest.fixture
def judge(tmp_path):
    def judge(raw, to="a@x", **policy):
        classifier = {"trusted_authserv_ids": ["mx.example.test"]}
        document = {"state_dir": str(tmp_path), "policy": policy, "classifier": classifier}
        return Filter(settings_from(document)).judge(raw, envelope(to)).decision.stamped

    return judge


def from_friend(*results, author="Pat <pat@friend.example>", more=""):
    headers = "".join(f"Authentication-Results: {it}\r\n" for it in results) + more
    return message(author=author, headers=headers.encode())


@pytest.mark.parametrize(
    "results",
    [
        [PASS],
        ["other.example; dkim=fail", PASS],
        ["MX.example.test 1; spf=pass (a; comment) smtp.mailfrom=b@bounces.friend.example"],
        ['mx.example.test;\r\n\tdkim=fail; dkim=pass reason="ok" header.i=@friend.example'],
        ["mx.example.test; dmarc=pass (p=none) header.from=friend.example"],
    ],
)
def test_an_allow_entry_matches_with_an_aligned_pass(judge, results):
    assert judge(from_friend(*results), allow=["friend.example"]).reason == "allowed"


@pytest.mark.parametrize(
    "raw",
    [
        from_friend(),
        from_friend(PASS.replace("mx.", "forged.")),
        from_friend("mx.example.test; dkim=none", PASS),
        from_friend(PASS + ".evil.example"),
        from_friend(PASS.replace("friend", "notfriend")),
        from_friend(
            'mx.example.test; spf=pass smtp.mailfrom="; dkim=pass header.d=friend.example "@e.x'
        ),
        from_friend("mx.example.test; spf=none (a (b); dkim=pass header.d=friend.example ) x=y"),
        from_friend("mx.example.test; dkim=none" + " " * 9000, PASS),
        from_friend(PASS, author='"pat@friend.example" <evil@e.example>'),
        from_friend(PASS, more="From: boss@example.test\r\n"),
    ],
)
def test_an_allow_entry_is_not_fooled(judge, raw):
    assert judge(raw, allow=["friend.example"]).reason == ""


def test_the_closest_entry_wins(judge):
    raw, pat = from_friend(), {"sender": "pat@friend.example", "unauthenticated": True}
    for_ann = {"sender": "friend.example", "recipient": "ann@x"}

    assert judge(raw, block=["friend.example"], allow=[pat]).reason == "allowed"
    assert judge(raw, "ann+tag@x", block=[for_ann], allow=[pat]).reason == "blocked"
    assert judge(raw, "bob@x", block=[for_ann]).reason == ""
    assert judge(raw, block=["list.example"], quarantine_at=10).action is Action.QUARANTINE


@pytest.mark.parametrize(
    ("domain", "reason"),
    [("straße.example", "blocked"), ("xn--strae-oqa.example", "blocked"), ("strasse.example", "")],
)
def test_an_entry_matches_its_domain_as_mail_spells_it(judge, domain, reason):
    assert judge(message(author=f"a@{domain}"), block=["straße.example"]).reason == reason


def test_gtube_is_spam_before_any_training_and_despite_any_list(judge):
    decision = judge(gtube(), allow=[{"sender": "example.net", "unauthenticated": True}])

    assert (decision.verdict, decision.reason) == (Verdict.SPAM, "gtube")


def test_a_failure_to_score_forwards_the_message(judge, monkeypatch):
    def fail(raw):
        raise RuntimeError

    monkeypatch.setattr("nbmilter.filtering.filter.extract_message", fail)
    decision = judge(gtube(), reject_at=5)

    assert (decision.verdict, decision.action) == (Verdict.ERROR, Action.FORWARD)
