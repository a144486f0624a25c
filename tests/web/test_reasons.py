"""One sentence, then parts that add up to the score; and outcomes as they really were."""

import json

import pytest

from nbmilter.filtering.filter import Filter
from nbmilter.filtering.signals.signal import Adjustment, Effect
from nbmilter.operations.explanation import envelope_to
from nbmilter.operations.reasons import present_reasons
from nbmilter.records import Label
from tests import samples
from tests.web.support import ALICE, BOB, MARKUP
from tests.web.test_pages import teach, voters
from tests.web.traffic import arrive

SPAM = samples.spam(samples.UNSEEN)
BLOCKED = {"block": [{"sender": "pest.example", "recipient": BOB}]}


def parts_of(answer):
    """Return the points by title, having checked that they add up to the total that is shown."""
    titles = [it.text(deep=False) for it in answer.select(".parts tbody th")]
    *points, total = map(float, answer.texts(".parts .figure"))
    assert sum(points) == pytest.approx(total)
    return dict(zip([*titles, "Total"], [*points, total], strict=True))


class Says:
    def __init__(self, adjustment):
        self.examine = lambda _: lambda _: adjustment


@pytest.mark.parametrize("trained", [False, True])
def test_any_signal_appears_with_its_points_and_the_parts_add_up(start_page, trained):
    filter = Filter(start_page(trained=trained).settings)
    move = Adjustment("nudge", Effect.MOVE, 2.25, detail="rule 7")

    for effect in Effect:
        filter._signals = [Says(move), Says(Adjustment("novel", effect, -9, detail="entry 3"))]
        for message in (SPAM, samples.ham(samples.UNSEEN), b""):
            judgement = filter.judge(message, envelope_to(ALICE))
            reasons = present_reasons(filter, judgement, ALICE)

            parts = {it.source: it for it in reasons.parts}
            assert sum(it.points for it in reasons.parts) == pytest.approx(judgement.score)
            rounded = sum(it.points for it in reasons.rounded_parts())
            assert rounded == pytest.approx(round(judgement.score, 1))
            assert (parts["nudge"].points, parts["nudge"].detail) == (2.25, "rule 7")
            assert parts["novel"].detail == "entry 3"
            assert effect is Effect.MOVE or "entry 3" in reasons.summary


def test_explain_gives_a_recipients_own_verdict_and_names_the_entry(start_page):
    page = start_page(trained=True, policy=BLOCKED | {"thresholds": {BOB: {"tag_at": 7}}})
    operator, message = page.operator(), samples.message(author="a@pest.example")

    spam = operator.post("/explain", message=SPAM)
    blocked = operator.post("/explain", message=message, recipient=BOB)

    assert spam.texts(".summary")[0].startswith("Spam, mostly because of its ")
    assert {"Wording", "Subject", "Sender", "Mail program"} < parts_of(spam).keys()
    assert spam.select("details .clues") and not spam.select("details[open] .clues")
    assert "pest.example is blocked for this recipient" in blocked.texts(".summary")[0]
    assert parts_of(blocked)["Total"] == 100
    assert "Mail is spam from 7, held from 10 and never rejected." in blocked.text
    assert "Blocked" not in parts_of(operator.post("/explain", message=message, recipient=ALICE))
    assert operator.post("/explain", message=message, recipient="bob").status == 400


def test_rules_and_protected_names_are_named(start_page):
    rule = {"name": "Notes", "points": 2, "header": "Subject", "contains": "note"}
    page = start_page(policy={"rules": [rule], "protect": [f"Pat Boss <{BOB}>"]})

    answer = page.operator().post("/explain", message=samples.message(author="Pat Boss <a@b.test>"))

    assert answer.texts(".summary") == [f"Spam, because From passes for {BOB}."]
    assert "it meets the rule “Notes” (+2)" in answer.texts(".parts small")


def test_a_rule_that_flags_mail_without_a_model_adds_up_too(start_page):
    page = start_page(policy={"rules": [{"points": 8, "header": "Subject"}]})

    shown = page.operator().get(f"/history/{arrive(page, samples.message(), ALICE)}")

    assert shown.texts(".summary") == ["Spam, because it meets rule 1 (+8)."]
    assert parts_of(shown)["Rule"] == parts_of(shown)["Total"] == 8


