"""A recipient whose link has ended gets another, and nobody else does."""

from urllib.parse import urlsplit

from nbmilter.operations import links
from nbmilter.store.web.secret import replace_signing_key
from tests import samples
from tests.servers.ports import wait_for
from tests.web.support import ALICE, BOB, PASSWORD, bodies_of, link_in
from tests.web.test_quarantine import hold_note
from tests.web.test_recipient import link_for


def sent_before_bobs(page, next_hop):
    """Requests are answered in order, so when Bob has his link the earlier ones are done."""
    page.visitor(**{"X-Forwarded-For": "192.0.2.99"}).post("/my/", address=BOB)
    wait_for(lambda: any(it.recipients == [BOB] for it in next_hop.deliveries), "Bob's link")
    return next_hop.deliveries[:-1]


def test_an_ended_link_offers_a_new_one_by_mail(page_on_each_database, next_hop):
    page = page_on_each_database
    hold_note(page, "Still here")
    alice, revoked = page.visitor(), link_for(page, ALICE)
    replace_signing_key(page.database)

    for ended in (revoked, f"{link_for(page, ALICE, -1)}/{'0' * 20}"):
        shown = alice.get(ended)
        assert (shown.status, shown.select("#address")[0].attributes["value"]) == (403, ALICE)
        assert "/my/Y" not in alice.submit(shown, address=ALICE).html

    [letter] = sent_before_bobs(page, next_hop)
    assert letter.recipients == [ALICE]
    assert link_in(letter.data) in bodies_of(letter.data)[0]
    assert alice.get(urlsplit(link_in(letter.data)).path).texts(".lead a") == ["Still here"]


def test_links_go_to_mailboxes_only_and_three_a_day(page, next_hop, monkeypatch):
    monkeypatch.setattr(links, "_IN_A_ROW", links._IN_A_ROW._replace(seconds=-1))
    visitor = page.visitor()
    asked = [
        "nobody@example.test",
        "sales@example.test",
        *(f"Alice+{it}@example.test" for it in range(18)),
    ]

    answers = {visitor.post("/my/", address=it).text.replace(it, "") for it in asked}

    assert len(answers) == 1
    assert visitor.post("/my/", address=ALICE).status == 429
    assert visitor.post("/my/", address=f"{ALICE}\r\nBcc: x@example.net").status == 400
    assert [it.recipients for it in sent_before_bobs(page, next_hop)] == [[ALICE]] * 3


def test_a_closed_link_and_a_page_past_the_end_do_not_say_that_nothing_is_held(page):
    hold_note(page, "Still here")
    alice, link = page.visitor(), link_for(page, ALICE)
    assert alice.get(link, page=9).texts(".lead a") == ["Still here"]

    page.settings.digest.mailboxes_file.write_text(BOB)

    for answer in (alice.get(link), alice.get(f"{link}/choices"), alice.post(f"{link}/undo")):
        assert (answer.status, answer.texts("h1")) == (403, ["This link is closed"])


def test_the_operator_sends_or_prints_a_link(make_site, next_hop, tmp_path):
    (tmp_path / "mailboxes").write_text(f"{ALICE}\nsales@example.test {ALICE}\n")
    site = make_site(
        smtp={"next_hop": next_hop.address},
        web={"url": "https://mail.example.org/"},
        digest={"mailboxes_file": str(tmp_path / "mailboxes"), "language": "de"},
    )
    assert b"locked" in site.run("link", ALICE, check=False).stderr
    site.run("web", "password", input=PASSWORD.encode())

    assert site.run("link", ALICE, "--print").stdout.startswith(b"https://mail.example.org/my/")
    site.run("link", "sales@example.test")

    [letter] = next_hop.deliveries
    assert (letter.recipients, samples.header(letter.data, "Content-Language")) == ([ALICE], "de")
