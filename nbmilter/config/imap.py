"""Settings for learning from IMAP folders."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from nbmilter.config.values import Address, Seconds, Section, about

Names = tuple[Annotated[str, Meta(min_length=1)], ...]
Command = Annotated[tuple[str, ...], Meta(min_length=1)]

REPORT_BOXES = (
    *("abuse", "spam", "junk", "phish", "phishing", "ham", "notspam", "not-spam", "nospam"),
    *("report-spam", "reportspam", "spam-report*", "spamreport*", "learn-spam", "learn-ham"),
)
# RFC 2142, 4 and 5, and mailboxes that filters and feedback loops deliver to.
_ROLE_USERS = (
    *REPORT_BOXES,
    *("noc", "security", "postmaster", "hostmaster", "usenet", "news", "webmaster", "www"),
    *("uucp", "ftp", "mailer-daemon", "spamtrap", "quarantine", "virusalert", "fbl"),
)
# RFC 2142, 3. Staff open all that arrives there, but their corrections are as good as anyone's.
_BUSINESS_USERS = ("info", "marketing", "sales", "support")


def check_user_name(name: str) -> str:
    if not name or not name.isprintable() or " " in name:
        raise ValueError(f"expected a user name without spaces, got {name!r}")
    return name


class FolderSettings(Section, frozen=True):
    """Folders whose meaning the operator sets."""

    junk: Annotated[Names, about("More folders that hold spam, by their full names.")] = ()
    archive: Annotated[Names, about("More folders whose read mail is good, as in Inbox.")] = ()
    ignore: Annotated[Names, about("More folders that teach nothing, as Trash does.")] = ()
    learn_spam: Annotated[
        Names, about("Mail put here, or the mail that it forwards, is learned as spam.")
    ] = ()
    learn_ham: Annotated[Names, about("The same for good mail.")] = ()

    def __post_init__(self) -> None:
        names = self.all_names()
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"{twice[0]!r} is named twice")

    def all_names(self) -> Names:
        return (*self.junk, *self.archive, *self.ignore, *self.learn_spam, *self.learn_ham)


class AccountSettings(Section, frozen=True):
    """A login on an IMAP server, for one user or for a list of them."""

    host: Annotated[str, about("The server, as its certificate names it.")]
    username: Annotated[str, about("Who logs in: with a list of users, the master user.")]
    port: Annotated[
        Annotated[int, Meta(ge=1, le=65_535)] | None,
        about("null: 993 with implicit TLS, else 143."),
    ] = None
    tls: Annotated[
        Literal["implicit", "starttls", "none"], about("none is for loopback addresses only.")
    ] = "implicit"
    ca_file: Annotated[Path | None, about("PEM certificates to trust instead of the system's.")] = (
        None
    )
    password_file: Annotated[Path | None, about("Holds the password.")] = None
    token_command: Annotated[
        Command | None, about("A program and its arguments. It prints an OAuth2 access token.")
    ] = None
    users_file: Annotated[Path | None, about("The users that a master user reads, one a line.")] = (
        None
    )
    users_command: Annotated[
        Command | None, about("A program and its arguments. It prints that list.")
    ] = None
    user: Annotated[str | None, about("The name on this account's lessons. null: username.")] = None
    idle: Annotated[bool, about("Keep a connection open, to learn moves within seconds.")] = False
    folders: Annotated[FolderSettings | None, about("Replaces imap.folders.")] = None

    def __post_init__(self) -> None:
        check_user_name(self.username)
        check_user_name(self.user or self.username)
        try:
            is_local = self.server.is_local
        except ValueError:
            raise ValueError(f"host: expected a name or an address, got {self.host!r}") from None
        if self.tls == "none" and not is_local:
            raise ValueError(
                f"tls: none would send the password to {self.host} in the clear; "
                "expected implicit or starttls"
            )
        if bool(self.password_file) == bool(self.token_command):
            raise ValueError("expected one of password_file and token_command")
        if self.users_file and self.users_command:
            raise ValueError("expected only one of users_file and users_command")
        if self.is_master and (self.user or self.token_command):
            raise ValueError("a list of users goes with password_file, and without user")

    @property
    def server(self) -> Address:
        host = f"[{self.host}]" if ":" in self.host else self.host.lower()
        return Address(f"{host}:{self.port or (993 if self.tls == 'implicit' else 143)}")

    @property
    def is_master(self) -> bool:
        return bool(self.users_file or self.users_command)


class ImapSettings(Section, frozen=True):
    """The `imap` section."""

    accounts: Annotated[
        tuple[AccountSettings, ...],
        about(
            "Mailboxes to learn from, such as {host: mail.example.org, username: alice, "
            "password_file: /etc/nbmilter/alice}. docs/imap.md lists the other keys."
        ),
    ] = ()
    push_listen: Annotated[
        Address | None, about("Where Dovecot reports moves: unix:/run/nbmilter/learn.sock.")
    ] = None
    settle_days: Annotated[
        Annotated[float, Meta(ge=0, le=36_500)],
        about("Mail that was read, filed or let stand is learned at this age."),
    ] = 3
    first_sync_messages: Annotated[
        Annotated[int, Meta(ge=0)],
        about("An account's first pass learns at most this many spam, and as many ham."),
    ] = 5000
    poll_seconds: Annotated[Seconds, about("How often the daemon reads each account.")] = 300
    timeout_seconds: Annotated[
        Seconds, about("A server or a command that is silent for this long has failed.")
    ] = 60
    corrections_only: Annotated[
        Names, about("Users who teach only by correcting, as with POP3. * matches anything.")
    ] = _BUSINESS_USERS
    role_users: Annotated[
        Names, about("Mailboxes that receive reports of spam. Only their learn folders teach ham.")
    ] = _ROLE_USERS
    ignore_users: Annotated[Names, about("Users who teach nothing at all, in the same form.")] = ()
    folders: Annotated[
        FolderSettings, about("Folders that special-use flags and common names do not find.")
    ] = FolderSettings()

    def __post_init__(self) -> None:
        if self.push_listen and not self.push_listen.path:
            raise ValueError("push_listen: expected unix:/PATH, since whoever connects can teach")

    @property
    def is_used(self) -> bool:
        return bool(self.accounts or self.push_listen)
