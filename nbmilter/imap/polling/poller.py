"""The daemon's thread for one slot: it reads each account when its turn comes or it is woken."""

import logging
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass

from nbmilter.config.settings import Settings
from nbmilter.imap.accounts import Account
from nbmilter.imap.connection.session import ImapSession
from nbmilter.imap.connection.slots import ConnectionSlot
from nbmilter.imap.failures import Cause
from nbmilter.imap.polling.account_pass import AccountPass
from nbmilter.imap.retry import next_wait, report
from nbmilter.learning.trainer import Trainer
from nbmilter.store.imap_state import MailboxStore
from nbmilter.store.sql.database import Database

log = logging.getLogger(__name__)

_BUSY_SLOT_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 60


@dataclass
class _Turn:
    account: Account
    at: float = 0
    last_wait: float = 0
    woken: bool = False


class Poller:
    """Reads the accounts of one connection slot, each in its turn."""

    def __init__(
        self,
        settings: Settings,
        database: Database,
        trainer: Trainer,
        slot: ConnectionSlot,
        stop: threading.Event,
    ) -> None:
        self._settings = settings
        self._database = database
        self._trainer = trainer
        self._slot = slot
        self._stop = stop
        self._turns: dict[Account, _Turn] = {}
        self._most = 0
        self._news = threading.Event()
        self._last_wait = 0.0

    def assign(self, accounts: Sequence[Account], first_sync_share: int) -> None:
        self._most = first_sync_share
        self._turns = {account: self._turns.get(account) or _Turn(account) for account in accounts}
        self._news.set()

    def wake(self, account: Account) -> None:
        """Read this account next, unless it is waiting out a failure."""
        if turn := self._turns.get(account):
            turn.woken = True
            self._news.set()

    def run(self) -> None:
        while not self._stop.is_set():
            self._news.clear()
            turn = min(self._turns.values(), key=_start_of, default=None)
            delay = _start_of(turn) - time.monotonic() if turn else None
            if turn and delay is not None and delay <= 0:
                self._take(turn)
            else:
                self._news.wait(delay)

    def _take(self, turn: _Turn) -> None:
        try:
            with self._slot.lock(self._database) as is_free:
                if is_free:
                    turn.at = time.monotonic() + self._read_if_due(turn)
                    turn.last_wait = self._last_wait = 0
            if not is_free:
                self._stop.wait(_BUSY_SLOT_SECONDS)
        except Exception as error:
            kind = report(turn.account, error)
            turn.last_wait = next_wait(kind, turn.last_wait)
            turn.at = time.monotonic() + turn.last_wait
            if kind in (Cause.CONNECT, Cause.BUSY, Cause.STORE):
                # The slot's other accounts would most likely fare no better.
                self._last_wait = min(next_wait(kind, self._last_wait), _LONGEST_PAUSE_SECONDS)
                self._stop.wait(self._last_wait)

    def _read_if_due(self, turn: _Turn) -> float:
        """Return the seconds until the account's next turn."""
        account, interval = turn.account, self._settings.imap.poll_seconds
        if not (turn.woken or turn.last_wait):
            state = MailboxStore(self._database, account.id, account.user).state()
            # Another host, or `imap sync`, may have been there.
            if state and 0 <= (age := time.time() - state.read_at) < interval:
                return interval - age
        turn.woken = False
        with ImapSession(account, self._settings.imap) as session:
            done = AccountPass(
                self._settings, self._database, self._trainer, session, self._most
            ).run()
        if done.fetched or done.first_sync:
            log.info("imap: %s: learned %s", account, done.tally)
        return interval


def _start_of(turn: _Turn) -> float:
    return -1 if turn.woken and not turn.last_wait else turn.at
