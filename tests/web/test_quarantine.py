"""The operator finds, reads, releases and deletes held mail."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from nbmilter.config.values import DAY
from nbmilter.store.held import HeldFilter, HeldStore
from nbmilter.store.ledger.queries import VoteFilter
from tests import samples
from tests.web.support import ALICE, BOB, MARKUP, hold, message_full_of_markup


def subjects(answer):
    return answer.texts(".lead a")


def votes(page):
    listed = page.trainer.queries.votes(VoteFilter())
    return [(it.vote.user, it.vote.label, it.subject) for it in listed]


def still_held(page):
    return {it.subject: it.recipients for it in HeldStore(page.database).find(HeldFilter())}


def hold_note(page, subject, *arguments, **options):
    return hold(page.database, samples.message(subject, subject=subject), *arguments, **options)


def test_search_filters_and_orders(page_on_each_database):
    page = page_on_each_database
    old = hold_note(page, "100% Öl", [ALICE], score=30, age=3 * DAY)
    hold_note(page, "100 watches", ["Bob+shop@example.test"], score=10, age=20)
    hold_note(page, "Watches again", [ALICE, BOB], score=20, age=10, sender="shop@example.com")
    operator = page.operator()

    def found(**query):
        return subjects(operator.get("/quarantine", **query))

    assert found() == ["Watches again", "100 watches", "100% Öl"]
    assert found(order="lowest") == ["100 watches", "Watches again", "100% Öl"]
    assert found(order="highest", q="100") == ["100% Öl", "100 watches"]
    assert found(q="WATCHES example.com") == ["Watches again"]
    assert found(q="100%") == found(q="öL") == found(q=old) == ["100% Öl"]
    assert found(q="bob") == found(recipient=BOB) == found(period="24h") == found()[:2]
    assert found(min=15, max=25) == ["Watches again"]
    assert found(q="_") == found(q="\0") == found(q="' OR 1=1 --") == []


@pytest.mark.parametrize("query", [{}, {"q": "note", "order": "lowest"}])
def test_paging_shows_each_message_once(page_on_each_database, query):
    page = page_on_each_database
    with page.database.transaction():
        for number in range(120):
            hold_note(page, f"Note {number}")
    operator = page.operator()

    answers = [operator.get("/quarantine", **query)]
    while following := answers[-1].select("[rel=next]"):
        answers.append(operator.get(following[0].attributes["href"]))

    assert [len(subjects(it)) for it in answers] == [50, 50, 20]
    assert len({subject for it in answers for subject in subjects(it)}) == 120
    assert "120 messages" in answers[0].text
    assert "120 messages" in answers[-1].text


def test_bad_queries_get_an_explanation(page_on_each_database):
    operator = page_on_each_database.operator()

    for path in (
        "/quarantine?page=0",
        "/quarantine?page=" + "9" * 30,
        "/quarantine?min=nan",
        "/quarantine?order=id",
        "/history?verdict=%ff",
        "/history?q=" + "a+" * 2000,
        "/lessons?lesson=1e3",
        "/lessons/undo?since=1e300",
        "/lessons/undo",
        "/?period=1y",
    ):
        answer = operator.get(path)
        assert (answer.status, answer.texts("h1")) == (400, ["That cannot be done"]), path
    for path in ("/held/%00", "/held/%ff/download", "/history/%00", "/no/such/page"):
        assert operator.get(path).status == 404, path
    assert operator.get("/history?page=999999999999").status == 200
    assert operator.request("POST", "/quarantine", b"\xff=\xff").status == 400


def test_a_release_delivers_the_bytes_teaches_ham_and_is_recorded(page_on_each_database, next_hop):
    page = page_on_each_database
    message = samples.message(b"caf\xe9\r\n.\r\n..\r\n", subject="Menu")
    id, operator = hold(page.database, message), page.operator()

    shown = operator.get(f"/held/{id}")
    download = operator.get(f"/held/{id}/download")
    answer = operator.post(f"/held/{id}", shown.fields(), action="release")

    assert download.body == message
    assert download.headers["Content-Disposition"].startswith("attachment")
    assert answer.texts(".notice") == [f"Released “Menu” to {ALICE}."]
    assert operator.get("/quarantine").texts(".notice") == []
    [delivery] = next_hop.deliveries
    assert (delivery.recipients, samples.without_stamp(delivery.data)) == ([ALICE], message)
    assert (still_held(page), votes(page)) == ({}, [("admin", "ham", "Menu")])
    assert page.audited() == [("admin", it, id) for it in ("view", "download", "release")]


def test_two_releases_at_once_deliver_one_copy(page_on_each_database, next_hop):
    page = page_on_each_database
    ids = [hold_note(page, f"Note {number}") for number in range(4)]
    operators = [page.operator() for _ in range(4)]

    with ThreadPoolExecutor(4) as threads:
        for id in ids:
            releases = [
                threads.submit(it.post, "/quarantine", action="release", id=id) for it in operators
            ]
            assert sum(len(it.result().select(".notice.done")) for it in releases) == 1

    assert [samples.header(it.data, "X-Spam-Id") for it in next_hop.deliveries] == ids
    assert page.audited() == [("admin", "release", id) for id in ids]


def test_a_message_held_on_one_host_is_released_from_another(start_page, postgres, next_hop):
    url = postgres.new_database()
    first, second = start_page(database=url), start_page(database=url)
    id = hold_note(first, "Elsewhere")

    second.operator().post("/quarantine", action="release", id=id)
    again = first.operator().post("/quarantine", action="release", id=id)

    assert len(next_hop.deliveries) == 1
    assert "no longer held" in again.text


def test_what_the_next_hop_refuses_stays_held_and_the_rest_goes(page, next_hop):
    ids = [hold_note(page, "Both", [ALICE, BOB]), hold_note(page, "Alice's")]
    ids += [hold_note(page, f"Bob's {number}", [BOB]) for number in range(8)]
    next_hop.answers[f"RCPT TO:<{BOB}>"] = "452 4.2.2 Mailbox full"

    answer = page.operator().post("/quarantine", action="release", id=ids, confirmed="yes")

    notices = answer.texts(".notice")
    assert (notices[0], notices[-1]) == (f"Released “Alice's” to {ALICE}.", "7 more failed too.")
    assert "Mailbox full" in notices[1]
    assert [it.recipients for it in next_hop.deliveries] == [[ALICE], [ALICE]]
    assert list(still_held(page).values()) == [[BOB]] * 9


def test_only_the_chosen_recipients_copies_are_touched(page, next_hop):
    many = [f"user{number}@example.test" for number in range(3)]
    first, second = (
        hold_note(page, "First", [ALICE, *many]),
        hold_note(page, "Second", [ALICE, BOB]),
    )
    operator = page.operator()

    assert "No recipient was selected" in operator.post(f"/held/{first}", action="delete").text
    operator.post(f"/held/{first}", action="delete", to=[*many, "other@example.test"])
    listing = operator.get("/quarantine", recipient=BOB)
    operator.post("/quarantine", listing.fields("form.flush"), action="release", id=second)

    assert still_held(page) == {"First": [ALICE], "Second": [ALICE]}
    assert [it.recipients for it in next_hop.deliveries] == [[BOB]]


def test_a_message_for_thousands_is_released_from_its_page(page, next_hop):
    many = sorted(f"user{number}@example.test" for number in range(1500))
    id, operator = hold_note(page, "To all", many), page.operator()

    operator.post(f"/held/{id}", operator.get(f"/held/{id}").fields(), action="release")

    assert [sorted(it.recipients) for it in next_hop.deliveries] == [many]


@pytest.mark.parametrize(
    ("action", "recorded", "lessons"), [("delete", "delete", 0), ("spam", "confirm-spam", 2)]
)
def test_deleting_several_asks_first(page, action, recorded, lessons):
    ids = [hold_note(page, subject) for subject in ("One", "Two")]
    hold_note(page, "Kept")
    operator = page.operator()

    question = operator.post("/quarantine", action=action, id=ids, back="/quarantine?q=kept")
    assert (question.texts("h1"), len(still_held(page))) == (["Delete 2 messages?"], 3)
    answer = operator.post("/quarantine", question.fields(), action=action)
    page.end_undo()

    assert subjects(answer) == list(still_held(page)) == ["Kept"]
    assert [label for _, label, _ in votes(page)] == ["spam"] * lessons
    assert sorted(page.audited()) == [("admin", recorded, id) for id in sorted(ids)]


def test_markup_in_mail_stays_text(page):
    id = hold(
        page.database, message_full_of_markup(), ['"<i>"@example.test'], sender="<b>@x.example"
    )
    operator = page.operator()

    listing, shown = operator.get("/quarantine"), operator.get(f"/held/{id}")
    searched = operator.get("/quarantine", q=MARKUP)
    pasted = operator.post("/explain", message=message_full_of_markup() + b"</textarea><b>")
    operator.post("/quarantine", action="spam", id=id)
    page.end_undo()

    assert subjects(listing) == subjects(searched) == shown.texts("h1") == [MARKUP]
    assert "<svg onload=alert(4)>.pdf" in shown.texts(".chip")
    assert MARKUP in shown.texts(".text")[0]
    for answer in (
        listing,
        shown,
        searched,
        pasted,
        operator.get("/lessons"),
        operator.get("/audit"),
    ):
        assert not answer.select("main :is(script, img, b, i, [onerror], [onload])")
        assert not answer.select("[src*=tracker], [href*=tracker]")


def test_controls_in_mail_are_shown_and_not_obeyed(page):
    message = samples.message("gpj\u202e.exe \x1b[2J\x00", subject="a\u202eb")
    id = hold(page.database, message)

    html = page.operator().get(f"/held/{id}").html

    assert "gpj\ufffd.exe" in html
    assert not set(html) & set("\u202e\x1b\x00")


def test_the_words_behind_a_score_are_marked(start_page):
    page = start_page(trained=True)
    body = "CONGRATULATIONS, claim your cаsino bonus. Zebra. Sorry about the spreadsheet."
    id = hold(page.database, samples.message(body))

    shown = page.operator().get(f"/held/{id}")

    assert {"CONGRATULATIONS", "cаsino"} <= set(shown.texts(".text mark.spam"))
    assert "spreadsheet" in shown.texts(".text mark.ham")
    assert "Zebra" not in shown.texts("mark")
    assert shown.texts(".text") == [body]
    assert shown.texts("caption") == ["Towards spam", "Towards ham"]
    assert f"To: {ALICE}" in shown.texts("pre")[0]


@pytest.mark.parametrize("others", [1, 1500])
def test_a_recipient_filter_never_ticks_anyone_else(page, others):
    id = hold_note(page, "Shared", [BOB, *(f"user{it}@example.test" for it in range(others))])
    operator = page.operator()
    path = operator.get("/quarantine", recipient=BOB).select(".lead a")[0].attributes["href"]

    def ticked(answer):
        assert "everyone" not in dict(answer.fields())
        return [it.attributes["value"] for it in answer.select("[name=to][checked]")]

    assert ticked(operator.get(path)) == ticked(operator.post(path, action="delete")) == [BOB]
    operator.post(f"/held/{id}", action="delete", to=BOB)
    assert ticked(operator.get(path)) == []


def test_deleting_the_copies_of_several_people_from_the_list_asks_first(page):
    id = hold_note(page, "Shared", [ALICE, BOB])

    question = page.operator().post("/quarantine", action="delete", id=id)

    assert question.texts(".sample li") == [f"Shared for {ALICE}, {BOB}"]
    assert still_held(page) == {"Shared": [ALICE, BOB]}
