"""Finding mail, reading its reasons and keeping to a domain, in real Chromium."""

import pytest
from playwright.sync_api import expect

from nbmilter.filtering.filter import Filter
from nbmilter.store.domains import Domains
from tests import samples
from tests.web.support import ALICE, BOB
from tests.web.test_browser import browser, on_each_screen, open_tab  # noqa: F401
from tests.web.test_reasons import BLOCKED, SPAM
from tests.web.traffic import arrive


@pytest.fixture
def page(start_page):
    return start_page(trained=True, policy=BLOCKED)


def fits_the_screen(tab):
    return tab.evaluate("document.documentElement.scrollWidth") <= tab.viewport_size["width"]


@on_each_screen
def test_pasted_words_lead_to_each_recipients_fate_and_reasons(page, open_tab, phone):  # noqa: F811
    arrive(page, samples.ham(samples.UNSEEN), ALICE)
    id = arrive(page, samples.message(subject="Café menu", author="a@pest.example"), ALICE, BOB)
    tab = open_tab("/history", phone)

    tab.get_by_role("searchbox").fill('"cafe menu"')
    tab.get_by_role("button", name="Search").click()
    expect(tab.locator("tbody tr")).to_have_count(1)
    tab.get_by_role("link", name="Café menu").click()
    tab.locator(".fates").get_by_role("link", name=BOB).click()
    expect(tab.locator(".summary")).to_contain_text("pest.example is blocked")
    expect(tab.locator(".clues").first).to_be_hidden()
    tab.get_by_text("The strongest clues").click()
    expect(tab.locator(".clues").first).to_be_visible()
    assert fits_the_screen(tab)

    tab.get_by_role("button", name="Teach as spam").dblclick()
    expect(tab.get_by_role("status")).to_have_text("Taught as spam.")
    tab.reload()
    expect(tab.locator(".fates [aria-current]")).to_have_text(BOB)
    tab.get_by_role("link", name="Back to the list").click()
    expect(tab.get_by_role("searchbox")).to_have_value('"cafe menu"')
    tab.go_back()
    expect(tab.locator(".fates li").last).to_contain_text("Held")
    assert page.audited().count(("admin", "teach", id)) == 1


@on_each_screen
def test_explain_reads_saved_files_as_check_does(page, open_tab, phone):  # noqa: F811
    tab, score = open_tab("/explain", phone), Filter(page.settings).judge(SPAM).score

    for saved in (b"%d\n%b<plist/>" % (len(SPAM), SPAM), b"\xef\xbb\xbf" + SPAM, b"\r\n" + SPAM):
        file = {"name": "saved.emlx", "mimeType": "text/plain", "buffer": saved}
        tab.get_by_label("Or a saved file").set_input_files(file)
        with tab.expect_navigation():
            tab.get_by_role("button", name="Explain").click()
        expect(tab.locator(".parts tfoot td")).to_have_text(f"{score:.1f}")
    assert fits_the_screen(tab)


@on_each_screen
def test_a_domains_operator_releases_only_their_own_copy(page, open_tab, next_hop, phone):  # noqa: F811
    id = arrive(page, samples.gtube(), ALICE, "zoe@other.test")
    tab = open_tab(f"/held/{id}", phone)
    page.accounts.store.set_domains("admin", Domains.of(["example.test"]))

    # The form still has the other recipient ticked, from before the limit.
    tab.get_by_role("button", name="Release").dblclick()
    expect(tab.get_by_role("status")).to_contain_text(ALICE)
    tab.go_back()
    tab.reload()

    expect(tab.get_by_role("heading", name="Not here")).to_be_visible()
    (delivery,) = next_hop.deliveries
    assert "zoe" not in str(delivery.recipients)
    tab.goto("/")
    expect(tab.get_by_text("Mail for example.test")).to_be_visible()
    assert fits_the_screen(tab)
