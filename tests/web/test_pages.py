"""The overview, the history, lessons, senders, the explain box and the audit log."""

import time

from nbmilter.config.values import DAY
from nbmilter.filtering.filter import Filter
from nbmilter.learning.content import lesson_content_of
from nbmilter.mail.ids import new_id
from nbmilter.records import Label, SenderRule, Verdict, Vote, VoteRank
from nbmilter.store.audit import ERASED, AuditLog, erase_person
from nbmilter.store.history import HistoryEntry, HistoryStore, KeptExtract
from nbmilter.store.imap_state import AccountState, MailboxStore
from nbmilter.store.ledger.queries import VoteFilter
from nbmilter.store.sender_rules import SenderRuleStore
from nbmilter.store.traffic import count_traffic
from tests import samples
from tests.web.support import ALICE, BOB, MARKUP, hold


def record(
    page,
    subject="A note",
    verdict="ham",
    action="forward",
    score=-3.0,
    age=0,
    id=None,
    message=None,
):
    at = time.time() - age
    content = lesson_content_of(message or samples.message(subject, subject=subject))
    names = (samples.SENDER, f"{ALICE}\n{BOB}", samples.SENDER, subject)
    entry = HistoryEntry(id or new_id(at), at, *names, verdict, action, score, "", "Q1", "250 Ok")
    store = HistoryStore(page.database)
    store.add([entry], [KeptExtract(entry.id, content.identity, content.packed)])
    count_traffic(page.database, [entry])
    return entry.id


def teach(page, number, label, user, verdict=None, source="imap"):
    vote = Vote(label, user, source, VoteRank.CORRECTION, time.time())
    page.trainer.teach([(lesson_content_of(samples.ham(number), verdict), vote)])


def voters(page):
    return sorted(it.vote.user for it in page.trainer.queries.votes(VoteFilter()))


def test_a_new_site_is_told_what_the_model_lacks(page):
    answer = page.operator().get("/")

    assert "The model flags nothing yet" in answer.text
    assert not answer.select("rect")


def test_the_overview_charts_what_happened(page_on_each_database):
    page = page_on_each_database
    record(page)
    record(page, verdict="spam", action="quarantine", score=1000)
    record(page, verdict="spam", action="reject", score=7.5, age=3 * DAY)
    for number, verdict in enumerate([Verdict.SPAM, Verdict.HAM, Verdict.HAM, Verdict.UNSURE]):
        teach(page, number, Label.HAM, ALICE, verdict)
    teach(page, 9, Label.SPAM, ALICE, Verdict.UNSURE)
    operator = page.operator()

    day, week = operator.get("/"), operator.get("/", period="7d")

    def bars(answer, chart):
        return [it.rpartition(": ")[2] for it in answer.texts(f"[aria-label='{chart}'] title")]

    assert day.texts(".tiles strong") == ["2", "0", "1", "1"]
    assert bars(day, "Traffic") == ["Passed on 1", "Held 1"]
    assert bars(week, "Verdicts") == ["Spam 1", "Ham 1", "Spam 1"]
    assert week.texts("[aria-label=Scores] title") == ["-3: Ham 1", "7: Spam 1", "≥20: Spam 1"]
    assert bars(day, "Corrections") == ["Good mail rescued 1", "Spam reported 1"]


def test_the_overview_says_when_imap_has_fallen_behind(start_page):
    account = {"host": "mail.example.org", "username": "alice", "password_file": "secret"}
    page = start_page(imap={"accounts": [account]})
    operator = page.operator()
    assert "Not yet read" in operator.get("/").texts(".badge")

    for number, age in enumerate((0, DAY)):
        state = AccountState(time.time() - age)
        MailboxStore(page.database, number, "alice").save_progress(state, {}, [])
    teach(page, 1, Label.HAM, ALICE)

    answer = operator.get("/")
    assert "1 late" in answer.texts(".badge")
    assert "1 in the last 24 hours" in answer.texts("dd")


def test_a_missed_spam_is_found_in_the_history_and_taught(page_on_each_database):
    page = page_on_each_database
    record(page, "Lunch", age=5)
    id = record(page, MARKUP, verdict="unsure")
    operator = page.operator()

    def found(**query):
        return operator.get("/history", **query).texts(".lead a")

    assert "kept for 7 days" in operator.get("/history").text
    assert found(q=BOB) == found(q=samples.SENDER) == found(q="q1") == [MARKUP, "Lunch"]
    assert found(q=id) == found(q=id.upper()) == found(verdict="unsure") == [MARKUP]
    assert found(q="LUNCH") == ["Lunch"]
    shown = operator.get(f"/history/{id}")
    answer = operator.post(f"/history/{id}", shown.fields(), label="spam")

    assert answer.texts(".notice") == ["Taught as spam."]
    assert not answer.select("main script, main img")
    assert page.trainer.queries.error_counts(0).spam_missed == 1
    assert ("admin", "teach", id) in page.audited()


