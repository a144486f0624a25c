"""Nobody sees or changes anything without the password."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from nbmilter.config.loading import settings_from
from nbmilter.errors import SettingsError
from nbmilter.store.audit import AuditLog
from nbmilter.store.held import HeldStore
from nbmilter.web import accounts
from nbmilter.web.accounts import ATTEMPTS_PER_CLIENT
from nbmilter.web.app import ROUTES
from nbmilter.web.request import SESSION_COOKIE, Access
from tests import samples
from tests.servers.ports import free_port, wait_for
from tests.web.support import ALICE, PASSWORD, hold

OPERATOR_ROUTES = [
    route for route in ROUTES if route.access in (Access.OPERATOR, Access.ANY_OPERATOR)
]


def path_of(route, id):
    return route.path.format(id=id, token="token")


def is_logged_in(visitor):
    return visitor.get("/quarantine", follow=False).status == 200


def test_every_route_is_locked_until_a_password_is_set(start_page):
    page = start_page(locked=True)
    visitor = page.visitor()

    for route in ROUTES:
        answer = visitor.request(route.method, path_of(route, "1"), "password=")
        assert (answer.status, answer.texts("h1")) == (403, ["This page is locked"]), route

    page.accounts.set_password("admin", PASSWORD)
    assert visitor.log_in().texts("h1") == ["Overview"]


def test_every_operator_route_needs_a_login(page, next_hop):
    id = hold(page.database, samples.spam(1))
    stranger = page.visitor()
    stranger.cookies[SESSION_COOKIE] = "made-up"

    for route in OPERATOR_ROUTES:
        form = f"action=release&id={id}&to={ALICE}"
        answer = stranger.request(route.method, path_of(route, id), form, follow=False)
        assert (answer.status, answer.body) == (303, b""), route
        assert answer.headers["Location"].startswith("/login")

    assert next_hop.deliveries == []


def test_every_form_needs_the_token_of_its_own_session(page):
    id = hold(page.database, samples.spam(1))
    operator, other = page.operator(), page.operator()

    for route in (it for it in OPERATOR_ROUTES if it.method == "POST"):
        for token in ("", other.csrf, "é"):
            answer = operator.post(path_of(route, id), csrf=token, action="delete", id=id, to=ALICE)
            assert answer.status == 403, route

    assert HeldStore(page.database).get(id)
    assert page.audited() == []


def test_a_form_from_another_site_is_refused(page):
    visitor = page.visitor(**{"Sec-Fetch-Site": "cross-site"})

    assert visitor.log_in().status == 403
    assert not is_logged_in(visitor)


def test_the_database_holds_neither_the_password_nor_a_session(page):
    session = page.operator().cookies[SESSION_COOKIE].value

    stored = b"".join(it.read_bytes() for it in page.settings.state_dir.glob("nbmilter.sqlite*"))
    assert b"scrypt$" in stored
    assert PASSWORD.encode() not in stored
    assert session.encode() not in stored


def test_guessing_is_cut_off_for_that_client_only(page_on_each_database):
    page = page_on_each_database
    guesser = page.visitor(**{"X-Forwarded-For": "192.0.2.1"})

    with ThreadPoolExecutor(8) as threads:
        statuses = list(threads.map(lambda _: guesser.log_in("wrong").status, range(12)))

    assert sorted(statuses) == [403] * ATTEMPTS_PER_CLIENT + [429] * (12 - ATTEMPTS_PER_CLIENT)
    assert guesser.log_in().status == 429
    assert page.visitor(**{"X-Forwarded-For": "192.0.2.2"}).log_in().status == 200
    page.accounts.set_password("admin", PASSWORD)
    assert guesser.log_in().status == 200


@pytest.mark.parametrize(
    ("claim", "trusted"),
    [
        ("192.0.2.{}", []),
        ("192.0.2.{}, 198.51.100.1", ["127.0.0.0/8"]),
        ("2001:db8::{}", ["127.0.0.0/8"]),
    ],
)
def test_one_client_cannot_pass_for_many(start_page, claim, trusted):
    page = start_page(web={"trusted_proxies": trusted})

    statuses = [
        page.visitor(**{"X-Forwarded-For": claim.format(number)}).log_in("wrong").status
        for number in range(ATTEMPTS_PER_CLIENT + 1)
    ]

    assert statuses[-2:] == [403, 429]


def test_many_clients_together_are_limited_too(page, monkeypatch):
    monkeypatch.setattr(accounts, "ATTEMPTS_IN_ALL", 3)
    operator = page.operator()

    guessers = [page.visitor(**{"X-Forwarded-For": f"192.0.2.{n}"}) for n in range(4)]

    assert [it.log_in("wrong").status for it in guessers] == [403, 403, 403, 429]
    assert is_logged_in(operator)


def test_a_session_works_on_every_host_until_the_password_changes(start_page, postgres):
    url = postgres.new_database()
    first, second = start_page(database=url), start_page(database=url)
    operator = first.operator()
    operator.port = second.server.port
    assert is_logged_in(operator)

    first.accounts.set_password("admin", "another password")

    assert not is_logged_in(operator)
    assert operator.log_in().status == 403


def test_logging_out_ends_the_session_and_not_just_the_cookie(page):
    operator = page.operator()
    session = operator.cookies[SESSION_COOKIE].value

    assert "You have logged out" in operator.post("/logout").text

    operator.cookies[SESSION_COOKIE] = session
    assert not is_logged_in(operator)


def test_a_session_expires_whatever_the_browser_keeps(start_page):
    operator = start_page(web={"session_hours": 0.0001}).visitor()
    assert operator.post("/login", password=PASSWORD, follow=False).status == 303

    wait_for(lambda: not is_logged_in(operator), "the session to end")

    assert operator.cookies[SESSION_COOKIE].value


def test_named_operators_are_told_apart(page):
    assert not page.visitor().get("/login").select("[name=username]")
    page.accounts.set_password("dana", "dana's password")
    id, dana = hold(page.database, samples.spam(1)), page.visitor()

    assert dana.get("/login").select("[name=username]")
    assert dana.log_in(PASSWORD, username="dana").status == 403
    assert dana.log_in("dana's password", username="Dana").status == 200
    dana.get(f"/held/{id}")

    assert page.audited() == [("", "failed-login", ""), ("dana", "view", id)]


@pytest.mark.parametrize(
    ("wanted", "reached"),
    [
        ("/history?q=a+b", "/history?q=a+b"),
        *((it, "/") for it in ("//example.net", "/\\example.net", "http://example.net", "/\r\nX")),
    ],
)
def test_a_login_leads_on_within_the_site_only(page, wanted, reached):
    answer = page.visitor().post("/login", password=PASSWORD, next=wanted, follow=False)

    assert answer.headers["Location"] == reached


def test_every_answer_forbids_inline_and_foreign_content(page):
    id = hold(page.database, samples.spam(1))
    operator = page.operator()

    for path in ("/", "/nowhere", f"/held/{id}", f"/held/{id}/download", "/my/x"):
        headers = operator.get(path).headers
        policy = headers["Content-Security-Policy"]
        assert policy.startswith("default-src 'none'")
        assert set(re.findall(r"(?<!;) ([^ ;]+)", policy)) == {"'none'", "'self'"}
        assert (headers["Cache-Control"], headers["Referrer-Policy"]) == ("no-store", "no-referrer")


@pytest.mark.parametrize("passed_on", ["/quarantine", ""], ids=["kept", "stripped"])
def test_behind_a_proxy_all_links_and_cookies_stay_under_its_path(start_page, passed_on):
    page = start_page(web={"url": "https://mail.example.org/quarantine/"})
    id = hold(page.database, samples.spam(1))
    operator = page.visitor(**{"X-Forwarded-For": "192.0.2.9", "Host": "elsewhere.example"})

    asked = operator.get(f"{passed_on}/held/{id}", follow=False).headers["Location"]
    assert asked == f"/quarantine/login?next=%2Fheld%2F{id}"
    answer = operator.post(f"{passed_on}/login", password=PASSWORD, follow=False)

    assert answer.headers["Location"] == "/quarantine/"
    cookie = operator.cookies[SESSION_COOKIE]
    assert (cookie["path"], cookie["samesite"]) == ("/quarantine/", "Lax")
    assert cookie["secure"] and cookie["httponly"]
    assert AuditLog(page.database).find()[0].client == "192.0.2.9"
    for path in ("/", "/quarantine", f"/held/{id}", "/history", "/lessons", "/senders", "/audit"):
        for node in operator.get(passed_on + path).select("a, link, script, img, form"):
            link = next(filter(None, map(node.attributes.get, ("href", "src", "action"))))
            assert link == "#main" or link.startswith("/quarantine/")
            if link != "#main" and node.tag != "form":
                assert operator.get(passed_on + link.removeprefix("/quarantine")).status == 200


def test_a_database_that_is_down_gives_a_clear_page_that_names_no_host(start_page):
    port = free_port()
    page = start_page(locked=True, database=f"postgresql://nbmilter@127.0.0.1:{port}/site")

    answer = page.visitor().get("/quarantine")

    assert (answer.status, answer.texts("h1")) == (503, ["The database is not answering"])
    assert str(port) not in answer.html


def test_the_page_carries_on_after_its_connections_are_cut(start_page, postgres):
    url = postgres.new_database()
    operator = start_page(database=url).operator()

    postgres.administer(
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
        f"WHERE datname = '{url.rpartition('/')[2]}'"
    )

    assert [operator.get("/quarantine").status for _ in range(10)] == [200] * 10


@pytest.mark.parametrize(
    "url", ["mail.example.org", "https://a.example/?x", "https://a.example/../"]
)
def test_a_url_that_links_cannot_be_built_on_is_refused(url):
    with pytest.raises(SettingsError, match=r"web: url: expected http"):
        settings_from({"web": {"url": url}})