def test_a_past_verdict_keeps_its_entry_and_its_total_when_lists_and_model_change(start_page):
    page = start_page(trained=True)
    operator, entry = page.operator(), {"sender": "pest.example", "recipient": BOB}
    operator.post("/senders", action="block", **entry)
    id = arrive(page, samples.message(author="a@pest.example"), ALICE, BOB)
    before = parts_of(operator.get(f"/history/{id}"))

    operator.post("/senders/remove", **entry)
    operator.post(f"/history/{id}", label="spam" if before["Total"] < 5 else "ham")

    after = parts_of(operator.get(f"/history/{id}"))
    assert after["Total"] == before["Total"]
    assert "Changes since" in after and "Changes since" not in before
    for shown in (operator.get(f"/history/{id}", to=BOB), operator.get(f"/held/{id}")):
        assert "pest.example is blocked" in shown.texts(".summary")[0]
        assert parts_of(shown)["Total"] == 100


def test_check_and_why_give_the_same_reasons(start_page, make_site):
    page = start_page(trained=True, policy=BLOCKED)
    arrive(page, message := samples.message(author="a@pest.example"), BOB)
    site = make_site(state_dir=str(page.settings.state_dir), policy=BLOCKED | {"reject_at": 900})
    check = ("check", "--explain", "--recipient", BOB, "-")

    checked = site.run(*check, input=message).stdout.decode().splitlines()
    described = json.loads(site.run(*check, "--json", input=message).stdout)
    why = site.run("why", "4F2A9C", "--clues").stdout.decode().splitlines()

    assert site.run("history").stdout.split(b"\n")[1].split()[5] == b"held"
    assert "pest.example is blocked for this recipient" in checked[1]
    assert checked[-1].split()[:2] == ["100.0", "Total"]
    assert set(checked[1:]) < set(why) and "  The strongest clues:" in why
    assert sum(it["points"] for it in described["parts"]) == pytest.approx(described["score"])


def test_only_mail_that_arrived_counts_as_passed_on(start_page, database_url):
    page = start_page(database=database_url, policy=BLOCKED)
    for reply in (b"451 4.3.0 Later", b"550 5.1.1 No", b"250 2.0.0 Ok"):
        arrive(page, samples.message(), ALICE, reply=reply)
    id = arrive(page, samples.message(author="a@pest.example"), ALICE, BOB)
    teach(page, 1, Label.HAM, ALICE, "spam")
    operator = page.operator()

    overview = operator.get("/")
    bars = {it.rpartition(": ")[2] for it in overview.texts("[aria-label=Traffic] title")}
    assert bars == {"Passed on 1", "Held for some 1", "Deferred 1", "Refused by the next hop 1"}
    assert overview.texts(".tiles small")[2] == "500 per 1,000 delivered"

    operator.post("/quarantine", action="delete", id=id)
    outcomes = ["1 passed on, 1 deleted", "Passed on", "Refused by the next hop", "Deferred"]
    assert operator.get("/history").texts("td:nth-child(3)") == outcomes


def test_lessons_are_found_and_undone_by_subject_sender_and_part_of_a_name(page_on_each_database):
    page, operator = page_on_each_database, page_on_each_database.operator()
    for subject, author in ((f"Café {MARKUP}", "a@xn--mller-kva.test"), ("", "b@other.test")):
        id = arrive(page, samples.message("my secret", subject=subject, author=author), ALICE)
        operator.post(f"/history/{id}", label="spam")
    for number, user in enumerate((BOB, f"jim{BOB}")):
        teach(page, number, Label.HAM, user)

    def found(**query):
        return len(operator.get("/lessons", **query).select("td.lead"))

    assert (found(q='"cafe"'), found(q="müller.test"), found(q="b@other")) == (1, 1, 1)
    assert (found(q="secret"), found(user="bob@"), found(user=BOB)) == (0, 2, 1)
    link = operator.get("/lessons", q="cafe").select(".toolbar a")[0].attributes["href"]
    answer = operator.post("/lessons/undo", operator.get(link).fields())
    assert voters(page) == ["admin", BOB, f"jim{BOB}"]
    assert answer.select("#q")[0].attributes["value"] == "cafe"


def test_part_of_an_address_filters_the_quarantine_and_what_is_done_to_it(page_on_each_database):
    page, operator = page_on_each_database, page_on_each_database.operator()
    id = arrive(page, samples.gtube(), ALICE, BOB)

    listing = operator.get("/quarantine", recipient="ALI")
    operator.post("/quarantine", listing.fields("form.card"), action="delete", id=id)

    assert listing.texts("td.side") == [ALICE]
    assert operator.get("/quarantine", recipient="@example").texts("td.side") == [BOB]
