"""An operator of one domain sees and changes nothing of another's, on any route or by any id."""

import time

import pytest

from nbmilter.learning.content import lesson_content_of
from nbmilter.mail.addresses import envelope_path
from nbmilter.operations.domain_views import message_within
from nbmilter.records import Label, SenderRule, Verdict, Vote, VoteRank
from nbmilter.store.audit import AuditLog
from nbmilter.store.domains import Domains
from nbmilter.store.held import HeldStore
from nbmilter.store.outbox import CopyState, CopyStatus, OutboxEntry, OutboxStore, StampedCopy
from nbmilter.store.sender_rules import SenderRuleStore
from nbmilter.web.app import ROUTES
from nbmilter.web.request import Access, Route
from tests import samples
from tests.web.support import ALICE, PASSWORD
from tests.web.traffic import arrive

# Everything that belongs to the other domain has this word in it.
THEIRS = "zebra"
ZOE = f"zoe@{THEIRS}.test"
OWN = Domains.of(["example.test"])
OPERATOR_ROUTES = [it for it in ROUTES if it.access in (Access.OPERATOR, Access.ANY_OPERATOR)]


def limited_operator(page):
    page.accounts.set_password("ann", PASSWORD, OWN)
    visitor = page.visitor()
    assert visitor.log_in(username="ann").status == 200
    return visitor


@pytest.fixture
def site(start_page, database_url):
    """Two domains, with mail, lessons, entries and deeds of their own, and one shared message."""
    thresholds = {f"{THEIRS}.test": {"quarantine_at": 12}}
    page = start_page(database=database_url, policy={"thresholds": thresholds})
    named = f"Received: by mx\r\n\tfor <{ZOE}>; today\r\nCc: Zoe {THEIRS}\r\n <{ZOE}>\r\n".encode()
    page.own = arrive(page, samples.gtube(subject="Ours"), ALICE)
    page.foreign = arrive(page, samples.gtube(subject=THEIRS), ZOE)
    page.shared = arrive(page, samples.gtube(subject="Shared", headers=named), ZOE, ALICE)
    page.refused = arrive(page, samples.message(), ALICE, ZOE, reply=f"550 <{ZOE}>: no".encode())
    for user, subject in ((ALICE, "Ours"), (ZOE, THEIRS), (f"{THEIRS}@example.test", THEIRS)):
        message = samples.message(subject=subject, author=f"news@{subject}.example")
        rank = VoteRank.CORRECTION if user in (ALICE, ZOE) else VoteRank.OPERATOR
        vote = Vote(Label.SPAM, user, "imap", rank, time.time())
        page.trainer.teach([(lesson_content_of(message, Verdict.HAM), vote)])
    for scope in (ALICE, ZOE, f"{THEIRS}.test", ""):
        SenderRuleStore(page.database).put(SenderRule("pest.example", scope, False))
    outbox = OutboxStore(page.database)
    for id, subject, recipients in ((page.foreign, THEIRS, [ZOE]), (page.shared, "", [ZOE, ALICE])):
        copy = StampedCopy([], [envelope_path(f"<{to}>".encode()) for to in recipients])
        entry = OutboxEntry(id, time.time(), samples.SENDER, "", subject)
        outbox.add(entry, envelope_path(b"<>"), [copy], samples.message())
        outbox.note_failures(id, [CopyStatus(to, CopyState.REFUSED, "550") for to in recipients])
    log = AuditLog(page.database)
    log.record(ZOE, "192.0.2.1", "view", page.shared)
    log.record(THEIRS, "192.0.2.1", "retry-copy", page.shared, f"{ZOE}, {ALICE}")
    log.record("admin", "192.0.2.1", "retry-copy", page.shared, ZOE)
    return page


def state_of_the_others(page):
    tables = {
        "held_copies": "recipient",
        "outbox_copies": "recipient",
        "history_fates": "recipient",
        "sender_rules": "scope",
    }
    rows = [
        sorted(
            page.database.rows(f"SELECT * FROM {table} WHERE {name} NOT LIKE ?", ("%example.test",))
        )
        for table, name in tables.items()
    ]
    return rows, sorted(page.database.rows("SELECT * FROM votes")), page.trainer.ledger.state()


def test_no_page_shows_anything_of_another_domain(site):
    operator, admin, seen_by_admin = limited_operator(site), site.operator(), set()

    for route in (it for it in OPERATOR_ROUTES if it.method == "GET"):
        ids = (site.foreign, site.shared, site.refused) if "{id}" in route.path else ("",)
        for id in ids:
            path = route.path.format(id=id)
            answer = operator.get(path)
            assert THEIRS not in answer.html.lower(), path
            refusal = 404 if id == site.foreign else 403 if route.access is Access.OPERATOR else 0
            is_held = not (id == site.refused and path.startswith("/held"))
            assert answer.status == (refusal or (200 if is_held else 404)), path
            if THEIRS in admin.get(path).html:
                seen_by_admin.add(route.path)

    without_mail = {it.path for it in OPERATOR_ROUTES if it.method == "GET"} - seen_by_admin
    assert without_mail == {"/", "/explain", "/lessons/undo"}, "give a new page something to hide"


