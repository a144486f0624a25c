"""Limits on how often somebody may do something, shared by all hosts."""

import hashlib
import time
from typing import NamedTuple

from nbmilter.store.sql.database import Database


class Ration(NamedTuple):
    """At most so many uses in so many seconds."""

    name: str
    uses: int
    seconds: float


class RationStore:
    """Counts uses. It keeps only a digest of who made them."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def take(self, ration: Ration, who: str) -> bool:
        """Count a use and return True, unless the ration is used up."""
        now, digest = time.time(), _digest(ration, who)
        with self._database.transaction():
            self._database.execute("DELETE FROM web_rations WHERE free_at < ?", (now,))
            used = self._database.column("SELECT slot FROM web_rations WHERE digest = ?", (digest,))
            # Two hosts cannot both insert one slot, so the limit holds without a lock.
            insert = "INSERT INTO web_rations (digest, slot, free_at) VALUES (?, ?, ?)"
            return any(
                self._database.execute(
                    f"{insert} ON CONFLICT DO NOTHING", (digest, slot, now + ration.seconds)
                )
                for slot in set(range(ration.uses)).difference(used)
            )

    def give_back(self, ration: Ration, who: str) -> None:
        """Forget the latest use."""
        self._database.execute(
            "DELETE FROM web_rations WHERE digest = ? "
            "AND free_at = (SELECT MAX(free_at) FROM web_rations WHERE digest = ?)",
            [_digest(ration, who)] * 2,
        )


def _digest(ration: Ration, who: str) -> str:
    return hashlib.sha256(ascii((ration.name, who)).encode()).hexdigest()
