import time

import pytest

from nbmilter.config.values import DAY
from nbmilter.store import clock
from nbmilter.store.held import HeldStore
from tests.samples import RECIPIENT, gtube
from tests.web.support import hold


class Machine:
    def __init__(self):
        self.wall, self.uptime, self.boot = time.time(), 1000.0, "first"

    def run_for(self, days):
        self.wall += days * DAY
        self.uptime += days * DAY


@pytest.fixture
def machine(monkeypatch, database):
    it = Machine()
    monkeypatch.setattr(time, "time", lambda: it.wall)
    monkeypatch.setattr(time, "clock_gettime", lambda _: it.uptime)
    monkeypatch.setattr(clock, "_boot_id", lambda: it.boot)
    clock.trusted_now(database)
    return it


def test_time_that_really_passed_is_believed_however_seldom_it_is_read(machine, database):
    machine.run_for(400)

    assert clock.trusted_now(database) == machine.wall


@pytest.mark.parametrize("boot", ["first", "second"])
def test_a_leap_is_believed_only_once_it_has_lasted_three_days(machine, database, boot):
    machine.wall, machine.boot = machine.wall + 400 * DAY, boot

    for days in (0, 2.9):
        machine.run_for(days)
        assert clock.trusted_now(database) < machine.wall - 399 * DAY
    machine.run_for(0.2)
    assert clock.trusted_now(database) == machine.wall


def test_an_earlier_leap_does_not_vouch_for_the_next(machine, database):
    for _ in range(2):
        machine.wall += 400 * DAY
        assert clock.trusted_now(database) < machine.wall - 399 * DAY
        machine.wall -= 400 * DAY
        machine.run_for(5)
        assert clock.trusted_now(database) == machine.wall


@pytest.mark.parametrize("leap", [-400, 400])
def test_mail_that_came_during_a_leap_is_kept_for_the_usual_time(machine, database, leap):
    def expire():
        return HeldStore(database).expire(clock.trusted_now(database) - 30 * DAY)

    machine.wall += leap * DAY
    hold(database, gtube(), [RECIPIENT])
    assert expire() == 0
    machine.wall -= leap * DAY

    expired = []
    for days in (0, 29, 2):
        machine.run_for(days)
        expired.append(expire())
    assert expired == [0, 0, 1]
