"""Both pages say what really happened, to which message and for whom."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from nbmilter.errors import InputError
from nbmilter.operations import held_mail
from nbmilter.operations.actor import Actor
from nbmilter.quarantine.release import Quarantine
from nbmilter.records import Label
from nbmilter.store.audit import AuditLog
from nbmilter.store.held import HeldStore
from tests.servers.next_hop import HANG_UP
from tests.web.support import ALICE, BOB, PASSWORD
from tests.web.test_pages import teach
from tests.web.test_quarantine import hold_note, still_held, votes
from tests.web.test_recipient import link_for

CAROL = "carol@example.test"


def test_a_release_that_reaches_two_of_three_says_so(page, next_hop):
    id = hold_note(page, "Plans", [ALICE, BOB, CAROL])
    next_hop.answers[f"RCPT TO:<{BOB}>"] = "452 4.2.2 Mailbox full"

    answer = page.operator().post(f"/held/{id}", action="release", everyone="yes")

    assert answer.texts(".notice") == [
        f"Released “Plans” to 2 of 3 recipients: {ALICE}, {CAROL}. "
        f"It is still held for {BOB}. The cause: 452 4.2.2 Mailbox full"
    ]


def test_a_release_without_an_answer_is_not_repeated_unasked(page_on_each_database, next_hop):
    page = page_on_each_database
    id, alice, link = hold_note(page, "Ticket"), page.visitor(), link_for(page, ALICE)
    next_hop.answers["."] = HANG_UP
    lost = alice.post(link, action="release", id=id)
    del next_hop.answers["."]

    question = alice.submit(lost, "td form", action="release")
    operators = page.operator().post(f"/held/{id}", action="release", everyone="yes")
    alice.post(f"{link}/sender", wish="allow", id=id)

    assert f"Sent “Ticket” to {ALICE}" in lost.text
    assert "it may have arrived" in lost.text
    assert lost.texts(".lead .badge") == ["May have arrived"]
    assert "deliver it twice" in question.text
    assert "deliver it twice" in operators.text
    assert (next_hop.deliveries, page.audited()[0]) == ([], (ALICE, "release-unconfirmed", id))
    assert alice.submit(question, action="release").select(".notice.done")
    assert len(next_hop.deliveries) == 1


def test_a_release_that_a_crash_cut_short_may_have_arrived_too(page):
    id = hold_note(page, "Ticket")
    HeldStore(page.database).claim(id, [ALICE], seconds=-1)

    answer = page.operator().post("/quarantine", action="delete", id=id)

    assert answer.texts(".notice.warning") == [
        f"An earlier release of “Ticket” may have reached {ALICE}."
    ]


def test_mail_that_is_being_released_is_not_reported_deleted(page_on_each_database):
    page, delivering, may_finish = page_on_each_database, threading.Event(), threading.Event()

    def deliver(envelope, pieces):
        delivering.set()
        assert may_finish.wait(60)
        return {}

    id = hold_note(page, "Racing", [ALICE, BOB])
    quarantine = Quarantine(page.settings, HeldStore(page.database), page.trainer, deliver)
    root = Actor(AuditLog(page.database), "root", "cli")
    with ThreadPoolExecutor() as threads:
        threads.submit(quarantine.release, quarantine.get(id, [ALICE]), None)
        assert delivering.wait(60)
        try:
            with pytest.raises(InputError, match="not deleted"):
                held_mail.delete(root, quarantine, quarantine.get(id), as_spam=True)
            hers = page.visitor().post(link_for(page, ALICE), action="spam", id=id)
            both = page.operator().post(f"/held/{id}", action="delete", everyone="yes")
        finally:
            may_finish.set()
    page.end_undo()

    refusal = f"Did not delete “Racing” for {ALICE}: a release or another delete came first."
    assert hers.texts(".notice") == [refusal]
    assert both.texts(".notice") == [f"Deleted “Racing” for {BOB}.", refusal]
    assert (still_held(page), votes(page)) == ({}, [])


def test_releasing_all_pages_of_a_search_asks_first(page, next_hop):
    with page.database.transaction():
        for number in range(51):
            hold_note(page, f"Note {number}", [ALICE, BOB])
        hold_note(page, "Other")
    operator = page.operator()
    shown = operator.get("/quarantine", q="note", recipient=ALICE)

    question = operator.submit(shown, "form.flush", action="release", everything="yes")
    assert (question.texts("h1"), next_hop.deliveries) == (["Release 51 messages?"], [])
    answer = operator.submit(question, action="release")

    assert shown.texts(".toolbar label") == [
        "Select all 50 on this page",
        "Select all 51 on all pages",
    ]
    assert [it.recipients for it in next_hop.deliveries] == [[ALICE]] * 51
    assert "No held mail matches" in answer.text


def test_every_list_is_returned_to_as_it_was_also_through_a_login(page):
    id = hold_note(page, "Note")
    teach(page, 1, Label.HAM, ALICE)
    operator = page.operator()
    operator.post("/senders", action="block", sender="pest.example")

    for path, form, fields in (
        ("/quarantine?q=note&order=lowest", "form.flush", {"action": "delete", "id": id}),
        ("/senders?q=pest", "td form", {}),
        ("/lessons?label=ham", "td form", {}),
    ):
        shown, before = operator.get(path), page.audited()
        operator.cookies.clear()
        login = operator.submit(shown, form, **fields)
        assert "nothing was changed" in login.text
        assert (dict(login.fields())["next"], page.audited()) == (path, before)
        again = operator.log_in(PASSWORD, next=path)

        assert operator.submit(again, form, follow=False, **fields).headers["Location"] == path
