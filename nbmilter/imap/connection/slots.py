"""Sharing out the accounts, so that no server has more than four connections from our passes.

A slot reads one account at a time, under a lock in the database. The limit therefore holds across
hosts, reloads and `imap sync`, and no account is read by two of them at once.
"""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager

from msgspec import Struct

from nbmilter.config.imap import ImapSettings
from nbmilter.imap.accounts import Account
from nbmilter.learning.eviction import MOST_LESSONS_A_CLASS
from nbmilter.store.imap_state import digest
from nbmilter.store.sql.database import Database

CONNECTIONS_A_SERVER = 4
_SMALLEST_SHARE = 100


class ConnectionSlot(Struct, frozen=True):
    """One of the four connections that passes may have to a server."""

    server: str
    number: int

    def lock(self, database: Database, *, wait: bool = False) -> AbstractContextManager[bool]:
        server = digest(self.server.encode()) & 0xFFFFFFFF
        return database.exclusive(f"imap-{server:08x}-{self.number}", wait=wait)


def slot_of(account: Account) -> ConnectionSlot:
    return ConnectionSlot(str(account.entry.server), account.id % CONNECTIONS_A_SERVER)


def by_slot(accounts: Iterable[Account]) -> dict[ConnectionSlot, list[Account]]:
    slots: dict[ConnectionSlot, list[Account]] = {}
    for account in accounts:
        slots.setdefault(slot_of(account), []).append(account)
    return slots


def first_sync_share(settings: ImapSettings, accounts: Sequence[Account]) -> int:
    """Fetch no more from many accounts than the ledger would keep."""
    share = max(MOST_LESSONS_A_CLASS // max(len(accounts), 1), _SMALLEST_SHARE)
    return min(settings.first_sync_messages, share)
