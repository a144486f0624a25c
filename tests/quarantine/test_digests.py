"""Who is told of held mail, when, and never twice."""

import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from datetime import datetime

import pytest
from selectolax.lexbor import LexborHTMLParser

from nbmilter.config.loading import settings_from
from nbmilter.config.values import DAY
from nbmilter.errors import SettingsError, StoreUnreachableError
from nbmilter.languages import zone_at
from nbmilter.people.aliases import readers_of
from nbmilter.quarantine.digests import schedule, send_due_digests
from nbmilter.quarantine.digests.links import reader_of
from nbmilter.quarantine.digests.sending import DigestRun
from nbmilter.records import SenderRule
from nbmilter.smtp.delivery import deliverer
from nbmilter.store.digests import DigestStore
from nbmilter.store.sender_rules import SenderRuleStore
from nbmilter.store.sql.opening import open_database
from nbmilter.store.web.accounts import OperatorStore
from nbmilter.store.web.secret import signing_key
from tests import samples
from tests.servers.next_hop import HANG_UP
from tests.servers.programs import require
from tests.web.support import ALICE, BOB, MARKUP, bodies_of, hold, link_in, message_full_of_markup

OPERATOR = "postmaster@mx.example.test"


class Office:
    """A site whose last scheduled time was about an hour ago."""

    def __init__(self, folder, hop, database=None, **digest):
        self.hop = hop
        self.mailboxes = folder / "mailboxes"
        self.mailboxes.write_text(f"# People\n{ALICE}\n{BOB}\nSales@example.test {ALICE}  # Hers\n")
        times = [time.strftime("%H:%M", time.localtime(time.time() - 3600))]
        self.settings = settings_from(
            {
                "state_dir": str(folder),
                "database": database,
                "hostname": "mx.example.test",
                "smtp": {"next_hop": hop.address},
                "web": {"url": "https://mail.example.org/spam/"},
                "digest": {"mailboxes_file": str(self.mailboxes), "times": times, **digest},
            }
        )
        self.database = open_database(self.settings)
        self.deliver = deliverer(self.settings)
        self.database.insert("web_accounts", "name, password_hash", [("admin", "unused")])

    def hold(self, subject, *recipients, score=12, age=DAY):
        hold(self.database, samples.message(subject=subject), recipients, score, age)

    def tick(self):
        send_due_digests(self.settings, self.database, self.deliver)

    def send_now(self):
        return list(DigestRun(self.settings, self.database, time.time()).send(self.deliver))

    def take_digests(self):
        """Return, for each digest since the last call, its recipient and the subjects in it."""
        deliveries, self.hop.deliveries = self.hop.deliveries, []
        return sorted(
            (*it.recipients, re.findall(r"(?m)^Subject: (.*?)\r?$", bodies_of(it.data)[0]))
            for it in deliveries
        )


@pytest.fixture
def office(tmp_path, next_hop):
    return Office(tmp_path, next_hop)


@pytest.fixture
def office_on_each_database(tmp_path, next_hop, database_url):
    office = Office(tmp_path, next_hop, database_url)
    yield office
    office.database.close()


def test_each_reader_gets_their_own_mail_least_spam_like_first(office_on_each_database, next_hop):
    office = office_on_each_database
    office.hold("Shared", ALICE, BOB, "nobody@example.test", score=20)
    office.hold("Extension", "ALICE+shop@Example.Test", ALICE, score=30)
    office.hold("Alias", "sales@example.test", score=10)
    office.hold("Catch-all", "made-up@example.test", score=11)

    office.tick()

    for delivery in next_hop.deliveries:
        [to], bodies = delivery.recipients, bodies_of(delivery.data)
        assert to == BOB or not any(BOB in body for body in bodies)
        assert to == OPERATOR or not any("nobody" in body for body in bodies)
        assert samples.header(delivery.data, "Auto-Submitted") == "auto-generated"
        base, _, last = link_in(delivery.data).rpartition("/")
        assert f"{base}/{last}" in bodies[0]
        if to != OPERATOR:
            assert base == "https://mail.example.org/spam/my"
            assert reader_of(signing_key(office.database), last) == to
    assert office.take_digests() == [
        (ALICE, ["Alias", "Shared", "Extension"]),
        (BOB, ["Shared"]),
        (OPERATOR, ["Catch-all", "Shared"]),
    ]


def test_mail_is_listed_once_and_later_mail_waits_for_the_next_time(office):
    office.hold("Early", ALICE)
    office.hold("Late", ALICE, age=10)

    office.tick()
    office.tick()
    assert office.take_digests() == [(ALICE, ["Early"])]
    office.send_now()
    office.send_now()
    assert office.take_digests() == [(ALICE, ["Late"])]


