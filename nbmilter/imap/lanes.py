"""Sharing out the accounts, so that no server has more than four connections from our passes.

A lane reads one account at a time, under a lock in the database. The limit therefore holds across
hosts, reloads and `imap sync`, and no account is read by two of them at once.
"""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager

from msgspec import Struct

from nbmilter.config.imap import ImapSettings
from nbmilter.engine.eviction import MOST_LESSONS_A_CLASS
from nbmilter.imap.accounts import Account
from nbmilter.store.database import Database
from nbmilter.store.imap_state import digest

CONNECTIONS_A_SERVER = 4
_SMALLEST_SHARE = 100


class Lane(Struct, frozen=True):
    server: str
    number: int

    def lock(self, database: Database, *, wait: bool = False) -> AbstractContextManager[bool]:
        server = digest(self.server.encode()) & 0xFFFFFFFF
        return database.exclusive(f"imap-{server:08x}-{self.number}", wait=wait)


def lane_of(account: Account) -> Lane:
    return Lane(str(account.entry.server), account.id % CONNECTIONS_A_SERVER)


def by_lane(accounts: Iterable[Account]) -> dict[Lane, list[Account]]:
    lanes: dict[Lane, list[Account]] = {}
    for account in accounts:
        lanes.setdefault(lane_of(account), []).append(account)
    return lanes


def first_sync_share(settings: ImapSettings, accounts: Sequence[Account]) -> int:
    """Fetch no more from many accounts than the ledger would keep."""
    share = max(MOST_LESSONS_A_CLASS // max(len(accounts), 1), _SMALLEST_SHARE)
    return min(settings.first_sync_messages, share)
