"""The forms of the last few minutes and their results, shared by all hosts."""

import time

from nbmilter.store.sql.database import Database

_KEEP_SECONDS = 300


class SubmissionStore:
    """Lets one request carry out a form, and keeps its result for any that repeat it."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def claim(self, digest: str) -> bool:
        """Return whether this is the first request with that form."""
        now = time.time()
        with self._database.transaction():
            expiry = "DELETE FROM web_submissions WHERE made_at < ?"
            self._database.execute(expiry, (now - _KEEP_SECONDS,))
            claim = "INSERT INTO web_submissions (digest, made_at) VALUES (?, ?)"
            return self._database.execute(f"{claim} ON CONFLICT DO NOTHING", (digest, now)) > 0

    def result(self, digest: str) -> bytes | None:
        query = "SELECT result FROM web_submissions WHERE digest = ?"
        found: bytes | None = self._database.value(query, (digest,))
        return found

    def finish(self, digest: str, result: bytes | None) -> None:
        """Without a result, the form can be sent again."""
        if result is None:
            self._database.execute("DELETE FROM web_submissions WHERE digest = ?", (digest,))
        else:
            query = "UPDATE web_submissions SET result = ? WHERE digest = ?"
            self._database.execute(query, (result, digest))

    def clear(self) -> None:
        self._database.execute("DELETE FROM web_submissions")