def test_when_nothing_is_due_no_lock_is_taken_and_no_map_is_read(office, monkeypatch):
    office.tick()
    office.hold("Unseen", ALICE)
    monkeypatch.setattr(office.database, "exclusive", None)

    office.tick()

    assert office.take_digests() == []


@pytest.mark.parametrize("lock", ["held", "lost"])
def test_several_hosts_send_each_digest_once(office_on_each_database, monkeypatch, lock):
    office = office_on_each_database
    people = [f"user{number:02}@example.test" for number in range(12)]
    office.mailboxes.write_text("\n".join(people))
    office.hold("Note", *people, "unknown@example.test")
    if lock == "lost":  # As when the database restarts under the host that had it.
        monkeypatch.setattr(office.database, "exclusive", lambda *_, **__: nullcontext(True))

    with ThreadPoolExecutor(3) as hosts:
        for tick in [hosts.submit(office.tick) for _ in range(3)]:
            tick.result()

    theirs = [digest for digest in office.take_digests() if digest[0] != OPERATOR]
    assert theirs == [(person, ["Note"]) for person in people]


def test_a_digest_cut_short_after_sending_is_not_repeated(office_on_each_database, monkeypatch):
    office = office_on_each_database
    office.hold("Note", ALICE)

    def fail(*_):
        raise StoreUnreachableError("restarting")

    with monkeypatch.context() as broken, pytest.raises(StoreUnreachableError):
        broken.setattr(DigestStore, "confirm", fail)
        office.tick()
    assert office.take_digests() == [(ALICE, ["Note"])]
    office.tick()
    office.send_now()

    assert office.take_digests() == [(OPERATOR, ["Note"])]


def test_a_digest_whose_answer_was_lost_is_not_repeated(office, next_hop):
    office.hold("Note", ALICE)
    next_hop.answers["."] = HANG_UP

    results = [(it.to, it.result) for it in office.send_now()]

    assert results == [(ALICE, "unconfirmed"), (OPERATOR, "unconfirmed")]
    assert office.send_now() == []


def test_a_digest_in_doubt_is_not_repeated_when_the_operators_is_deferred(office, next_hop):
    office.hold("Note", ALICE)
    next_hop.answers = {".": HANG_UP, f"RCPT TO:<{OPERATOR}": "451 4.3.0 Later"}
    assert [it.result for it in office.send_now()] == ["unconfirmed", "deferred"]

    next_hop.answers = {}
    assert [it.to for it in office.send_now()] == [OPERATOR]


@pytest.mark.parametrize(
    "answers", [{"(greeting)": HANG_UP}, {"RCPT": "451 4.3.0 Later"}, {".": "452 4.3.1 Full"}]
)
def test_a_deferred_digest_is_sent_after_a_pause(office, next_hop, monkeypatch, answers):
    office.hold("Note", ALICE)
    next_hop.answers = answers
    office.tick()
    next_hop.answers = {}
    office.tick()
    assert office.take_digests() == []

    monkeypatch.setattr(schedule, "RETRY_SECONDS", 0)
    office.tick()

    assert office.take_digests() == [(ALICE, ["Note"])]


def test_the_mail_of_a_mailbox_that_is_gone_goes_to_the_operator(office, next_hop):
    office.hold("Hers", ALICE)
    office.hold("His", BOB)
    next_hop.answers[f"RCPT TO:<{BOB}>"] = "550 5.1.1 No such user"

    office.tick()

    assert office.take_digests() == [(ALICE, ["Hers"]), (OPERATOR, ["His"])]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [(f"{ALICE}\n@example.test {BOB}".encode(), "line 2: expected"), (b"\xff", "UTF-8")],
)
def test_a_broken_map_sends_nothing_and_loses_nothing(office, caplog, content, complaint):
    office.hold("Note", ALICE)
    office.mailboxes.write_bytes(content)

    office.tick()

    assert complaint in caplog.text
    office.mailboxes.write_text(f"\ufeff{ALICE}\r\n")
    office.send_now()
    assert office.take_digests() == [(ALICE, ["Note"])]


def test_postmap_can_be_the_command_and_only_single_addresses_count(tmp_path):
    table = tmp_path / "table"
    table.write_text(f"sales@x.test {ALICE}\nall@x.test {ALICE}, {BOB}\nbot@x.test |program\n")
    (tmp_path / "main.cf").touch()
    os.utime(tmp_path / "main.cf", (0, 0))  # Postfix waits for a fresh file to settle.
    command = [require("postmap"), "-c", str(tmp_path), "-q", "-", f"texthash:{table}"]
    digest = settings_from({"digest": {"mailboxes_command": command}}).digest

    asked = ["sales@x.test", "all@x.test", "bot@x.test", "other@x.test", "-a b;@x.test"]
    assert readers_of(digest, asked) == {"sales@x.test": ALICE}
    assert readers_of(digest, ["other@x.test"]) == {}
    table.unlink()
    with pytest.raises(SettingsError, match=r"digest\.mailboxes_command: .*exit status 1"):
        readers_of(digest, asked)


