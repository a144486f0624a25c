"""The page's operators, their sessions and recent attempts to log in, shared by all hosts."""

import time

from nbmilter.store.domains import WHOLE_SITE, Domains
from nbmilter.store.marks import write_mark
from nbmilter.store.sql.database import Database


class OperatorStore:
    """The tables of operators, sessions and login attempts."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def names(self) -> list[str]:
        return self._database.column("SELECT name FROM web_accounts ORDER BY name")

    def domains(self) -> dict[str, Domains]:
        """Return every operator's domains, in the order of their names."""
        rows = self._database.rows("SELECT name, domains FROM web_accounts ORDER BY name")
        return {name: Domains.of(domains.split()) for name, domains in rows}

    def set_domains(self, name: str, domains: Domains) -> None:
        query = "UPDATE web_accounts SET domains = ? WHERE name = ?"
        self._database.execute(query, (" ".join(domains.names), name))

    def password_hash(self, name: str) -> str | None:
        query = "SELECT password_hash FROM web_accounts WHERE name = ?"
        found: str | None = self._database.value(query, (name,))
        return found

    def put(self, name: str, password_hash: str, domains: Domains | None = None) -> None:
        """Set a password, end the account's sessions and lift any lock-out.

        Without `domains`, the account keeps those that it has.
        """
        with self._database.transaction():
            domains = domains or self.domains().get(name, WHOLE_SITE)
            self.remove(name)
            row = name, password_hash, " ".join(domains.names)
            self._database.insert("web_accounts", "name, password_hash, domains", [row])
            self._database.execute("DELETE FROM web_attempts")

    def remove(self, name: str) -> bool:
        return self._database.execute("DELETE FROM web_accounts WHERE name = ?", (name,)) > 0

    def start_session(self, digest: str, name: str, password_hash: str, seconds: float) -> bool:
        """Fails if the password has been changed since `password_hash` was read."""
        now = time.time()
        with self._database.transaction():
            self._database.execute("DELETE FROM web_sessions WHERE expires_at < ?", (now,))
            return bool(
                self._database.execute(
                    "INSERT INTO web_sessions (digest, account, expires_at) "
                    "SELECT ?, name, ? FROM web_accounts WHERE name = ? AND password_hash = ?",
                    (digest, now + seconds, name, password_hash),
                )
            )

    def session_account(self, digest: str) -> tuple[str, Domains] | None:
        for name, domains in self._database.rows(
            "SELECT name, domains FROM web_sessions JOIN web_accounts ON name = account "
            "WHERE digest = ? AND expires_at > ?",
            (digest, time.time()),
        ):
            return name, Domains.of(domains.split())
        return None

    def end_session(self, digest: str) -> None:
        self._database.execute("DELETE FROM web_sessions WHERE digest = ?", (digest,))

    def admit_attempt(self, client: str, seconds: float, per_client: int, in_all: int) -> bool:
        """Count an attempt, unless the last `seconds` have had too many."""
        now = time.time()

        def has_room() -> bool:
            query = "SELECT client FROM web_attempts WHERE made_at >= ?"
            clients = self._database.column(query, (now - seconds,))
            return len(clients) < in_all and clients.count(client) < per_client

        # A flood is turned away without the write lock, which the quarantine needs.
        if not has_room():
            return False
        with self._database.transaction():
            # Writing one row first makes simultaneous attempts take turns.
            write_mark(self._database, "last_login_attempt", str(now))
            if not has_room():
                return False
            self._database.execute("DELETE FROM web_attempts WHERE made_at < ?", (now - seconds,))
            self._database.insert("web_attempts", "client, made_at", [(client, now)])
        return True

    def forget_attempts(self, client: str) -> None:
        self._database.execute("DELETE FROM web_attempts WHERE client = ?", (client,))
