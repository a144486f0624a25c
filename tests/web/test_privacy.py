"""Operators see the text of mail that was not held only where the settings allow it."""

import pytest

from tests import samples
from tests.web.support import hold
from tests.web.test_pages import record

SECRET = "my diagnosis was"
LETTER = samples.message(
    f'<p>Casino bonus: {SECRET} bad</p><a href="http://a.example">b</a><p hidden>{SECRET}</p>',
    subject="",
    headers=b"Content-Type: text/html\r\n",
)
BARE = f"\r\n{SECRET} casino bonus, claim your prize\r\n".encode()


def deliver(page, message, **fate):
    id = record(page, "", message=message, **fate)
    page.operator().post(f"/history/{id}", label="spam")
    return id


@pytest.mark.parametrize("allowed", [False, True])
@pytest.mark.parametrize("message", [LETTER, BARE], ids=["no subject", "no headers"])
def test_pages_show_delivered_text_only_if_allowed(start_page, message, allowed):
    page = start_page(trained=True, web={"show_delivered_text": True} if allowed else {})
    id, operator = deliver(page, message), page.operator()

    shown, lessons = operator.get(f"/history/{id}"), operator.get("/lessons")

    assert (SECRET in shown.text) == (SECRET in lessons.html) == allowed
    assert bool(shown.select(".text")) == allowed
    assert shown.select(".clues tr")
    assert (samples.SENDER in shown.texts("pre")[0]) == (message is LETTER)


def test_the_history_shows_the_text_of_held_mail_but_not_of_rejected_mail(page):
    held = deliver(page, LETTER, id=hold(page.database, LETTER))
    rejected = deliver(page, LETTER, action="reject")
    operator = page.operator()

    assert SECRET in operator.get(f"/history/{held}").text
    assert SECRET not in operator.get(f"/history/{rejected}").text


def test_commands_show_delivered_text_only_if_allowed(make_site, tmp_path):
    site = make_site()
    (tmp_path / "letter.eml").write_bytes(LETTER)
    (tmp_path / "rows.csv").write_text("label,text\nham,a row of the operator's own\n")
    site.run("learn", "--ham", str(tmp_path / "letter.eml"))
    site.run("learn", "--csv", str(tmp_path / "rows.csv"))

    for command in (["lessons"], ["undo", "--label", "ham", "--dry-run", "--json"]):
        output = site.run(*command).stdout.decode()
        assert SECRET not in output
        assert "a row of the operator's own" in output
    site.configure(web={"show_delivered_text": True})
    assert SECRET in site.run("lessons").stdout.decode()
