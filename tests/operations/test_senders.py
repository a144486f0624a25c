"""Allow and block entries mean what they say, and changes to them are audited in full."""

from contextlib import closing

import pytest

from nbmilter.cli.doctor.policy import check_sender_lists
from nbmilter.config.loading import settings_from
from nbmilter.errors import InputError, SettingsError
from nbmilter.mail.addresses import scopes_of
from nbmilter.memories.sender_rules import make_rule
from nbmilter.operations.actor import Actor
from nbmilter.operations.senders import add_rule
from nbmilter.records import SenderRule
from nbmilter.store.audit import COMMAND_LINE, AuditLog
from nbmilter.store.sender_rules import SenderRuleStore
from nbmilter.store.sql.opening import open_database
from tests.filtering.judging import judge_with
from tests.samples import message


def test_an_unauthenticated_entry_made_by_command_is_audited_with_its_flag(make_site):
    site = make_site()

    site.run("senders", "allow", "fax.example", "--unauthenticated")

    [entry] = site.json("web", "audit")
    assert (entry["action"], entry["detail"]) == ("allow", "for everyone, unauthenticated")


@pytest.mark.parametrize(
    ("sender", "recipient", "reason"),
    [
        ("192.0.2.0/24", None, "policy.rules"),
        ("192.0.2.7", None, "policy.rules"),
        ("[2001:db8::1]", None, "policy.rules"),
        ("http://junk.test/", None, "write junk.test"),
        ("www.junk.test/offer", None, "write junk.test"),
        ("com", None, "anyone can have a domain"),
        ("@co.uk", None, "anyone can have a domain"),
        ("offers", None, "neither an address nor a domain"),
        (".junk.test", None, "without wildcards"),
        ("a@junk.test, b@junk.test", None, "an entry for each"),
        ("junk.test", "alice", "alice@example.org"),
        ("junk.test", "alice.smith", "neither an address nor a domain"),
    ],
)
def test_an_entry_that_would_not_mean_what_it_says_is_refused(sender, recipient, reason):
    with pytest.raises(InputError, match=reason):
        make_rule(sender, recipient)
    with pytest.raises(SettingsError, match=f"policy.block: .*{reason}"):
        settings_from({"policy": {"block": [{"sender": sender, "recipient": recipient}]}})


def test_a_threshold_needs_an_address_or_a_domain_which_may_be_a_private_one():
    policy = {"thresholds": {"firma.intern": {"tag_at": 3}}}

    assert settings_from({"policy": policy, "local_domains": ["firma.intern"]})
    for name in ("firma.intern", "alice"):
        with pytest.raises(SettingsError, match=f"policy.thresholds: '{name}' is neither"):
            settings_from({"policy": {"thresholds": {name: {"tag_at": 3}}}})


def test_a_hosters_domain_can_be_blocked_but_not_allowed():
    assert make_rule("github.io", None).sender == "github.io"
    with pytest.raises(InputError, match="anyone can have a domain"):
        make_rule("github.io", None, allow=True)


@pytest.mark.parametrize(
    "text",
    [
        "Name <A@example.net>",
        '"Last, First <x>" <a@example.net>',
        " mailto:a@example.net. ",
        "prvs=1234abcd12=a@example.net",
    ],
)
def test_a_pasted_address_is_read(text):
    assert make_rule(text, "Al <al@example.org>") == SenderRule(
        "a@example.net", "al@example.org", allow=False
    )


@pytest.mark.parametrize(
    ("sender", "is_blocked"),
    [
        ("prvs=1234abcd12=offers@example.net", True),
        ("prvs=offers=1234abcd12@example.net", True),
        ("btv1==123abc==offers@example.net", True),
        ("SRS0=Ab+c=XY=example.net=offers@forwarder.example", True),
        ("SRS1=Zz=forwarder.example==Ab=XY=example.net=offers@second.example", True),
        ("SRS0=Ab=XY=example.net=prvs=1234abcd12=offers@forwarder.example", True),
        ("bounces+SRS=Ab=XY=example.net=offers@forwarder.example", True),
        ("prvs=1234abcd12=orders@example.net", False),
        ("SRS0=Ab=XY=example.com=offers@forwarder.example", False),
    ],
)
def test_a_block_sees_through_batv_and_srs(tmp_path, sender, is_blocked):
    judge = judge_with(tmp_path, policy={"block": ["offers@example.net"]})
    stored = message(headers=b"Return-Path: <%b>\r\n" % sender.encode())

    assert (judge(message(), sender=sender).reason == "blocked") is is_blocked
    assert (judge(stored, sender="").reason == "blocked") is is_blocked


def test_an_allow_entry_does_not(tmp_path):
    judge = judge_with(
        tmp_path, policy={"allow": [{"sender": "a@x.test", "unauthenticated": True}]}
    )
    wrapped = "SRS0=Ab=XY=x.test=a@forwarder.example"

    assert judge(message(author=wrapped), sender=wrapped).reason == ""


def test_a_recipients_domain_is_the_same_in_unicode_and_in_punycode():
    assert "müller.test" in scopes_of("a@xn--mller-kva.test", "a@xn--mller-kva.test")
    assert "a@xn--mller-kva.test" in scopes_of("a@müller.test", "a@müller.test")


def test_adding_says_what_is_replaced_and_what_overrules(tmp_path):
    policy = {"allow": ["news@shop.example"], "block": ["other.example"]}
    settings = settings_from({"state_dir": str(tmp_path), "policy": policy})
    database = open_database(settings)

    def add(*entry):
        actor = Actor(AuditLog(database), "root", COMMAND_LINE)
        return add_rule(actor, SenderRuleStore(database), settings, make_rule(*entry))

    assert add("shop.example", None, True) == ["Added: allow shop.example for everyone."]
    assert add("shop.example", None, True) == ["Already listed: allow shop.example for everyone."]
    assert add("shop.example", None)[1:] == [
        "It replaces: allow shop.example for everyone.",
        "Where both match, it is overruled by: allow news@shop.example for everyone.",
    ]
    assert add("shop.example", "al@example.org")[1:] == [
        "Where both match, it overrules: allow news@shop.example for everyone."
    ]
    assert add("shop.example", "bo@example.org", True)[1:] == [
        "Where both match, it overrules: block shop.example for everyone."
    ]


def test_a_stored_entry_that_is_now_refused_is_named_and_can_be_removed(make_site):
    site = make_site()
    with closing(open_database(site.settings)) as database:
        for sender, scope in (("192.0.2.0/24", ""), ("junk.test", "alice"), ("net", "")):
            SenderRuleStore(database).put(SenderRule(sender, scope, allow=False))

    named = [it.text for it in check_sender_lists(site.settings) if it.level == "warn"]
    assert [text.split()[1] for text in named] == ["192.0.2.0/24", "net", "junk.test"]
    assert site.json("check", "-", input=message())[0]["reason"] == "blocked"
    site.run("senders", "remove", "192.0.2.0/24")
    assert len(site.json("senders", "list")) == 2
