import time

from nbmilter.mail.addresses import envelope_path
from nbmilter.store.outbox import CopyState, CopyStatus, OutboxEntry, OutboxStore, StampedCopy
from tests.samples import SENDER, message
from tests.web.support import BOB


def test_a_refused_copy_is_shown_as_text_and_can_be_retried_or_deleted(start_page):
    page = start_page()
    store, operator = OutboxStore(page.database), page.operator()
    entry = OutboxEntry("1a", time.time(), SENDER, "<u>Pat</u>", "<u>News</u>")
    copy = StampedCopy([], [envelope_path(f"<{BOB}>".encode())])
    store.add(entry, envelope_path(b"<>"), [copy], message())
    store.note_failures("1a", [CopyStatus(BOB, CopyState.REFUSED, "550 <u>No</u>")])

    shown = operator.get("/outbox")
    assert shown.texts("main .badge") == ["refused"]
    assert "550 <u>No</u>" in shown.text and not shown.select("main u")
    assert BOB not in page.visitor().get("/outbox").text

    shown = operator.post("/outbox", shown.fields(), action="retry")
    assert shown.texts("main .badge") == ["waiting"]
    question = operator.post("/outbox", shown.fields(), action="delete")
    assert store.get("1a")
    operator.post("/outbox", question.fields(), action="delete")
    assert store.get("1a") is None
    assert [action for _, action, _ in page.audited()] == ["retry-copy", "delete-copy"]
