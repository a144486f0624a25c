"""What each login has sent in the last hour, counted once for all workers and hosts."""

from collections.abc import Callable
from typing import NamedTuple

from nbmilter.store.sql.database import Database

_SUMS = "COALESCE(SUM(recipients), 0), COALESCE(SUM(spam), 0)"
# The upper end lets a host's clock run a little ahead, but not a row stay for years.
_IN_THE_HOUR = "minute BETWEEN ? AND ?"


class LoginTraffic(NamedTuple):
    """How many recipients a login has written to, and how many of its messages were spam."""

    recipients: int
    spam: int


class LoginTrafficStore:
    """The counts, by the minute."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add_if(
        self, login: str, more: LoginTraffic, now: float, admits: Callable[[LoginTraffic], bool]
    ) -> bool:
        """Count a message, if `admits` the hour before it. Messages of one login take turns."""
        database, key = self._database, (login, _minute(now))
        with database.transaction():
            locking = "ON CONFLICT (login, minute) DO UPDATE SET spam = login_traffic.spam"
            database.insert(
                "login_traffic", "login, minute, recipients, spam", [(*key, 0, 0)], locking
            )
            query = f"SELECT {_SUMS} FROM login_traffic WHERE login = ? AND {_IN_THE_HOUR}"
            [sums] = database.rows(query, (login, *_hour(now)))
            if not admits(LoginTraffic(*map(int, sums))):
                return False
            database.execute(
                "UPDATE login_traffic SET recipients = recipients + ?, spam = spam + ? "
                "WHERE login = ? AND minute = ?",
                (*more, *key),
            )
        return True

    def spam_by_login(self, now: float) -> dict[str, int]:
        """Name the logins that have sent spam in the hour, the worst first."""
        query = (
            f"SELECT login, SUM(spam) FROM login_traffic WHERE spam > 0 AND {_IN_THE_HOUR} "
            "GROUP BY login ORDER BY SUM(spam) DESC, login"
        )
        return {login: int(spam) for login, spam in self._database.rows(query, _hour(now))}

    def expire(self, now: float) -> None:
        old = f"FROM login_traffic WHERE NOT ({_IN_THE_HOUR})"
        if self._database.rows(f"SELECT 1 {old} LIMIT 1", _hour(now)):
            self._database.execute(f"DELETE {old}", _hour(now))

    def erase(self, login: str) -> None:
        self._database.execute("DELETE FROM login_traffic WHERE login = ?", (login,))


def _minute(now: float) -> int:
    return int(now // 60)


def _hour(now: float) -> tuple[int, int]:
    return _minute(now) - 60, _minute(now) + 5
