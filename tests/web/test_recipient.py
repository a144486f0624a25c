"""A digest's link opens one person's mail, and tells nothing of anyone else."""

import hmac
import time

import pytest

from nbmilter.quarantine.digests.links import make_token, reader_of
from nbmilter.quarantine.digests.sending import DigestRun
from nbmilter.records import VoteRank
from nbmilter.smtp.delivery import deliverer
from nbmilter.store.held import HeldStore
from nbmilter.store.ledger.queries import VoteFilter
from nbmilter.store.web.secret import replace_signing_key, signing_key
from tests import samples
from tests.web.support import ALICE, BOB, hold


def link_for(page, reader, seconds=3600):
    return f"/my/{make_token(signing_key(page.database), reader, time.time() + seconds)}"


def test_one_recipient_cannot_see_or_release_anothers_mail(page_on_each_database, next_hop):
    page = page_on_each_database
    hold(page.database, samples.message(subject="For Alice"), ["Alice+news@Example.Test"])
    bobs = hold(page.database, samples.message(subject="For Bob"), [BOB])
    alice, link = page.visitor(), link_for(page, ALICE)

    assert alice.get(link).texts(".lead a") == ["For Alice"]
    assert alice.get(link, recipient=BOB, q="for").texts(".lead a") == ["For Alice"]
    theirs, nobodys = alice.get(f"{link}/{bobs}"), alice.get(f"{link}/{'0' * 20}")
    assert (theirs.status, theirs.body) == (404, nobodys.body)
    for action in ("release", "delete"):
        assert not alice.post(link, action=action, id=bobs, to=BOB).select(".notice.done")
    assert alice.get(f"/held/{bobs}").texts("h1") == ["Log in"]

    assert HeldStore(page.database).get(bobs).recipients == [BOB]
    assert (next_hop.deliveries, page.audited()) == ([], [])


def test_a_shared_message_gives_no_sign_of_its_other_recipients(page_on_each_database, next_hop):
    page = page_on_each_database
    id = hold(page.database, samples.message(subject="İİİİ shared"), ["a@secret.example", BOB])
    bob, link = page.visitor(), link_for(page, BOB)

    assert bob.get(link, q="shared").select(".lead")
    assert not bob.get(link, q="secret").select(".lead")
    answers = [bob.get(link), bob.get(f"{link}/{id}"), bob.post(link, action="release", id=id)]

    assert not any("secret" in it.html or ALICE in it.html for it in answers)
    assert [it.recipients for it in next_hop.deliveries] == [[BOB]]
    assert HeldStore(page.database).get(id).recipients == ["a@secret.example"]
    assert page.audited() == [(BOB, "view", id), (BOB, "release", id)]


def test_an_expired_edited_or_revoked_link_is_refused(page, next_hop):
    id = hold(page.database, samples.spam(1), [ALICE, BOB])
    visitor, link = page.visitor(), link_for(page, ALICE)
    _, expiry, signature = link.split(".")
    edited = [link[:at] + chr(ord(link[at]) ^ 1) + link[at + 1 :] for at in range(4, len(link), 3)]
    edited = [it for it in edited if it[4:].replace(".", "").isalnum()]
    edited += [link[:-1], link + "0", link + "%C3%A9", link.rpartition(".")[0], "/my/x"]
    edited.append(f"{link_for(page, BOB).partition('.')[0]}.{expiry}.{signature}")
    expired = link_for(page, ALICE, -1)

    assert visitor.get(link).status == 200
    assert "has expired" in visitor.get(expired).text
    for bad in (*edited, expired):
        assert visitor.get(bad).status == visitor.get(f"{bad}/{id}").status == 403, bad
        assert visitor.post(bad, action="release", id=id).status == 403
    replace_signing_key(page.database)
    assert visitor.get(link).status == 403
    assert next_hop.deliveries == []


def test_a_scanner_that_follows_every_link_changes_nothing(page, next_hop):
    id = hold(page.database, samples.spam(1))
    scanner, link = page.visitor(), link_for(page, ALICE)

    links = [it.attributes["href"] for it in scanner.get(link).select("main a")]
    for path in (*links, f"{link}?action=release&id={id}", f"{link}/{id}?action=delete"):
        assert scanner.get(path).status == 200

    assert links
    assert HeldStore(page.database).get(id).recipients == [ALICE]
    assert (next_hop.deliveries, page.trainer.queries.votes(VoteFilter())) == ([], [])


def test_releases_past_the_daily_cap_deliver_but_do_not_teach(start_page, next_hop):
    page = start_page(ledger={"daily_lessons_per_user": 2})
    ids = [hold(page.database, samples.spam(number)) for number in range(3)]

    for id in ids:
        page.visitor().post(link_for(page, ALICE), action="release", id=id)

    assert len(next_hop.deliveries) == 3
    votes = [it.vote for it in page.trainer.queries.votes(VoteFilter())]
    cast = [(it.user, it.label, it.source, it.rank) for it in votes]
    assert cast == [(ALICE, "ham", "digest", VoteRank.CORRECTION)] * 2


def test_a_failed_release_keeps_the_mail_and_the_servers_words_to_itself(page, next_hop):
    id = hold(page.database, samples.spam(1))
    next_hop.answers["RCPT"] = "450 4.1.1 <hidden@internal.example> is away"

    answer = page.visitor().post(link_for(page, ALICE), action="release", id=id)

    assert "is still held" in answer.text
    assert "internal" not in answer.html
    assert answer.select(".lead")


@pytest.mark.parametrize("now_listed", ["", f"sales@example.test {BOB}"])
def test_an_alias_is_closed_to_old_links_as_soon_as_it_is_taken_away(page, now_listed):
    hold(page.database, samples.message(subject="For sales"), ["sales@example.test"])
    list(DigestRun(page.settings, page.database, time.time()).send(deliverer(page.settings)))
    alice, link = page.visitor(), link_for(page, ALICE)
    assert alice.get(link).texts(".lead a") == ["For sales"]

    page.settings.digest.mailboxes_file.write_text(f"{ALICE}\n{now_listed}")

    assert "Nothing is held for you" in alice.get(link).text


def test_mail_for_an_alias_is_shown_before_any_digest_has_listed_it(page):
    hold(page.database, samples.message(subject="For sales"), ["sales@example.test"])

    assert page.visitor().get(link_for(page, ALICE)).texts(".lead a") == ["For sales"]


def test_a_link_of_the_first_release_still_opens():
    key, claim = bytes(range(32)), "YWxpY2VAZXhhbXBsZS50ZXN0.4102444800"
    token = f"{claim}.{hmac.new(key, f'link:{claim}'.encode(), 'sha256').hexdigest()[:32]}"

    assert reader_of(key, token) == ALICE
    assert make_token(key, ALICE, 4102444800.5) == token
