"""Passwords and sessions. The database holds neither in a form that could be used to log in."""

import hashlib
import hmac
import ipaddress
import re
import secrets
import threading
import unicodedata

from nbmilter.errors import InputError
from nbmilter.store.domains import Domains
from nbmilter.store.sql.database import Database
from nbmilter.store.web.accounts import OperatorStore

DEFAULT_ACCOUNT = "admin"
SHORTEST_PASSWORD = 8
ATTEMPTS_PER_CLIENT = 5
ATTEMPTS_IN_ALL = 100
ATTEMPT_SECONDS = 300

_LONGEST_PASSWORD = 1000
_NAME = re.compile(r"[a-z0-9][a-z0-9_.@-]{0,63}")
# N, r and p. A hash records its own, so these can be raised without locking anyone out.
_SCRYPT_COST = (1 << 15, 8, 3)
_SCRYPT_MEMORY_LIMIT = 1 << 28
# A hash takes 32 MiB and a whole core, so only one runs at a time.
_hashing = threading.Lock()


class TooManyAttemptsError(InputError):
    """The password was not even checked."""


class Accounts:
    """Sets and checks operators' passwords, and keeps their sessions."""

    def __init__(self, database: Database) -> None:
        self.store = OperatorStore(database)

    def set_password(self, name: str, password: str, domains: Domains | None = None) -> None:
        if not _NAME.fullmatch(name):
            raise InputError(f"a name is up to 64 lower-case letters, digits or ._@-, got {name!r}")
        if not SHORTEST_PASSWORD <= len(password) <= _LONGEST_PASSWORD:
            raise InputError(
                f"a password has {SHORTEST_PASSWORD} to {_LONGEST_PASSWORD} characters"
            )
        if not password.isprintable():
            raise InputError("a password is one line of printable UTF-8 text")
        self.store.put(name, _hash(password, secrets.token_hex(16), *_SCRYPT_COST), domains)

    def log_in(self, name: str, password: str, client: str, seconds: float) -> str | None:
        """Return a new session's token, or None if the name or the password is wrong."""
        network = _network_of(client)
        limits = (ATTEMPT_SECONDS, ATTEMPTS_PER_CLIENT, ATTEMPTS_IN_ALL)
        if not self.store.admit_attempt(network, *limits):
            raise TooManyAttemptsError(
                f"Too many failed logins. Try again in {ATTEMPT_SECONDS // 60} minutes."
            )
        stored = self.store.password_hash(name)
        if stored is None:
            _hash(password, "", *_SCRYPT_COST)  # Or the delay would tell which names exist.
            return None
        _, *cost, salt, _ = stored.split("$")
        if not hmac.compare_digest(stored, _hash(password, salt, *map(int, cost))):
            return None
        self.store.forget_attempts(network)
        token = secrets.token_urlsafe(32)
        return token if self.store.start_session(_digest(token), name, stored, seconds) else None

    def account_of(self, token: str) -> tuple[str, Domains] | None:
        return self.store.session_account(_digest(token)) if token else None

    def log_out(self, token: str) -> None:
        self.store.end_session(_digest(token))


def form_token(session_token: str) -> str:
    """Return the value that proves a form to have come from one of this session's pages."""
    return _digest(f"form:{session_token}")


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def _hash(password: str, salt: str, n: int, r: int, p: int) -> str:
    # A terminal and a browser may compose the same accented letter differently.
    typed = unicodedata.normalize("NFKC", password).encode(errors="replace")
    with _hashing:
        key = hashlib.scrypt(typed, salt=salt.encode(), n=n, r=r, p=p, maxmem=_SCRYPT_MEMORY_LIMIT)
    return f"scrypt${n}${r}${p}${salt}${key.hex()}"


def _network_of(client: str) -> str:
    """One subscriber has a whole IPv6 /64."""
    return str(ipaddress.ip_network((client, 64), strict=False)) if ":" in client else client
