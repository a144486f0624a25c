"""Held mail is listed and shown as it was sent."""

from nbmilter.mail.extract import CUT_NOTICE
from tests.samples import gtube

SUBJECT = "[Bulk order] Invoice"


def test_the_subject_and_the_layout_survive(start_proxy):
    site = start_proxy(policy={"quarantine_at": 5})
    letter = "\r\n\r\nDear Ann,\r\n\r\nthe Rech\u00adnung\u200e\r\n" + "word word\r\n" * 20_000
    site.send(gtube(letter.encode(), subject=SUBJECT))

    (held,) = site.held()
    shown = site.run("quarantine", "show", held["id"]).stdout.decode()
    site.run("quarantine", "delete", "--spam", held["id"])

    assert "Dear Ann,\n\nthe Rechnung\nword" in shown
    assert shown.endswith(f"[{CUT_NOTICE}]\n")
    assert held["subject"] == SUBJECT
    assert [it["subject"] for it in site.json("lessons")] == [SUBJECT]
    assert [it["subject"] for it in site.json("history", "bulk")] == [SUBJECT]
