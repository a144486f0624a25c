"""Recipients decide about senders, and they and the operator see and remove what was chosen."""

from msgspec.structs import replace

from nbmilter.filtering.filter import Filter
from nbmilter.learning.content import lesson_content_of
from nbmilter.memories.refresh import refresh_memories
from nbmilter.records import Label, SenderRule, Verdict, VoteRank
from nbmilter.store.sender_rules import SenderRuleStore
from tests import samples
from tests.filtering.test_policy import envelope
from tests.learning.lessons import vote
from tests.web.support import ALICE, BOB, hold
from tests.web.test_quarantine import still_held
from tests.web.test_recipient import link_for

SHOP = "news@shop.example"


def mail_of(author, subject="Sale"):
    return samples.message(f"{subject} from {author}", subject=subject, author=author)


def junk(page, person, author):
    cast = replace(vote(Label.SPAM), user=person, rank=VoteRank.CORRECTION)
    page.trainer.teach([(lesson_content_of(mail_of(author), Verdict.HAM), cast)])


def reason_for(page, person, author):
    refresh_memories(page.settings, page.database, page.trainer.model)
    later = samples.message("Quite other words.", author=author)
    return Filter(page.settings).judge(later, envelope(person)).decision.stamped.reason


def ids(answer):
    return [it.attributes["value"] for it in answer.select("[name=id]")]


def test_a_removed_choice_ends_at_once_and_leaves_the_refit_to_the_daemon(page_on_each_database):
    page = page_on_each_database
    junk(page, "alice", SHOP)
    junk(page, BOB, "bobs@secret.example")
    page.trainer.refit()
    assert reason_for(page, ALICE, SHOP) == "personal"
    alice, path = page.visitor(), f"{link_for(page, ALICE)}/choices"
    shown, everyones = alice.get(path), page.operator().get("/choices")

    answer = alice.submit(shown, id=ids(shown) + ids(everyones))

    assert (shown.texts(".lead bdi"), "secret" in shown.html) == ([SHOP], False)
    assert answer.texts(".notice") == [f"Removed the choice about {SHOP} for {ALICE}."]
    assert page.trainer.refit_is_due()
    assert reason_for(page, ALICE, SHOP) == ""
    assert reason_for(page, BOB, "bobs@secret.example") == "personal"


def test_a_recipient_cannot_ask_for_refit_after_refit(page):
    for number in range(8):
        junk(page, ALICE, f"news@shop{number}.example")
    alice, path = page.visitor(), f"{link_for(page, ALICE)}/choices"

    answers = [alice.post(path, id=id) for id in ids(alice.get(path))]

    assert [bool(it.select(".notice.done")) for it in answers] == [True] * 6 + [False] * 2
    assert len(ids(answers[-1])) == 2


def test_the_operator_sees_everyones_and_removes_anyones(start_page):
    page = start_page(policy={"block": [{"sender": "fixed.example", "recipient": ALICE}]})
    junk(page, "alice", SHOP)
    junk(page, BOB, SHOP)
    SenderRuleStore(page.database).put(SenderRule("pest.example", BOB, False))
    SenderRuleStore(page.database).put(SenderRule("site.example", "", False))
    operator = page.operator()

    everyones = operator.get("/choices")
    bobs = operator.get("/choices", recipient=BOB)
    operator.submit(bobs, "form.flush", id=ids(bobs))

    assert everyones.texts(".side bdi") == [BOB, ALICE, BOB, "alice"]
    left = operator.get("/choices")
    assert (left.texts(".lead bdi"), len(ids(left))) == (["fixed.example", SHOP], 1)
    assert operator.submit(left, "form.flush", id=ids(left)).texts(".lead bdi") == ["fixed.example"]


def test_a_blocked_senders_mail_leaves_the_list_until_that_is_taken_back(page_on_each_database):
    page = page_on_each_database
    id = hold(page.database, mail_of(f'"{"Long " * 90}<ceo@bank.example>" <{SHOP}>'), [ALICE, BOB])
    hold(page.database, mail_of(SHOP, "To her alias"), ["sales@example.test"])
    hold(page.database, mail_of("other@shop.example", "Other"))
    alice, link = page.visitor(), link_for(page, ALICE)
    shown = alice.get(f"{link}/{id}")

    answer = alice.submit(shown, "form[action$=sender]", wish="block")

    assert shown.texts(".author .address") == [SHOP]
    assert answer.texts(".lead a") == ["Other"]
    assert "2 messages from blocked senders are not shown" in answer.text
    assert page.visitor().get(link_for(page, BOB)).texts(".lead a") == ["Sale"]
    assert [reason_for(page, it, SHOP) for it in (ALICE, BOB)] == ["blocked", ""]
    choices = alice.get(f"{link}/choices")
    alice.submit(choices, id=ids(choices))
    assert len(alice.get(link).select(".lead")) == 3


def test_always_deliver_releases_and_lists_the_sender_with_proof_required(page, next_hop):
    id = hold(page.database, mail_of(SHOP), [ALICE, BOB])

    page.visitor().post(f"{link_for(page, ALICE)}/sender", wish="allow", id=id)

    assert SenderRuleStore(page.database).all() == [SenderRule(SHOP, ALICE, True, False)]
    assert [it.recipients for it in next_hop.deliveries] == [[ALICE]]
    assert still_held(page) == {"Sale": [BOB]}


def test_only_the_real_sender_of_ones_own_mail_can_be_listed(page):
    held = [hold(page.database, mail_of(it)) for it in (ALICE, "Nobody", "shop.example")]
    held.append(hold(page.database, mail_of(SHOP), [BOB]))

    for id in held:
        answer = page.visitor().post(f"{link_for(page, ALICE)}/sender", wish="block", id=id)
        assert answer.select("[role=alert]")

    assert SenderRuleStore(page.database).all() == []


def test_a_block_covers_a_sender_whose_address_has_a_changing_tag(page):
    held = [hold(page.database, mail_of(f"prvs={tag}abcdef={SHOP}")) for tag in ("0123", "0124")]

    answer = page.visitor().post(f"{link_for(page, ALICE)}/sender", wish="block", id=held[0])

    assert "2 messages from blocked senders are not shown" in answer.text
