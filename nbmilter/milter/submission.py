"""What only mail from a logged-in user needs: its login's rate, and the report addresses."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from nbmilter.config.settings import Settings
from nbmilter.errors import StoreError, StoreUnavailableError
from nbmilter.mail.addresses import mailbox_of
from nbmilter.mail.ids import new_id
from nbmilter.metrics import LOGIN_SPAM, REFUSALS, REPORTS
from nbmilter.people.names import folded
from nbmilter.quarantine.holding import CANNOT_HOLD, SLOWEST_BYTES_A_SECOND
from nbmilter.records import Envelope, EnvelopePath, Label
from nbmilter.store.logins import LoginTraffic, LoginTrafficStore
from nbmilter.store.mailed_reports import MailedReport, MailedReportStore
from nbmilter.store.sql.database import Database

log = logging.getLogger(__name__)

T = TypeVar("T")

OVER_RATE = b"451 4.7.1 This login has sent too much in the last hour, try again later"
_REPORT_TOO_LARGE = b"552 5.3.4 The report is too large; forward fewer messages at once"
_REPORT_CONTRADICTS = b"550 5.5.0 Send a report to the address for spam or for good mail, not both"


class LoginRates:
    """Counts what logins send, in the database, and so across workers and hosts."""

    def __init__(self, settings: Settings, database: Database) -> None:
        self._limits = settings.logins
        self._store = LoginTrafficStore(database)
        self._writer = _Writer("logins", database.write_seconds)

    async def admit(self, login: str, recipients: int, *, is_spam: bool) -> bool:
        """Count a message, unless it must be deferred. If the database fails, sending goes on."""
        if is_spam:
            LOGIN_SPAM.inc()
        elif not self._limits.has_limits:
            return True
        more = LoginTraffic(recipients, int(is_spam))
        count = partial(self._store.add_if, folded(login), more, time.time(), self._is_below_limits)
        try:
            is_admitted = await self._writer.write(count)
        except StoreError as error:
            log.error("mail from the login %s is not counted: %s", login, error)
            return True
        if not is_admitted:
            REFUSALS.labels("login_rate").inc()
        return is_admitted

    def _is_below_limits(self, sent: LoginTraffic) -> bool:
        limits = LoginTraffic(
            self._limits.max_recipients_per_hour or 0, self._limits.max_spam_per_hour or 0
        )
        return not any(0 < limit <= count for count, limit in zip(sent, limits, strict=True))


class ReportIntake:
    """Stores the forwards that logged-in users send to the report addresses."""

    def __init__(self, settings: Settings, database: Database) -> None:
        chosen = settings.reports
        addresses = (chosen.spam_address, Label.SPAM), (chosen.ham_address, Label.HAM)
        self._labels = {address.lower(): label for address, label in addresses if address}
        self._store = MailedReportStore(database)
        self._writer = _Writer("reports", database.write_seconds)

    def addressed(self, envelope: Envelope) -> dict[EnvelopePath, Label]:
        """Pick out the report addresses. From a stranger, they are addresses like any other."""
        if not (envelope.login and self._labels):
            return {}
        labels = self._labels
        return {
            path: label
            for path in envelope.recipients
            if (label := labels.get(path.address.lower()) or labels.get(mailbox_of(path.address)))
        }

    async def take(self, message: bytes, envelope: Envelope, *, is_whole: bool) -> bytes | None:
        """Store and sync a report, or return the reply that refuses it."""
        label, *others = set(self.addressed(envelope).values())
        if others or not is_whole:
            return _REPORT_CONTRADICTS if others else _REPORT_TOO_LARGE
        id, login = new_id(time.time()), folded(envelope.login)
        report = MailedReport(id, login, envelope.sender.address, label, message)
        try:
            # One that is stored too late is sent again, and then changes nothing.
            await self._writer.write(partial(self._store.add, report), len(message))
        except StoreError as error:
            REPORTS.labels("not_stored").inc()
            log.error("%s: a report by %s cannot be stored: %s", envelope.queue_id, login, error)
            return CANNOT_HOLD
        log.info({"id": id, "queue_id": envelope.queue_id, "login": login, "report": label})
        return None


class _Writer:
    """A thread whose writes are waited for only so long. Behind an overdue one, none is tried."""

    def __init__(self, name: str, seconds: float) -> None:
        self._thread = ThreadPoolExecutor(1, name)
        self._seconds = seconds
        self._overdue: Future[object] | None = None

    async def write(self, work: Callable[[], T], size: int = 0) -> T:
        if self._overdue and not self._overdue.done():
            raise StoreUnavailableError("the database has yet to answer for an earlier message")
        seconds = self._seconds + size / SLOWEST_BYTES_A_SECOND
        try:
            return await asyncio.wait_for(asyncio.wrap_future(self._thread.submit(work)), seconds)
        except TimeoutError:
            self._overdue = self._thread.submit(object)  # Done once the thread is free again.
            raise StoreUnavailableError(f"the database took over {seconds:.0f} s") from None
