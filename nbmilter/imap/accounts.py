"""The accounts that the settings stand for, and their secrets. Both are read anew when needed."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from nbmilter.config.imap import AccountSettings, ImapSettings, check_user_name
from nbmilter.imap.failures import Cause, ImapError
from nbmilter.people.names import is_listed
from nbmilter.store.imap_state import digest


class Account(Struct, frozen=True):
    """One mailbox on one server."""

    entry: AccountSettings
    login: str  # Whose mailbox it is. A master user logs in on this user's behalf.

    @property
    def user(self) -> str:
        return self.entry.user or self.login

    @property
    def id(self) -> int:
        return digest(str(self).encode())

    def is_among(self, patterns: Sequence[str]) -> bool:
        return is_listed(self.user, patterns) or is_listed(self.login, patterns)

    def __str__(self) -> str:
        return f"{self.login} on {self.entry.server}"


class AccountList:
    """The accounts to read. If a list of users cannot be read, its last users are kept."""

    def __init__(self, settings: ImapSettings) -> None:
        self._settings = settings
        self._logins: dict[AccountSettings, list[str]] = {}

    def read(self) -> tuple[list[Account], list[ImapError]]:
        accounts: dict[int, Account] = {}
        failures = []
        # A user's own entry wins over a list that has the user too.
        for entry in sorted(self._settings.accounts, key=lambda entry: entry.is_master):
            try:
                self._logins[entry] = _logins(entry, self._settings.timeout_seconds)
            except ImapError as error:
                failures.append(error)
            for login in self._logins.get(entry, ()):
                account = Account(entry, login)
                accounts.setdefault(account.id, account)
        ignored = self._settings.ignore_users
        return [it for it in accounts.values() if not it.is_among(ignored)], failures


def read_secret(entry: AccountSettings, timeout: float) -> str:
    """Return the password or the token. No error repeats any of it."""
    if entry.password_file:
        source = f"password_file {entry.password_file}"
        secret = _read(entry.password_file, Cause.SECRET, source).strip("\r\n")
    else:
        assert entry.token_command
        source = f"token_command {entry.token_command[0]}"
        secret = _run(entry.token_command, timeout, Cause.SECRET, source).strip()
    if not secret or any(control in secret for control in "\0\r\n"):
        raise ImapError(Cause.SECRET, f"{source}: expected one line, with the secret alone")
    return secret


def _logins(entry: AccountSettings, timeout: float) -> list[str]:
    if entry.users_file:
        source = f"users_file {entry.users_file}"
        text = _read(entry.users_file, Cause.USERS, source)
    elif entry.users_command:
        source = f"users_command {entry.users_command[0]}"
        text = _run(entry.users_command, timeout, Cause.USERS, source)
    else:
        return [entry.username]
    logins = []
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if line and not line.startswith("#"):
            try:
                # A passwd-file serves as a list. Its other fields must never be shown.
                logins.append(check_user_name(line.partition(":")[0]))
            except ValueError:
                problem = f"{source}, line {number}: expected one user name"
                raise ImapError(Cause.USERS, problem) from None
    return logins


def _read(path: Path, kind: Cause, source: str) -> str:
    try:
        return _decode(path.read_bytes(), kind, source)
    except OSError as error:
        is_credential = "$CREDENTIALS_DIRECTORY" in path.parts
        fix = "outside the service, set CREDENTIALS_DIRECTORY to the directory that has the file"
        raise ImapError(kind, f"{source}: {error.strerror}", fix if is_credential else "") from None


def _run(command: Sequence[str], timeout: float, kind: Cause, source: str) -> str:
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=timeout
        )
    except OSError as error:
        raise ImapError(kind, f"{source}: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise ImapError(kind, f"{source}: not done after {timeout:g} seconds") from None
    if done.returncode:
        # What it printed may hold a secret.
        fix = "run it as the service's user to see why"
        raise ImapError(kind, f"{source}: exit status {done.returncode}", fix)
    return _decode(done.stdout, kind, source)


def _decode(data: bytes, kind: Cause, source: str) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ImapError(kind, f"{source}: expected UTF-8 text") from None
