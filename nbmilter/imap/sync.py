"""One pass over many accounts, for `imap sync` and `doctor`."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from queue import SimpleQueue
from typing import TypeVar

from nbmilter.config.imap import AccountSettings
from nbmilter.config.settings import Settings
from nbmilter.imap.accounts import Account
from nbmilter.imap.connection.session import ImapSession
from nbmilter.imap.connection.slots import by_slot, slot_of
from nbmilter.imap.failures import Cause, ImapError
from nbmilter.imap.polling.account_pass import AccountPass, PassResult, Progress, no_progress
from nbmilter.learning.trainer import Trainer
from nbmilter.store.sql.database import Database

T = TypeVar("T")


def sync_accounts(
    settings: Settings,
    database: Database,
    trainer: Trainer,
    accounts: Sequence[Account],
    most: int,
    *,
    dry_run: bool = False,
    afresh: bool = False,
    progress: Progress = no_progress,
) -> Iterator[tuple[Account, PassResult | ImapError]]:
    """Yield each account's result as it comes, then refit if that is due."""
    with nullcontext() if dry_run else trainer.batch() as batch:

        def read(account: Account) -> PassResult:
            with (
                slot_of(account).lock(database, wait=True),
                ImapSession(account, settings.imap) as session,
            ):
                account_pass = AccountPass(
                    settings, database, trainer, session, most, afresh=afresh
                )
                return account_pass.preview() if dry_run else account_pass.run(progress, batch)

        yield from for_each_account(accounts, read, database.close)


def for_each_account(
    accounts: Sequence[Account],
    work: Callable[[Account], T],
    end_thread: Callable[[], None] = lambda: None,
) -> Iterator[tuple[Account, T | ImapError]]:
    """Work through the slots side by side. An account that fails does not stop the others."""
    results: SimpleQueue[tuple[Account, T | ImapError] | Exception] = SimpleQueue()

    def run(slot: list[Account]) -> None:
        # Waiting out a dead server once for each user of a list could take hours.
        unreachable: dict[AccountSettings, ImapError] = {}
        try:
            for account in slot:
                try:
                    results.put((account, unreachable.get(account.entry) or work(account)))
                except ImapError as error:
                    if error.kind is Cause.CONNECT:
                        unreachable[account.entry] = error
                    results.put((account, error))
        except Exception as error:
            results.put(error)
        finally:
            end_thread()

    # Daemon threads, so that Ctrl-C need not wait for a server.
    for slot in by_slot(accounts).values():
        threading.Thread(target=run, args=(slot,), daemon=True).start()
    for _ in accounts:
        if isinstance(result := results.get(), Exception):
            raise result
        yield result