def test_the_history_follows_held_mail_to_its_release(page):
    id = hold(page.database, samples.spam(1))
    record(page, verdict="spam", action="quarantine", id=id)
    record(page, id=hold(page.database, samples.spam(2), [BOB], age=9))
    operator = page.operator()
    assert operator.get("/history").texts("td:nth-child(3)") == [
        "1 held, 1 expired",
        "1 passed on, 1 held",
    ]

    operator.post("/quarantine", action="release", id=id)

    assert operator.get("/history").texts("td:nth-child(3)")[0] == "1 released, 1 expired"
    assert f"release by admin: {ALICE}" in operator.get(f"/history/{id}").text


def test_undoing_one_vote_leaves_the_others_on_that_message(page):
    teach(page, 1, Label.SPAM, BOB)
    teach(page, 2, Label.SPAM, ALICE)
    teach(page, 1, Label.HAM, ALICE)
    operator = page.operator()

    listing = operator.get("/lessons")
    answer = operator.post("/lessons/undo", listing.fields("td form"))

    assert "outvoted" in listing.text
    assert "quarantine rescore --release" in answer.texts(".notice")[0]
    assert voters(page) == [ALICE, BOB]
    assert page.trainer.ledger.state().spam == 2
    assert page.audited() == [("admin", "undo", "1 vote")]


def test_undoing_a_user_takes_exactly_what_was_counted(page_on_each_database):
    page = page_on_each_database
    for number, user in enumerate([ALICE, BOB, BOB]):
        teach(page, number, Label.SPAM, user)
    operator = page.operator()

    link = operator.get("/lessons", user=BOB, period="1h").select(".toolbar a")[0]
    question = operator.get(link.attributes["href"])
    teach(page, 9, Label.SPAM, BOB)
    assert (question.texts("h1"), len(voters(page))) == (["Undo 2 votes?"], 4)
    operator.post("/lessons/undo", question.fields())

    assert voters(page) == [ALICE, BOB]
    assert operator.post("/lessons/undo", until=time.time()).status == 400


def test_a_sender_blocked_on_the_page_is_blocked_at_once(start_page):
    page = start_page(policy={"allow": ["partner.example"]})
    operator, message = page.operator(), samples.message(author="a@pest.example")

    added = operator.post("/senders", action="block", sender="@Pest.example")
    assert added.texts(".lead") == ["pest.example", "partner.example"]
    assert Filter(page.settings).judge(message).verdict is Verdict.SPAM
    operator.post("/senders/remove", added.fields("td form"))

    assert Filter(page.settings).judge(message).verdict is Verdict.UNTRAINED
    assert [action for _, action, _ in page.audited()] == ["block", "unlist"]


def test_a_bad_sender_entry_is_explained_and_kept_in_the_form(page):
    operator = page.operator()
    entry = {"action": "allow", "recipient": ALICE, "unauthenticated": "yes"}

    refused = operator.post("/senders", sender="*.example", **entry)
    operator.post("/senders", sender="shop.example", **entry)

    assert (refused.status, refused.select("#sender")[0].attributes["value"]) == (400, "*.example")
    assert "without wildcards" in refused.texts(".notice")[0]
    assert SenderRuleStore(page.database).all() == [SenderRule("shop.example", ALICE, True, True)]


def test_a_pasted_message_gets_the_filters_own_verdict_and_teaches_nothing(start_page):
    page = start_page(trained=True)
    operator, message = page.operator(), samples.spam(samples.UNSEEN)
    position = page.trainer.ledger.state().position

    answer = operator.post("/explain", message=b"\n" + message)

    assert answer.texts(".badge") == [f"spam {Filter(page.settings).judge(message).score:.1f}"]
    assert answer.select("mark.spam")
    assert operator.post("/explain", message="casino bonus").texts("mark.spam")
    assert operator.post("/explain", message=" ").status == 400
    assert page.trainer.ledger.state().position == position


def test_the_audit_log_is_searched_and_expires(page_on_each_database):
    page = page_on_each_database
    log = AuditLog(page.database)
    log.record(BOB, "192.0.2.1", "view", "old")
    between = time.time()
    log.record(BOB, "192.0.2.1", "release", "new\0")
    operator = page.operator()
    assert len(operator.get("/audit", q="BOB").select(".lead")) == 2

    log.expire(between)

    assert operator.get("/audit", q="bob").texts(".lead") == ["release new\ufffd"]


def test_erasing_a_person_leaves_their_deeds_without_their_name(database):
    log = AuditLog(database)
    log.record(BOB, "192.0.2.1", "release", "1", "Bob+shop@example.test")
    log.record("admin", "192.0.2.2", "delete", "2", f"{ALICE}, {BOB}, jim{BOB}")
    log.record("admin", "192.0.2.2", "undo", "3 votes", f"user={BOB} label=ham")

    erase_person(database, "BOB@example.test")

    assert [(it.actor, it.client, it.detail) for it in reversed(log.find())] == [
        (ERASED, "", ERASED),
        ("admin", "192.0.2.2", f"{ALICE}, {ERASED}, jim{BOB}"),
        ("admin", "192.0.2.2", f"user={ERASED} label=ham"),
    ]
    assert [it.target for it in log.find(BOB)] == ["2"]
