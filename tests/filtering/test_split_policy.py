"""Who rides the sender's transaction, who gets a copy, and what their stamps give away."""

import pytest

from nbmilter.config.loading import settings_from
from nbmilter.filtering.policy import Policy, RecipientDecision
from nbmilter.filtering.signals.signal import Adjustment, Effect
from nbmilter.people.aliases import Aliases
from nbmilter.records import Action, Assessment, Verdict
from tests.filtering.test_policy import envelope

CHOICES = {
    "blocks@x": Adjustment("blocked", Effect.FLAG, 100),
    "junks@x": Adjustment("personal", Effect.TAG),
    "allows@x": Adjustment("allowed", Effect.PASS, -100),
}


def decide(score, *recipients, login="", settings=None, **policy):
    chosen = settings_from({"policy": policy, **(settings or {})})
    return Policy(chosen, Aliases(chosen.digest)).decide(
        Assessment(0, score, 0.5, True),
        [lambda to: CHOICES.get(to.mailbox)],
        envelope(*recipients, login=login),
    )


def forwarded(verdict, score, reason=""):
    return RecipientDecision(Verdict(verdict), Action.FORWARD, score, 5, reason)


def copies(decision):
    return [(it.stamped, [path.address for path in it.recipients]) for it in decision.copies]


def test_good_mail_stays_in_the_senders_transaction_even_for_a_minority():
    decision = decide(9, "a@x", "b@x", "allows@x")

    assert decision.stamped == forwarded("ham", -100, "allowed")
    assert copies(decision) == [(forwarded("spam", 9), ["a@x", "b@x"])]


@pytest.mark.parametrize(
    ("score", "recipients", "stamp"),
    [
        (-3, ["allows@x", "a@x"], forwarded("ham", -3)),
        (9, ["blocks@x", "a@x"], forwarded("spam", 9)),
        (-3, ["blocks@x", "junks@x"], forwarded("spam", 5)),
        (-3, ["blocks@x", "strict@x"], forwarded("spam", 5)),
    ],
)
def test_equal_verdicts_share_a_stamp_that_shows_nobodys_choice(score, recipients, stamp):
    decision = decide(score, *recipients, thresholds={"strict@x": {"tag_at": -7}})

    assert (decision.stamped, decision.copies) == (stamp, [])


@pytest.mark.parametrize(
    "circumstance", [{"settings": {"smtp": None}}, {"login": "ann"}, {"observe": True}]
)
def test_where_no_copy_can_be_made_the_mildest_verdict_stands_without_its_reason(circumstance):
    decision = decide(9, "a@x", "allows@x", **circumstance)

    assert (decision.stamped, decision.copies) == (forwarded("ham", 4), [])
    assert [it.verdict for it in decision.by_recipient] == ["spam", "ham"]


def test_one_message_can_be_passed_copied_and_held():
    decision = decide(-3, "blocks@x", "junks@x", "a@x", quarantine_at=50)

    assert decision.stamped == forwarded("ham", -3)
    assert copies(decision) == [(forwarded("spam", 5, "personal"), ["junks@x"])]
    assert ([path.address for path in decision.held], decision.held_score) == (["blocks@x"], 100)
