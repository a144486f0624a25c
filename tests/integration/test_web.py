"""Real Chromium on the real daemon's page, with real Postfix on both sides."""

import pytest
from playwright.sync_api import expect

from nbmilter.config.values import DAY
from nbmilter.store.sql.opening import open_database
from tests import samples
from tests.servers.ports import free_port, wait_for
from tests.servers.postfix import BEFORE_QUEUE, MILTER
from tests.web.browser import DESKTOP, PHONE, chromium
from tests.web.support import (
    ALICE,
    BOB,
    MARKUP,
    PASSWORD,
    Visitor,
    hold,
    link_in,
    message_full_of_markup,
)

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def open_tab(browser):
    """Fails the test if a page opens a dialog, breaks its policy or asks another host."""
    tabs, incidents = [], []

    def open_tab(base, viewport):
        tab = browser.new_page(viewport=viewport, base_url=base)
        tabs.append(tab)
        tab.on("dialog", lambda dialog: (incidents.append(dialog.message), dialog.dismiss()))
        tab.on("console", lambda line: line.type == "error" and incidents.append(line.text))
        tab.on("pageerror", incidents.append)
        tab.route(
            lambda url: not url.startswith(base), lambda it: (incidents.append(it), it.abort())
        )
        return tab

    yield open_tab
    for tab in tabs:
        tab.close()
    assert incidents == []


@pytest.fixture
def start(start_with_postfix, tmp_path):
    def start(placement):
        (tmp_path / "mailboxes").write_text(f"{ALICE}\n{BOB}\n")
        postfix, site = start_with_postfix(
            placement,
            trained=True,
            policy={"quarantine_at": 5, "reject_at": None},
            web={"listen": f"127.0.0.1:{free_port()}"},
            digest={"mailboxes_file": str(tmp_path / "mailboxes"), "sender": "filter@example.test"},
        )
        site.run("web", "password", input=f"{PASSWORD}\n".encode())
        return postfix, site, f"http://127.0.0.1:{site.port('web')}"

    return start


def press(tab, target, key="Enter"):
    """Reach `target` with the Tab key alone."""
    expect(target).to_be_visible()
    for _ in range(60):
        if target.evaluate("it => it === document.activeElement"):
            return tab.keyboard.press(key)
        tab.keyboard.press("Tab")
    pytest.fail(f"the keyboard cannot reach {target}")


def fits(tab):
    return tab.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_the_operator_logs_in_searches_reads_and_releases_by_keyboard(start, open_tab):
    postfix, site, base = start(BEFORE_QUEUE)
    invoice = samples.gtube(b"Your invoice is attached.\r\n", subject="Invoice 42")
    for message in (invoice, samples.spam(samples.UNSEEN), samples.spam(samples.UNSEEN + 1)):
        assert postfix.send(message).code == 250
    assert postfix.take_mail() == []
    tab = open_tab(base, DESKTOP)

    tab.goto("/")
    expect(tab.get_by_label("Password")).to_be_focused()
    tab.keyboard.type(f"{PASSWORD}\n")
    press(tab, tab.get_by_role("link", name="Quarantine"))
    press(tab, tab.get_by_label("Search", exact=True), "I")
    tab.keyboard.type("nvoice\n")
    expect(tab.locator("tbody tr")).to_have_count(1)
    press(tab, tab.get_by_role("link", name="Invoice 42"))
    expect(tab.locator(".text")).to_contain_text("Your invoice is attached.")
    press(tab, tab.get_by_role("button", name="Release"))
    expect(tab.get_by_role("status")).to_have_text(f"Released “Invoice 42” to {ALICE}.")
    tab.reload()

    [arrived] = postfix.take_mail()
    assert arrived.endswith(b"Your invoice is attached.\r\n")
    assert samples.header(arrived, "X-Spam-Flag") is None

    press(tab, tab.get_by_role("link", name="show all"))
    press(tab, tab.get_by_label("Select all"), "Space")
    tab.keyboard.press("Enter")  # In a tick box, this must not release the selection.
    press(tab, tab.get_by_role("button", name="Confirm as spam"))
    expect(tab.get_by_role("heading")).to_have_text("Delete 2 messages?")
    press(tab, tab.get_by_role("button", name="Confirm as spam"))
    expect(tab.get_by_text("Nothing is held.")).to_be_visible()

    assert postfix.take_mail() == []
    actions = [it["action"] for it in reversed(site.json("web", "audit"))]
    assert actions == ["set-password", "login", "view", "release", "confirm-spam", "confirm-spam"]


