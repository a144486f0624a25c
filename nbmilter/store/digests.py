"""Which held copies a digest has listed.

A digest takes its copies before it is sent and confirms them after, so a crash in between
cannot make it go twice. Copies that were taken but never confirmed are left to the operator.
"""

import time
from collections.abc import Sequence
from typing import NamedTuple

from nbmilter.mail.ids import first_id_at
from nbmilter.store.clock import LARGEST_STEP
from nbmilter.store.sql.database import Database, batches, marks

OPERATOR = ""
"""The reader of the copies that are nobody else's."""

_SELECT = "SELECT score, id, recipient, reader FROM held_copies JOIN held USING (id) WHERE"
_WAITING = "reader IS NULL AND deletion IS NULL AND (id < ? OR id > ?)"
_THE_COPY = "id = ? AND recipient = ?"


class HeldCopy(NamedTuple):
    """Copies sort as digests list them: the least spam-like first."""

    score: float
    id: str
    recipient: str
    former_reader: str | None


class DigestStore:
    """Tracks which digest lists each held copy."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def waiting_mailboxes(self, before: float) -> list[str]:
        query = f"SELECT DISTINCT mailbox FROM held_copies WHERE {_WAITING}"
        return self._database.column(query, _limits(before))

    def waiting(self, mailboxes: Sequence[str], before: float) -> list[HeldCopy]:
        query = f"{_SELECT} {_WAITING} AND mailbox IN"
        return [
            HeldCopy(*row) for row in self._database.rows_in(query, mailboxes, *_limits(before))
        ]

    def unconfirmed(self) -> list[HeldCopy]:
        """List the copies whose recipient's digest was refused, or was cut short by a crash."""
        query = f"{_SELECT} reader > ? AND NOT announced AND deletion IS NULL"
        return [HeldCopy(*row) for row in self._database.rows(query, (OPERATOR,))]

    def take(self, copies: Sequence[HeldCopy], reader: str) -> list[HeldCopy]:
        """Return those of `copies` that no other host's digest for `reader` took first."""
        free = "reader IS NULL" if reader != OPERATOR else "(reader IS NULL OR reader <> '')"
        taken = []
        for some in batches(_in_locking_order(copies)):
            ids = list({copy.id for copy in some})
            with self._database.transaction():
                still_free = set(
                    self._database.rows(
                        f"SELECT id, recipient FROM held_copies WHERE id IN ({marks(ids)}) AND "
                        f"{free} AND NOT announced ORDER BY id, recipient"
                        f"{self._database.for_update}",
                        ids,
                    )
                )
                ours = [copy for copy in some if (copy.id, copy.recipient) in still_free]
                self._set(ours, "reader = ?", reader)
            taken += ours
        return taken

    def confirm(self, copies: Sequence[HeldCopy]) -> None:
        self._set(copies, "announced = ?", True)

    def give_back(self, copies: Sequence[HeldCopy]) -> None:
        """Let a later digest take copies whose digest was certainly not sent."""
        for reader in {copy.former_reader for copy in copies}:
            self._set([it for it in copies if it.former_reader == reader], "reader = ?", reader)

    def mailboxes_read_by(self, reader: str) -> list[str]:
        query = "SELECT DISTINCT mailbox FROM held_copies WHERE reader = ?"
        return self._database.column(query, (reader,))

    def announced_to(self, reader: str) -> list[HeldCopy]:
        """List the copies of a reader's earlier digests that are still held."""
        query = f"{_SELECT} reader = ? AND announced AND deletion IS NULL"
        return [HeldCopy(*row) for row in self._database.rows(query, (reader,))]

    def forget_reader(self, mailbox: str) -> None:
        """Take an erased person's name off held copies."""
        query = "UPDATE held_copies SET reader = ? WHERE reader = ?"
        self._database.execute(query, (OPERATOR, mailbox))

    def _set(self, copies: Sequence[HeldCopy], assignment: str, value: object) -> None:
        for some in batches(_in_locking_order(copies)):
            with self._database.transaction():
                self._database.execute_many(
                    f"UPDATE held_copies SET {assignment} WHERE {_THE_COPY}",
                    [(value, copy.id, copy.recipient) for copy in some],
                )


def _limits(before: float) -> tuple[str, str]:
    """Mail that a leaping clock stamped with the future must not wait for that day."""
    return first_id_at(before), first_id_at(time.time() + LARGEST_STEP)


def _in_locking_order(copies: Sequence[HeldCopy]) -> list[HeldCopy]:
    return sorted(copies, key=lambda copy: (copy.id, copy.recipient))