def test_no_search_gives_another_domains_mail_or_recipient_away(site):
    operator = limited_operator(site)

    for path, own in (("/quarantine", 2), ("/history", 3), ("/lessons", 1), ("/choices", 2)):
        assert len(operator.get(path).select("td.lead")) == own, path
    for path in ("/quarantine", "/history", "/lessons", "/choices", "/senders", "/audit"):
        for query in (THEIRS, "zoe", site.foreign):
            assert not operator.get(path, q=query).select("td.lead"), (path, query)
    for path, name in (
        ("/quarantine", "recipient"),
        ("/choices", "recipient"),
        ("/lessons", "user"),
    ):
        for typed in (ZOE, "zoe"):
            assert not operator.get(path, **{name: typed}).select("td.lead"), (path, typed)
    assert len(operator.get("/quarantine", q="alice").select("td.lead")) == 2
    assert operator.get("/audit", q="retry").texts(".lead bdi") == [ALICE]
    assert operator.get("/").texts(".tiles strong") == ["3", "2", "0", "1"]
    assert site.operator().get("/").texts(".tiles strong") == ["4", "3", "0", "2"]


@pytest.mark.parametrize("actions", [("release", "retry", "allow"), ("spam", "delete", "block")])
def test_no_form_changes_another_domain_or_the_shared_model(site, next_hop, actions):
    operator, before = limited_operator(site), state_of_the_others(site)
    choices = [it.attributes["value"] for it in site.operator().get("/choices").select("[name=id]")]
    fields = {"label": "spam", "sender": "pest.example", "confirmed": "yes", "until": time.time()}
    aims = [
        {"recipient": ZOE, "to": ZOE},
        {"recipient": f"{THEIRS}.test", "to": [ZOE, ALICE]},
        {"everyone": "yes", "everything": "yes"},
    ]

    for route in (it for it in OPERATOR_ROUTES if it.method == "POST" and it.path != "/logout"):
        for id in (site.foreign, site.shared):
            for action, aim in ((action, aim) for action in actions for aim in aims):
                form = {"id": [id, *choices], "action": action, **fields, **aim}
                answer = operator.post(route.path.format(id=id), follow=False, **form)
                assert answer.status in (200, 303, 400, 403), route
                assert answer.status == 403 or route.access is Access.ANY_OPERATOR, route
    site.server.stop()

    assert state_of_the_others(site) == before
    assert not site.database.rows("SELECT 1 FROM held_copies WHERE deletion_vote IS NOT NULL")
    assert HeldStore(site.database).get(site.shared).recipients == [ZOE]
    assert len(next_hop.deliveries) == (2 if "release" in actions else 0)
    assert not any(ZOE in str(it.recipients) for it in next_hop.deliveries)


def test_a_new_page_is_closed_to_them_until_it_says_otherwise():
    assert Route("GET", "/new", print).access is Access.OPERATOR


def test_they_list_senders_and_explain_mail_for_their_own_people(start_page):
    page = start_page(trained=True)
    operator, message = limited_operator(page), samples.spam(samples.UNSEEN)

    operator.post("/senders", action="block", sender="pest.example", recipient="example.test")
    assert SenderRuleStore(page.database).all() == [
        SenderRule("pest.example", "example.test", False)
    ]
    operator.post("/senders/remove", operator.get("/senders").fields("td form"))
    assert SenderRuleStore(page.database).all() == []

    explained = operator.post("/explain", message=message, recipient=ALICE)
    assert explained.select(".parts") and not explained.select(".clues, mark")
    assert operator.post("/explain", message=message, recipient=ZOE).status == 400


@pytest.mark.parametrize("end", ["\r\n", "\n"])
def test_headers_keep_only_their_own_recipients(end):
    sent = (
        f"To: {ZOE},\n {ALICE}\nX-Original-To: {ZOE}\nReply-To: {ZOE}\nCc: A <{ALICE}>\n\nTo: {ZOE}"
    )
    kept = f"To: {ALICE}\nReply-To: {ZOE}\nCc: A <{ALICE}>\n\nTo: {ZOE}"

    assert message_within(OWN, sent.replace("\n", end).encode()) == kept.replace("\n", end).encode()


def test_a_domain_is_covered_in_any_spelling_but_not_its_neighbours():
    domains = Domains.of(["Müller.test"])

    assert all(map(domains.covers, ["a@MÜLLER.test.", "a@xn--mller-kva.test"]))
    others = ["a@muller.test", "a@sub.müller.test", "müller.test", '"a@müller.test"@b.test', ""]
    assert not any(map(domains.covers, others))


def test_the_limit_is_set_by_command_and_outlives_a_new_password(make_site):
    site, typed = make_site(), {"input": PASSWORD.encode()}

    site.run("web", "password", "--user", "ann", "--domain", "Example.test", **typed)
    site.run("web", "password", "--user", "ann", **typed)
    assert site.run("web", "users").stdout.split()[2:] == [b"ann", b"example.test"]
    site.run("web", "domains", "ann", "--all")
    assert site.run("web", "users").stdout.split()[2:] == [b"ann", b"all"]


def test_an_address_that_is_typed_in_does_not_open_a_logins_choices(site):
    message = samples.message(author=f"clinic@{THEIRS}.example")
    vote = Vote(Label.HAM, "zoe", "imap", VoteRank.CORRECTION, time.time())
    site.trainer.teach([(lesson_content_of(message, Verdict.SPAM), vote)])

    assert THEIRS in site.operator().get("/choices", recipient="zoe@example.test").html
    assert THEIRS not in limited_operator(site).get("/choices", recipient="zoe@example.test").html
