"""Settings of the web page and the digests."""

import re
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec import Meta, field

from nbmilter.config.values import Address, Count, Days, Network, Section, about

_URL = re.compile(
    r"https?://(?:[A-Za-z0-9_.-]+|\[[0-9A-Fa-f:.]+\])(?::[0-9]{1,5})?(?:/[\w~-][\w.~-]*)*/?",
    re.ASCII,
)
_TIME_OF_DAY = re.compile(r"(?:[01]?[0-9]|2[0-3]):[0-5][0-9]")
_ATOM = r"[\w!#$%&'*+/=?^`{|}~-]+"
PLAIN_ADDRESS = re.compile(rf"(?!.*=\?){_ATOM}(?:\.{_ATOM})*@[\w-]+(?:\.[\w-]+)*")
"""An address that needs no quoting, in an envelope or in a header, where `=?` starts a code."""

LanguageCode = Literal["en", "de"]


class WebSettings(Section, frozen=True):
    """The `web` section."""

    listen: Annotated[Address | None, about("Where the page is served: 127.0.0.1:10080.")] = None
    url: Annotated[
        str | None,
        about(
            "Where people reach it, such as https://mail.example.org/spam/ behind a reverse "
            "proxy. Digests link here. null: http:// and the address in listen."
        ),
    ] = None
    trusted_proxies: Annotated[
        tuple[Network, ...], about("Whose X-Forwarded-For and X-Forwarded-Proto are believed.")
    ] = (Network("127.0.0.0/8"), Network("::1/128"))
    session_hours: Annotated[
        Annotated[float, Meta(gt=0, le=8760)], about("A login lasts this long.")
    ] = 12
    show_delivered_text: Annotated[
        bool,
        about(
            "Let operators read the text of mail that was not held, in the history and in lists "
            "of lessons, also by command. Headers and clues are always shown."
        ),
    ] = False
    audit_keep_days: Annotated[Days, about("How long the record of who did what is kept.")] = 365

    def __post_init__(self) -> None:
        if self.url is not None and not _URL.fullmatch(self.url):
            raise ValueError("url: expected http(s)://HOST[:PORT][/PATH], without a query")

    @property
    def base_url(self) -> str | None:
        """The page's address without a final slash, if it is known."""
        if self.url:
            return self.url.rstrip("/")
        if self.listen and not self.listen.path and self.listen.host not in ("0.0.0.0", "::"):
            return f"http://{self.listen}"
        return None

    @property
    def path_prefix(self) -> str:
        return urlsplit(self.url or "").path.rstrip("/")


class DigestSettings(Section, frozen=True):
    """The `digest` section."""

    mailboxes_file: Annotated[
        Path | None,
        about(
            "The site's mailboxes, for digests, thresholds, lists and choices: "
            "a line for each, with ADDRESS, or with ALIAS and then ADDRESS."
        ),
    ] = None
    mailboxes_command: Annotated[
        tuple[str, ...],
        about(
            "Or a command that reads recipients and prints such lines: "
            "[postmap, -q, '-', 'hash:/etc/postfix/digest']."
        ),
    ] = ()
    operator: Annotated[
        str | None,
        about(
            "Gets the digest of all other held mail. Setting this, the file or the command "
            "turns digests on. null: postmaster at hostname."
        ),
    ] = None
    sender: Annotated[
        str | None, about("The address that digests come from. null: postmaster at hostname.")
    ] = None
    times: Annotated[
        tuple[str, ...],
        about("When they are sent each day, in the host's time zone. [] turns digests off."),
    ] = ("07:00",)
    link_days: Annotated[Days, about("A digest's link works for this long.")] = 7
    max_listed: Annotated[
        Count, about("A digest lists this many messages and counts the rest.")
    ] = 100
    language: Annotated[
        LanguageCode, about("The language of digests and of recipients' pages: en or de.")
    ] = "en"
    languages: Annotated[
        dict[str, LanguageCode],
        about("Another for some domains or mailboxes: {example.de: de, ann@example.de: en}."),
    ] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.mailboxes_file and self.mailboxes_command:
            raise ValueError("set mailboxes_file or mailboxes_command, not both")
        for name, address in (("operator", self.operator), ("sender", self.sender)):
            if address is not None and not PLAIN_ADDRESS.fullmatch(address):
                raise ValueError(f"{name}: expected an address, got {address!r}")
        for time in self.times:
            if not _TIME_OF_DAY.fullmatch(time):
                raise ValueError(f"times: expected a time such as '07:00', got {time!r}")
        for name in self.languages:
            if not PLAIN_ADDRESS.fullmatch(name if "@" in name else f"anyone@{name}"):
                raise ValueError(f"languages: expected a domain or an address, got {name!r}")

    def language_of(self, mailbox: str) -> LanguageCode:
        chosen = {name.lower(): code for name, code in self.languages.items()}
        mailbox = mailbox.lower()
        return chosen.get(mailbox) or chosen.get(mailbox.rpartition("@")[2], self.language)

    @property
    def has_mailboxes(self) -> bool:
        return bool(self.mailboxes_file or self.mailboxes_command)

    @property
    def is_used(self) -> bool:
        return bool(self.times) and (self.has_mailboxes or self.operator is not None)
