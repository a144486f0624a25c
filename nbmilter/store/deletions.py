"""Held copies that were deleted a moment ago. They are hidden, and can still be restored."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec import msgpack

from nbmilter.mail.addresses import mailbox_of, mentioned_addresses
from nbmilter.records import Vote
from nbmilter.store.held import HeldStore
from nbmilter.store.sql.database import Database, SqlRow

_FINAL = ""


class Deletion(NamedTuple):
    """One act of deleting, which is undone as a whole."""

    id: str
    deleted_by: str
    purge_at: float
    vote: Vote | None


class DeletedCopies(NamedTuple):
    """Copies of one message whose deletion is final, and what it is to teach."""

    id: str
    recipients: list[str]
    vote: Vote | None


class DeletionStore:
    """Hides, restores and hands over for removal."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._held = HeldStore(database)

    def hide(self, deletion: Deletion, id: str, recipients: Sequence[str]) -> list[str]:
        """Return the recipients whose copies were still there, and were not being released."""
        vote = msgpack.encode(deletion.vote) if deletion.vote else None
        with self._database.transaction():
            free = sorted(self._held.lock_free_copies(id, recipients))
            self._database.execute_many(
                "UPDATE held_copies SET deletion = ?, deleted_by = ?, purge_at = ?, "
                "deletion_vote = ? WHERE id = ? AND recipient = ?",
                [
                    (deletion.id, deletion.deleted_by, deletion.purge_at, vote, id, to)
                    for to in free
                ],
            )
        return free

    def restore(self, deletion: str, deleted_by: str) -> dict[str, list[str]]:
        """Return the recipients whose copies are back, by message."""
        rows = []
        if deletion != _FINAL:
            with self._database.transaction():
                theirs = "deletion = ? AND deleted_by = ?"
                rows = self._database.rows(
                    f"SELECT id, recipient FROM held_copies WHERE {theirs} "
                    f"ORDER BY id, recipient{self._database.for_update}",
                    (deletion, deleted_by),
                )
                self._database.execute(
                    "UPDATE held_copies SET deletion = NULL, deleted_by = NULL, purge_at = NULL, "
                    f"deletion_vote = NULL WHERE {theirs}",
                    (deletion, deleted_by),
                )
        return _by_message(rows)

    def undoable(self, deleted_by: str) -> list[tuple[str, int]]:
        """List a person's deletions that are not final, with their messages counted, last first."""
        rows = self._database.rows(
            "SELECT deletion, COUNT(DISTINCT id) FROM held_copies WHERE deletion IS NOT NULL "
            "AND deletion <> ? AND deleted_by = ? GROUP BY deletion ORDER BY MAX(purge_at) DESC",
            (_FINAL, deleted_by),
        )
        return [(deletion, count) for deletion, count in rows]

    def any_due(self, now: float) -> bool:
        query = "SELECT 1 FROM held_copies WHERE deletion IS NOT NULL AND purge_at <= ? LIMIT 1"
        return bool(self._database.rows(query, (now,)))

    def make_final(self, now: float) -> list[DeletedCopies]:
        """End the undo of what is due, and list all that waits for its removal."""
        self._database.execute(
            "UPDATE held_copies SET deletion = ? WHERE deletion IS NOT NULL AND purge_at <= ?",
            (_FINAL, now),
        )
        found: dict[tuple[str, bytes | None], list[str]] = {}
        for id, vote, recipient in self._database.rows(
            "SELECT id, deletion_vote, recipient FROM held_copies WHERE deletion = ?", (_FINAL,)
        ):
            found.setdefault((id, vote), []).append(recipient)
        return [
            DeletedCopies(id, recipients, msgpack.decode(vote, type=Vote) if vote else None)
            for (id, vote), recipients in found.items()
        ]

    def erase(self, mailbox: str) -> None:
        """Remove now, and without a lesson, what a person deleted, wrote or was sent."""
        rows = self._database.rows(
            "SELECT id, recipient, deleted_by, sender, author_address, author "
            "FROM held_copies JOIN held USING (id) WHERE deletion IS NOT NULL"
        )
        theirs = [
            (id, recipient)
            for id, recipient, *people, author in rows
            if mailbox in map(mailbox_of, (recipient, *people, *mentioned_addresses(author)))
        ]
        for id, recipients in _by_message(theirs).items():
            self._held.remove(id, recipients)


def _by_message(copies: Iterable[SqlRow]) -> dict[str, list[str]]:
    recipients: dict[str, list[str]] = {}
    for id, recipient in copies:
        recipients.setdefault(id, []).append(recipient)
    return recipients