def test_a_recipient_releases_from_a_digest_on_a_phone(start, open_tab):
    postfix, site, base = start(MILTER)
    postfix.send(samples.gtube(b"Doors open at eight.\r\n", subject="Tickets"), [ALICE, BOB])
    postfix.send(samples.gtube(subject="Only for Bob"), [BOB])

    sent = site.json("digest")

    assert sorted((it["to"], it["messages"]) for it in sent) == [(ALICE, 1), (BOB, 2)]
    [digest], [_] = postfix.take_mail("alice"), postfix.take_mail("bob")
    tab = open_tab(base, PHONE)
    tab.goto(link_in(digest))
    expect(tab.locator("tbody tr")).to_have_count(1)
    assert fits(tab)
    press(tab, tab.get_by_role("link", name="Tickets"))
    expect(tab.locator(".text")).to_contain_text("Doors open at eight.")
    assert fits(tab)
    press(tab, tab.get_by_role("button", name="Release"))
    expect(tab.get_by_role("status")).to_have_text(f"Released “Tickets” to {ALICE}.")

    [arrived] = postfix.take_mail("alice")
    assert samples.header(arrived, "Subject") == "Tickets"
    assert postfix.take_mail("bob") == []
    assert [it["recipients"] for it in site.held()] == [[BOB], [BOB]]


def test_every_page_fits_a_phone_and_runs_nothing_from_mail(start_proxy, open_tab, tmp_path):
    web = {"listen": f"127.0.0.1:{free_port()}"}
    site = start_proxy(trained=True, web=web, policy={"block": ["example.net"], "quarantine_at": 9})
    site.run("web", "password", input=PASSWORD.encode())
    long = "W" * 190
    site.send(message_full_of_markup())
    site.send(samples.message(f"{long}\r\n", subject=long), [f"{long[:64]}@example.test", ALICE])
    ids = [it["id"] for it in site.held()]
    tab = open_tab(f"http://{web['listen']}", PHONE)
    tab.goto("/")
    tab.get_by_label("Password").fill(PASSWORD)
    tab.get_by_role("button", name="Log in").click()
    wait_for(lambda: tab.request.get(f"/history/{ids[0]}").ok, "the history to be written")

    paths = ["/", "/quarantine", "/history", "/lessons", "/lessons/undo?label=ham", "/senders"]
    paths += [f"/{section}/{id}" for section in ("held", "history") for id in ids]
    for path in (*paths, "/audit", "/choices", "/explain"):
        assert tab.goto(path).ok, path
        assert fits(tab), path
        unlabelled = "fields => fields.filter(it => !it.labels.length && !it.ariaLabel).length"
        assert tab.locator("input:visible, select, textarea").evaluate_all(unlabelled) == 0, path
    (tmp_path / "saved.eml").write_bytes(message_full_of_markup())
    tab.get_by_label("Or a saved file").set_input_files(tmp_path / "saved.eml")
    tab.get_by_role("button", name="Explain").click()

    expect(tab.get_by_role("heading", name=MARKUP)).to_be_visible()
    assert fits(tab)


def test_the_commands_unlock_and_lock_a_running_page(start_proxy):
    site = start_proxy(web={"listen": f"127.0.0.1:{free_port()}"})
    visitor = Visitor(site.port("web"))
    assert "locked" in visitor.get("/").text

    too_short = site.run("web", "password", input=b"short\n", check=False)
    assert (too_short.returncode, b"8 to 1000 characters" in too_short.stderr) == (1, True)
    site.run("web", "password", "--user", "Dana", input="pässword one\r\n".encode())
    assert site.json("web", "users") == [{"user": "dana", "domains": None}]
    assert visitor.log_in("pässword one", username="dana").texts("h1") == ["Overview"]

    site.run("web", "remove-user", "dana")
    assert "locked" in visitor.get("/").text


def test_the_daemon_sends_a_digest_that_fell_due_while_it_was_down(make_site, next_hop):
    site = make_site(
        smtp={"next_hop": next_hop.address},
        web={"listen": f"127.0.0.1:{free_port()}"},
        digest={"mailboxes_command": ["grep", "-Fx", ALICE], "operator": "ops@example.test"},
    )
    hold(open_database(site.settings), samples.spam(1), [ALICE, BOB], age=2 * DAY)
    site.run("web", "password", input=PASSWORD.encode())
    assert [it["result"] for it in site.json("digest", "--dry-run")] == ["due", "due"]
    assert next_hop.deliveries == []

    site.start()
    wait_for(lambda: site.metric("digests_total", result="sent") == 2, "two digests")

    assert [it.recipients for it in next_hop.deliveries] == [[ALICE], ["ops@example.test"]]
    alice, link = Visitor(site.port("web")), link_in(next_hop.deliveries[0].data)
    assert len(alice.get(link).select(".lead")) == 1
    site.run("web", "revoke-links")
    assert alice.get(link).status == 403
