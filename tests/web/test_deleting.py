"""Clearing a list, and taking a delete back."""

import time

import pytest

from nbmilter.operations import deletions
from nbmilter.operations.actor import Actor
from nbmilter.operations.erasure import erase
from nbmilter.quarantine.digests.sending import DigestRun
from nbmilter.store.audit import AuditLog
from nbmilter.store.held import HeldStore
from tests.servers.ports import wait_for
from tests.web.support import ALICE, BOB
from tests.web.test_quarantine import hold_note, still_held, votes
from tests.web.test_recipient import link_for


def stored(page):
    tables = ("held", "held_messages", "held_copies")
    return [page.database.rows(f"SELECT * FROM {table} ORDER BY 1, 2") for table in tables]


def test_all_that_match_is_what_was_shown_and_only_ones_own(page_on_each_database):
    page = page_on_each_database
    with page.database.transaction():
        for number in range(60):
            hold_note(page, f"Offer {number}", [ALICE, BOB] if number == 7 else [ALICE])
        hold_note(page, "Kept")
    alice, link = page.visitor(), link_for(page, ALICE)
    shown = alice.get(link, q="offer", page=2)
    hold_note(page, "Offer that came later", age=0)

    question = alice.submit(shown, "form.total", action="delete")
    answer = alice.submit(question, action="delete")

    assert shown.texts(".total") == ["60 messages found Delete all 60 that match"]
    assert question.texts("h1") == ["Delete 60 messages?"]
    assert answer.texts(".notice")[0].startswith("Deleted 60 messages (“Offer ")
    assert answer.texts(".lead a") == ["Offer that came later"]
    assert still_held(page) == {"Offer 7": [BOB], "Kept": [ALICE], "Offer that came later": [ALICE]}
    assert HeldStore(page.database).totals()[0] == 3


@pytest.mark.parametrize("who", ["recipient", "operator"])
def test_an_undone_delete_restores_every_row_and_teaches_nothing(page_on_each_database, who):
    page = page_on_each_database
    id = hold_note(page, "Wanted", [ALICE, "Alice+x@example.test"])
    before = stored(page)
    visitor = page.operator() if who == "operator" else page.visitor()
    home = "/quarantine" if who == "operator" else link_for(page, ALICE)

    visitor.post(home, action="spam", id=id, confirmed="yes")
    reloaded = visitor.get(home)
    assert still_held(page) == {}
    assert DigestRun(page.settings, page.database, time.time()).preview() == []
    assert "no longer held" in visitor.post(home, action="release", id=id).text
    theft = page.visitor().post(f"{link_for(page, BOB)}/undo", reloaded.fields(".undoable form"))
    answer = visitor.submit(reloaded, ".undoable form")
    page.end_undo()

    assert "Nothing was restored" in theft.text
    assert answer.texts(".notice") == [f"Restored “Wanted” for Alice+x@example.test, {ALICE}."]
    assert (stored(page), votes(page)) == (before, [])
    assert [action for _, action, _ in page.audited()] == ["confirm-spam", "undo-delete"]


def test_a_delete_that_stands_is_taught_and_gone_for_good(page_on_each_database, monkeypatch):
    page = page_on_each_database
    monkeypatch.setattr(deletions, "UNDO_SECONDS", 0)
    id, alice = hold_note(page, "Unwanted"), page.visitor()

    answer = alice.post(link_for(page, ALICE), action="spam", id=id)
    wait_for(lambda: stored(page) == [[], [], []], "the page's process to remove it")

    assert votes(page) == [(ALICE, "spam", "Unwanted")]
    assert "It is too late" in alice.submit(answer, ".undoable form").text


def test_one_persons_release_leaves_anothers_undo_possible(page):
    id, alice = hold_note(page, "Shared", [ALICE, BOB]), page.visitor()
    answer = alice.post(link_for(page, ALICE), action="delete", id=id)

    page.visitor().post(link_for(page, BOB), action="release", id=id)

    assert alice.submit(answer, ".undoable form").texts(".lead a") == ["Shared"]


def test_erase_does_not_wait_for_the_undo_to_end(page_on_each_database):
    page = page_on_each_database
    hers = [hold_note(page, "To her"), hold_note(page, "To her alias", ["sales@example.test"])]
    his = [hold_note(page, "From her", [BOB], sender=ALICE), hold_note(page, "His own", [BOB])]
    page.visitor().post(link_for(page, ALICE), action="spam", id=hers, confirmed="yes")
    page.visitor().post(link_for(page, BOB), action="delete", id=his, confirmed="yes")

    root = Actor(AuditLog(page.database), "root", "cli")
    erase(root, page.settings, page.database, page.trainer, ALICE, by_address=True)

    assert page.database.column("SELECT subject FROM held") == ["His own"]
    page.end_undo()
    assert votes(page) == []
