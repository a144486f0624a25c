"""Why an account could not be read."""

from enum import StrEnum

from nbmilter.errors import NbmilterError
from nbmilter.text import printable

_LONGEST_TEXT = 400


class Cause(StrEnum):
    """The `kind` label of nbmilter_imap_errors."""

    CONNECT = "connect"
    TLS = "tls"
    SECRET = "secret"
    LOGIN = "login"
    SESSION = "session"
    BUSY = "busy"
    USERS = "users"
    STORE = "store"
    PUSH = "push"
    INTERNAL = "internal"


class ImapError(NbmilterError):
    """A failure to read an account. Its text may quote a server, so it is made printable."""

    def __init__(self, kind: Cause, text: str, fix: str = "") -> None:
        self.kind = kind
        self.text = printable(text[:_LONGEST_TEXT])
        self.fix = fix
        super().__init__(f"{self.text}; {fix}" if fix else self.text)


class SearchRefusedError(ImapError):
    """The server is well, but will not run a search of this kind."""
