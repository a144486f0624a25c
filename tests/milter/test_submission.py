"""Rates and reports, at the moment that a logged-in user's message arrives."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

from msgspec.structs import replace

from nbmilter.config.submission import LoginSettings, ReportSettings
from nbmilter.config.values import Address
from nbmilter.errors import StoreUnavailableError
from nbmilter.milter.submission import LoginRates, ReportIntake
from nbmilter.store.logins import LoginTraffic, LoginTrafficStore
from nbmilter.store.mailed_reports import MailedReportStore
from tests.filtering.test_policy import envelope

REPORTS = ReportSettings("spam@example.test", "ham@example.test")


def with_milter(settings, **sections):
    milter = replace(settings.milter, listen=Address("127.0.0.1:1"))
    return replace(settings, milter=milter, **sections)


def test_a_limit_is_exact_across_workers_and_binds_one_login(settings, database):
    limited = with_milter(settings, logins=LoginSettings(max_recipients_per_hour=20))

    def admit(login):
        return asyncio.run(LoginRates(limited, database).admit(login, 2, is_spam=False))

    assert admit("bob")
    with ThreadPoolExecutor(4) as workers:
        assert sum(workers.map(admit, ["alice", "Alice"] * 8)) == 10
    assert admit("bob")


def test_counts_last_an_hour(database):
    store, now = LoginTrafficStore(database), time.time()
    store.add_if("alice", LoginTraffic(1, 1), now, lambda _: True)

    assert (store.spam_by_login(now + 3500), store.spam_by_login(now + 3700)) == ({"alice": 1}, {})
    store.expire(now + 3700)
    assert store.spam_by_login(now) == {}


def test_without_the_database_mail_passes_and_a_report_is_deferred(settings, database, monkeypatch):
    def fail():
        raise StoreUnavailableError("it is down")

    chosen = with_milter(settings, logins=LoginSettings(max_spam_per_hour=1), reports=REPORTS)
    database.probe()
    monkeypatch.setattr(database, "transaction", fail)
    sent = envelope("Spam@example.test", login="alice")

    assert asyncio.run(LoginRates(chosen, database).admit("alice", 1, is_spam=True))
    assert asyncio.run(ReportIntake(chosen, database).take(b"x", sent, is_whole=True))[:3] == b"451"


def test_a_report_that_is_cut_or_says_both_is_refused(settings, database):
    intake = ReportIntake(with_milter(settings, reports=REPORTS), database)
    both = envelope("spam@example.test", "ham@example.test", login="alice")
    one = envelope("spam@example.test", login="alice")

    assert asyncio.run(intake.take(b"x", both, is_whole=True))[:3] == b"550"
    assert asyncio.run(intake.take(b"x", one, is_whole=False))[:3] == b"552"
    assert MailedReportStore(database).ids() == []
