"""Back, double clicks and double taps in real Chromium act on what was chosen, and only once."""

import time
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from nbmilter.records import Label
from nbmilter.store.sender_rules import SenderRuleStore
from tests.web.browser import DESKTOP, PHONE, chromium
from tests.web.support import ALICE, BOB, PASSWORD, link_in
from tests.web.test_new_link import sent_before_bobs
from tests.web.test_pages import teach, voters
from tests.web.test_quarantine import hold_note, still_held, votes
from tests.web.test_recipient import link_for

expect.set_options(timeout=30_000)
on_each_screen = pytest.mark.parametrize("phone", [False, True], ids=["desktop", "phone"])


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def open_tab(browser, page):
    """Opens a path as a logged-in operator. A phone has a touch screen."""
    base = f"http://127.0.0.1:{page.server.port}"

    def open_tab(path, phone=False, script=True):
        screen = {"viewport": PHONE if phone else DESKTOP, "has_touch": phone, "is_mobile": phone}
        context = browser.new_context(base_url=base, java_script_enabled=script, **screen)
        session = page.operator().cookies["nbmilter_session"]
        context.add_cookies([{"name": session.key, "value": session.value, "url": base}])
        tab = context.new_page()
        tab.goto(path)
        return tab

    yield open_tab
    for context in browser.contexts:
        context.close()


def centre_of(target):
    target.click(trial=True)
    box = target.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def double_tap(tab, target, phone):
    """The second tap lands on the same spot of the next page, 200 ms after that page appears."""
    tap, spot = tab.touchscreen.tap if phone else tab.mouse.click, centre_of(target)
    # The page's clock is stopped, so that a slow machine makes no difference.
    devtools = tab.context.new_cdp_session(tab)
    devtools.send("Animation.enable")
    devtools.send("Animation.setPlaybackRate", {"playbackRate": 0})
    with tab.expect_navigation():
        tap(*spot)
    tab.evaluate("document.getAnimations().forEach(it => { it.pause(); it.currentTime = 200 })")
    requests = []
    tab.on("request", lambda it: it.is_navigation_request() and requests.append(it.url))
    under = tab.evaluate(
        "([x, y]) => document.elementsFromPoint(x, y).some(it => it.matches('button'))", spot
    )
    tap(*spot)
    tab.wait_for_timeout(300)
    assert under, "the test needs another button to have slid under the finger"
    assert requests == []
    tab.evaluate("document.getAnimations().forEach(it => it.finish())")
    devtools.send("Animation.setPlaybackRate", {"playbackRate": 1})


@pytest.mark.parametrize(("phone", "script"), [(False, True), (True, True), (False, False)])
def test_a_tick_never_moves_to_another_message_after_back(page, open_tab, phone, script):
    hold_note(page, "Older", age=30)
    hold_note(page, "Chosen", age=20)
    tab = open_tab("/quarantine", phone, script)
    tab.get_by_label("Select: Chosen").check()
    tab.get_by_role("link", name="Chosen").click()
    expect(tab.get_by_role("heading", name="Chosen")).to_be_visible()
    hold_note(page, "Newcomer")

    tab.go_back()
    tab.get_by_role("button", name="Confirm as spam").click()

    expect(tab.locator(".notice")).to_be_visible()
    page.end_undo()
    gone = ["Chosen"] if script else []
    assert set(still_held(page)) == {"Older", "Chosen", "Newcomer"} - set(gone)
    assert [subject for *_, subject in votes(page)] == gone


def test_an_unticked_recipient_stays_unticked_after_back(page, open_tab):
    id = hold_note(page, "Shared", [ALICE, BOB, "carol@example.test"])
    tab = open_tab(f"/held/{id}")
    tab.get_by_label(BOB).uncheck()
    tab.get_by_role("link", name="Allow or block").click()
    tab.wait_for_url("**/senders*")
    page.operator().post(f"/held/{id}", action="delete", to=ALICE)

    tab.go_back()
    tab.get_by_role("button", name="Delete").click()

    expect(tab.get_by_role("status")).to_be_visible()
    assert still_held(page) == {"Shared": [BOB]}


@on_each_screen
def test_a_double_tap_releases_one_message(page, open_tab, next_hop, phone):
    for number in range(5):
        hold_note(page, f"Note {number}", score=10 + number)
    tab = open_tab(link_for(page, ALICE), phone)
    tab.get_by_label("Release: Note 0").click()  # From now on, a notice is above the list.
    expect(tab.get_by_role("status")).to_be_visible()

    double_tap(tab, tab.get_by_label("Release: Note 1"), phone)

    assert (len(next_hop.deliveries), len(still_held(page))) == (2, 3)


def test_a_double_tap_undoes_one_vote_and_removes_one_sender(page, open_tab):
    for number in range(4):
        teach(page, number, Label.HAM, ALICE)
        page.operator().post("/senders", action="block", sender=f"{number}.example")

    for path, phone in (("/lessons", True), ("/senders", False)):
        tab = open_tab(path, phone)
        tab.locator("td button").first.click()
        expect(tab.get_by_role("status")).to_be_visible()
        double_tap(tab, tab.locator("td button").first, phone)

    assert len(voters(page)) == len(SenderRuleStore(page.database).all()) == 2