def test_an_address_that_would_be_read_as_an_encoded_word_has_no_reader():
    digest = settings_from({"digest": {"mailboxes_command": ["cat"]}}).digest

    assert readers_of(digest, ["=?utf-8?q?a=0ab?=@x.test", ALICE]) == {ALICE: ALICE}


def test_markup_and_addresses_in_mail_stay_text(office, next_hop):
    hold(office.database, message_full_of_markup())
    office.hold("=?utf-8?q?See_http://evil.example=0D=0ABcc:_www.evil.example?=", ALICE)

    office.send_now()

    [delivery] = next_hop.deliveries
    text, html = bodies_of(delivery.data)
    page = LexborHTMLParser(html)
    assert MARKUP in text
    assert MARKUP in page.body.text()
    assert [it.tag for it in page.css("a, script, img, link, [onerror]")] == ["a"] * 3  # Ours.
    assert "See http[:]//evil.example Bcc: www[.]evil.example" in text
    assert b"evil" not in delivery.data.partition(b"\r\n\r\n")[0]
    assert max(map(len, delivery.data.split(b"\r\n"))) < 999


def test_a_long_digest_lists_the_mildest_and_counts_the_rest(tmp_path, next_hop):
    office = Office(tmp_path, next_hop, max_listed=2)
    for score in (14, 11, 13, 12, 15):
        office.hold(f"Score {score}", ALICE, score=score)

    office.send_now()

    assert all("And 3 more" in body for body in bodies_of(next_hop.deliveries[0].data))
    assert office.take_digests() == [(ALICE, ["Score 11", "Score 12"])]


def test_an_international_address_gets_its_digest(office, next_hop):
    office.mailboxes.write_text("jörg@example.test")
    office.hold("Grüße", "JÖRG@example.test")

    office.send_now()

    assert b"SMTPUTF8" in next_hop.deliveries[0].mail
    assert office.take_digests() == [("jörg@example.test", ["Grüße"])]


@pytest.mark.parametrize(
    ("now", "latest"),
    [("02T06:59", "01T17:30"), ("02T07:00", "02T07:00"), ("02T23:59", "02T17:30")],
)
def test_the_latest_scheduled_time_follows_the_local_clock(now, latest):
    now, latest = (datetime.fromisoformat(f"2027-03-{it}").timestamp() for it in (now, latest))

    assert schedule.latest_time(["17:30", "7:00"], now) == latest


@pytest.mark.parametrize(
    ("digest", "complaint"),
    [
        ({"times": ["25:00"]}, "times: expected a time"),
        ({"operator": "a@b\r\nBcc: c@d"}, "operator: expected an address"),
        ({"mailboxes_file": "a", "mailboxes_command": ["b"]}, "not both"),
    ],
)
def test_bad_settings_are_refused(digest, complaint):
    with pytest.raises(SettingsError, match=complaint):
        settings_from({"digest": digest})


def test_each_row_links_to_its_message_and_older_mail_is_counted(office, next_hop):
    office.hold("Old", ALICE)
    office.send_now()
    id = hold(office.database, samples.message(author=f"{'Your Bank ' * 60}<x@thief.example>"))

    office.send_now()

    digest = next_hop.deliveries[-1].data
    for body in bodies_of(digest):
        assert f"{link_in(digest)}/{id}" in body
        assert "1 older message is still held too." in body
        assert f"Times are in {zone_at(time.time())}." in body
        assert "x@thief.example" in body
        assert "score" not in body.lower()


def test_no_link_leads_to_a_locked_page(office, next_hop):
    OperatorStore(office.database).remove("admin")
    office.hold("Note", ALICE, "nobody@example.test")

    office.send_now()

    bodies = [body for it in next_hop.deliveries for body in bodies_of(it.data)]
    assert [body.count("https://") for body in bodies] == [0] * 4


def test_blocked_mail_is_in_nobodys_digest_but_the_other_recipients(office_on_each_database):
    office = office_on_each_database
    SenderRuleStore(office.database).put(SenderRule("example.net", ALICE, False))
    office.hold("Blocked", "sales@example.test", BOB)

    office.send_now()
    office.send_now()

    assert office.take_digests() == [(BOB, ["Blocked"])]


def test_each_digest_is_in_its_readers_language(tmp_path, next_hop):
    office = Office(tmp_path, next_hop, languages={"example.test": "de", BOB: "en"})
    office.hold("Note", ALICE, BOB)

    office.send_now()

    titles = {it.recipients[0]: bodies_of(it.data)[0].splitlines()[0] for it in next_hop.deliveries}
    assert titles == {
        ALICE: "1 neue Nachricht als Spam zurückgehalten",
        BOB: "1 new message held as spam",
    }
