"""The daemon's IMAP process: pollers, IDLE watchers and the push socket, each in a thread."""

import socket
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import get_args

from nbmilter.config.settings import Settings
from nbmilter.config.values import DAY
from nbmilter.errors import StoreError
from nbmilter.imap.accounts import Account, AccountList
from nbmilter.imap.connection.slots import ConnectionSlot, by_slot, first_sync_share, slot_of
from nbmilter.imap.failures import Cause
from nbmilter.imap.polling.idle import watch
from nbmilter.imap.polling.poller import Poller
from nbmilter.imap.push.receiver import PushReceiver
from nbmilter.imap.retry import report
from nbmilter.learning.mailbox.claims import LessonRoute, SkipCause
from nbmilter.learning.trainer import Trainer
from nbmilter.metrics import IMAP_ERRORS, IMAP_LAG, IMAP_LESSONS, IMAP_SKIPPED
from nbmilter.people.names import folded
from nbmilter.records import Label
from nbmilter.store.clock import trusted_now
from nbmilter.store.imap_state import drop_accounts_unread_since, read_times
from nbmilter.store.sql.database import Database

_KEEP_UNREAD = 365 * DAY
_LAG_SECONDS = 10
_LAST_LESSONS_SECONDS = 3


def serve(
    settings: Settings,
    database: Database,
    push_socket: socket.socket | None,
    stop: threading.Event,
) -> None:
    """Block until `stop`. A pass that is under way is not waited for: the next one resumes it."""
    _show_counters()
    trainer, teacher = Trainer(settings, database), None
    threads = _AccountThreads(settings, database, trainer, stop)
    if push_socket:
        receiver = PushReceiver(settings, trainer, push_socket, stop, threads.wake)
        _start(database, receiver.receive)
        teacher = _start(database, receiver.teach_waiting)
    if settings.imap.accounts:
        _start(database, threads.run)
    stop.wait()
    if teacher:
        teacher.join(_LAST_LESSONS_SECONDS)


def _show_counters() -> None:
    """Prometheus cannot see a counter's first increase unless it has seen the zero."""
    for kind in Cause:
        IMAP_ERRORS.labels(kind)
    for cause in get_args(SkipCause):
        IMAP_SKIPPED.labels(cause)
    for label in Label:
        for route in get_args(LessonRoute):
            IMAP_LESSONS.labels(label, route)


def _start(database: Database, work: Callable[[], None]) -> threading.Thread:
    def run() -> None:
        try:
            work()
        finally:
            database.close()

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    return thread


class _AccountThreads:
    """Keeps the threads in step with the lists of users, and the lag metric current."""

    def __init__(
        self, settings: Settings, database: Database, trainer: Trainer, stop: threading.Event
    ) -> None:
        self._settings = settings
        self._database = database
        self._trainer = trainer
        self._stop = stop
        self._account_list = AccountList(settings.imap)
        self._pollers: dict[ConnectionSlot, Poller] = {}
        self._watches: dict[Account, threading.Event] = {}
        self._listed_since: dict[int, float] = {}
        self._accounts_of: dict[str, list[Account]] = {}

    def wake(self, user: str) -> None:
        """Read this user's accounts next."""
        for account in self._accounts_of.get(folded(user), ()):
            self._pollers[slot_of(account)].wake(account)

    def run(self) -> None:
        interval = self._settings.imap.poll_seconds
        refresh_at = 0.0
        while not self._stop.is_set():
            try:
                if time.monotonic() >= refresh_at:
                    refresh_at = time.monotonic() + interval
                    self._refresh()
                self._measure_lag()
            except StoreError:
                pass  # The pollers report it.
            except Exception as error:
                report("accounts", error)
            self._stop.wait(min(interval, _LAG_SECONDS))
        self._assign([])

    def _refresh(self) -> None:
        accounts, failures = self._account_list.read()
        for failure in failures:
            report("accounts", failure)
        self._assign(accounts)
        drop_accounts_unread_since(self._database, trusted_now(self._database) - _KEEP_UNREAD)

    def _assign(self, accounts: list[Account]) -> None:
        self._listed_since = {it.id: self._listed_since.get(it.id, time.time()) for it in accounts}
        slots = by_slot(accounts)
        for slot in slots.keys() - self._pollers.keys():
            self._pollers[slot] = Poller(
                self._settings, self._database, self._trainer, slot, self._stop
            )
            _start(self._database, self._pollers[slot].run)
        share = first_sync_share(self._settings.imap, accounts)
        for slot, poller in self._pollers.items():
            poller.assign(slots.get(slot, ()), share)
        accounts_of: dict[str, list[Account]] = {}
        for account in accounts:
            accounts_of.setdefault(folded(account.user), []).append(account)
        self._accounts_of = accounts_of
        idlers = {account for account in accounts if account.entry.idle}
        for account in self._watches.keys() - idlers:
            self._watches.pop(account).set()
        for account in idlers - self._watches.keys():
            stop = self._watches[account] = threading.Event()
            wake = partial(self._pollers[slot_of(account)].wake, account)
            _start(self._database, partial(watch, account, self._settings.imap, wake, stop))

    def _measure_lag(self) -> None:
        read_at = read_times(self._database)
        times = [read_at.get(account, since) for account, since in self._listed_since.items()]
        IMAP_LAG.set(max(time.time() - min(times), 0) if times else 0)
