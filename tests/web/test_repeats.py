"""A form that is sent twice is carried out and audited once, and gets the same answer."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from nbmilter.records import Label
from tests.web.support import ALICE
from tests.web.test_pages import record, teach
from tests.web.test_quarantine import hold_note, still_held
from tests.web.test_recipient import link_for


def test_every_form_that_is_repeated_reports_its_first_result(page_on_each_database):
    page = page_on_each_database
    ids = [hold_note(page, f"Note {number}") for number in range(4)]
    past, link = record(page), link_for(page, ALICE)
    teach(page, 1, Label.HAM, ALICE)
    operator = page.operator()

    for path, form, fields in (
        ("/quarantine", "form.flush", {"action": "spam", "id": ids[0]}),
        (f"/held/{ids[1]}", "main form", {"action": "delete"}),
        (f"{link}/{ids[2]}", "main form", {"action": "delete"}),
        (link, "td form", {"action": "release"}),
        (f"/history/{past}", "main form", {"label": "spam"}),
        ("/lessons", "td form", {}),
        ("/lessons/undo?label=ham", "main form", {}),
        ("/senders", "form.stack", {"action": "block", "sender": "pest.example"}),
        ("/senders", "td form", {}),
    ):
        shown, before = operator.get(path), len(page.audited())
        target = shown.select(form)[0].attributes["action"]
        first, second = (operator.post(target, shown.fields(form), **fields) for _ in range(2))

        assert first.texts(".notice.done") == second.texts(".notice") != [], path
        assert len([it for it in page.audited()[before:] if it[1] != "view"]) == 1, path


@pytest.mark.parametrize("shared", [False, True], ids=["one host", "two hosts"])
def test_repeats_that_overlap_wait_for_the_first(start_page, request, next_hop, shared):
    url = request.getfixturevalue("postgres").new_database() if shared else None
    page = start_page(database=url)
    hosts = [page, start_page(database=url) if shared else page] * 6
    id, link = hold_note(page, "Once"), link_for(page, ALICE)
    form = page.visitor().get(link).fields("td form")

    with ThreadPoolExecutor(len(hosts)) as threads:
        answers = threads.map(lambda it: it.visitor().post(link, form, action="release"), hosts)

    assert [it.texts(".notice") for it in answers] == [[f"Released “Once” to {ALICE}."]] * len(
        hosts
    )
    assert (len(next_hop.deliveries), page.audited()) == (1, [(ALICE, "release", id)])


def test_a_failed_release_can_be_tried_again_from_the_next_page(page, next_hop):
    hold_note(page, "Later")
    alice, link = page.visitor(), link_for(page, ALICE)
    next_hop.answers["RCPT"] = "450 4.1.1 Away"
    failed = alice.post(link, alice.get(link).fields("td form"), action="release")
    del next_hop.answers["RCPT"]

    again = alice.post(link, failed.fields("td form"), action="release")

    assert (again.texts(".notice"), still_held(page)) == ([f"Released “Later” to {ALICE}."], {})