def test_a_double_click_on_a_slow_release_reports_success_once(page, open_tab, next_hop):
    id = hold_note(page, "Slow")
    tab = open_tab("/quarantine", script=False)
    tab.get_by_label("Select: Slow").check()
    spot, posts = centre_of(tab.get_by_role("button", name="Release")), []
    tab.on("request", lambda it: it.method == "POST" and posts.append(it))
    devtools = tab.context.new_cdp_session(tab)
    # Answers are slowed, so that the second click still finds the first page.
    speeds = {"offline": False, "downloadThroughput": -1, "uploadThroughput": -1}
    devtools.send("Network.enable")
    devtools.send("Network.emulateNetworkConditions", {"latency": 800, **speeds})

    tab.mouse.click(*spot)
    time.sleep(0.25)
    tab.mouse.click(*spot)

    expect(tab.locator(".notice")).to_have_text([f"Released “Slow” to {ALICE}."])
    assert (len(posts), len(next_hop.deliveries)) == (2, 1)
    assert page.audited() == [("admin", "release", id)]


@pytest.mark.parametrize(("phone", "query"), [(False, f"recipient={BOB}"), (True, "q=bob")])
def test_a_message_found_by_recipient_is_deleted_for_them_alone(page, open_tab, phone, query):
    hold_note(page, "Shared", [ALICE, BOB])
    tab = open_tab(f"/quarantine?{query}", phone)

    tab.get_by_role("link", name="Shared").click()
    tab.get_by_role("button", name="Delete").click()

    expect(tab.get_by_role("status")).to_be_visible()
    assert still_held(page) == {"Shared": [ALICE]}


def press(tab, name):
    with tab.expect_navigation():
        tab.get_by_role("button", name=name, exact=True).first.click()
    assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")


@on_each_screen
def test_a_recipient_clears_250_messages_and_takes_that_back(page, open_tab, phone):
    with page.database.transaction():
        for number in range(250):
            hold_note(page, f"Note {number}")
    tab = open_tab(link_for(page, ALICE), phone)
    tab.get_by_label("Select all 250 on all pages").check()
    tab.get_by_role("checkbox", name="Select: Note").first.uncheck()
    expect(tab.get_by_label("on all pages")).not_to_be_checked()
    press(tab, "Release")
    expect(tab.get_by_role("heading")).to_have_text("Release 49 messages?")
    tab.go_back()
    expect(tab.locator("td :checked")).to_have_count(49)

    press(tab, "Delete all 250")
    with tab.expect_navigation():
        tab.get_by_role("button", name="Delete").dblclick()
    expect(tab.get_by_role("status")).to_contain_text("Deleted 250 messages")
    tab.reload()
    expect(tab.get_by_text("Nothing is held for you.")).to_be_visible()
    press(tab, "Undo")

    assert (len(still_held(page)), len(page.audited())) == (250, 500)


def test_a_recipient_blocks_a_sender_in_german_and_takes_that_back(page, open_tab):
    page.settings.digest.languages["example.test"] = "de"
    hold_note(page, "Angebot")
    tab = open_tab(link_for(page, ALICE), phone=True)
    tab.get_by_role("link", name="Angebot").click()
    press(tab, "Nie mehr anzeigen")
    expect(tab.get_by_role("link", name="Angebot")).to_have_count(0)
    tab.go_back()
    press(tab, "Nie mehr anzeigen")

    tab.get_by_role("link", name="Ihre Entscheidungen").first.click()
    tab.get_by_label("Auswählen: sender@example.net").check()
    press(tab, "Entfernen")
    tab.reload()
    tab.get_by_role("link", name="Quarantäne").click()

    expect(tab.get_by_role("link", name="Angebot")).to_be_visible()
    assert [action for _, action, _ in page.audited() if action != "view"] == ["block", "unlist"]


def test_an_expired_link_leads_to_a_new_one_however_often_it_is_tapped(page, open_tab, next_hop):
    hold_note(page, "Waiting")
    tab = open_tab(link_for(page, ALICE, -1), phone=True)
    press(tab, "Send me a new link")
    tab.reload()
    press(tab, "Send me a new link")

    [letter] = sent_before_bobs(page, next_hop)
    tab.goto(urlsplit(link_in(letter.data)).path)
    expect(tab.get_by_role("link", name="Waiting")).to_be_visible()


def test_an_action_after_the_session_has_ended_returns_to_the_search(page, open_tab):
    hold_note(page, "Note")
    tab = open_tab("/quarantine?q=note&order=lowest", phone=True)
    tab.get_by_label("Select all 1").check()
    tab.context.clear_cookies()
    press(tab, "Delete")

    tab.get_by_label("Password").fill(PASSWORD)
    press(tab, "Log in")

    assert tab.url.endswith("/quarantine?q=note&order=lowest")
    assert list(still_held(page)) == ["Note"]
