"""The form on the Senders page reads entries as the command does."""

from nbmilter.records import SenderRule
from nbmilter.store.sender_rules import SenderRuleStore


def test_the_form_reads_a_pasted_sender_and_says_what_overrules_it(start_page):
    operator = start_page(policy={"allow": ["a@pest.example"]}).operator()

    refused = operator.post("/senders", action="block", sender="pest.example", recipient="alice")
    added = operator.post("/senders", action="block", sender="Pest <A@pest.example>")

    assert refused.status == 400 and "alice@example.org" in refused.texts(".notice")[0]
    assert added.texts(".notice") == [
        "Added: block a@pest.example for everyone.",
        "Where both match, it is overruled by: allow a@pest.example for everyone.",
    ]


def test_a_stored_entry_that_is_now_refused_is_marked_and_can_be_removed(page):
    store, operator = SenderRuleStore(page.database), page.operator()
    store.put(SenderRule("http://junk.test/", "", allow=False))

    listed = operator.get("/senders")
    operator.post("/senders/remove", listed.fields("td form"))

    assert "is a link" in listed.texts(".lead")[0]
    assert store.all() == []
