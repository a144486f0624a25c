"""The whole settings model, and the rules that span its sections."""

import os
import socket
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, field
from msgspec.structs import astuple, replace

from nbmilter.config.dns import AwaitedDnsSettings, DnsSettings
from nbmilter.config.doors import MilterSettings, SmtpSettings
from nbmilter.config.entries import address_or_domain
from nbmilter.config.imap import ImapSettings
from nbmilter.config.policy import PolicySettings
from nbmilter.config.submission import LoginSettings, ReportSettings
from nbmilter.config.values import Address, Count, Days, Section, about
from nbmilter.config.web import DigestSettings, WebSettings

SYSTEM_STATE_DIR = Path("/var/lib/nbmilter")
_POSTGRES_SCHEMES = ("postgresql://", "postgres://")


def _default_state_dir() -> Path:
    # Once the service is installed, a command must never train some other state by accident.
    if SYSTEM_STATE_DIR.is_dir():
        return SYSTEM_STATE_DIR
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "nbmilter"


class MetricsSettings(Section, frozen=True):
    """The `metrics` section."""

    listen: Annotated[Address | None, about("Serves /metrics, /healthz and /readyz.")] = Address(
        "127.0.0.1:9725"
    )


class QuarantineSettings(Section, frozen=True):
    """The `quarantine` section."""

    keep_days: Annotated[Days, about("Held mail is deleted after this long.")] = 30
    release_via: Annotated[
        Address | None,
        about(
            "A local smtpd that does not run this filter, for releases and digests. "
            "null: smtp.next_hop, if the proxy runs with xforward."
        ),
    ] = None


class ClassifierSettings(Section, frozen=True):
    """The `classifier` section."""

    model: Annotated[
        Literal["adaptive", "multinomial"], about("adaptive, or the textbook multinomial.")
    ] = "adaptive"
    languages: Annotated[
        tuple[str, ...], about("ISO 639-1 codes of the languages to stem and drop stop words in.")
    ] = ("en",)
    trusted_authserv_ids: Annotated[
        tuple[str, ...],
        about(
            "Your own hosts, as named at the start of their Authentication-Results headers. "
            "Only with a milter such as OpenDKIM before ours, which removes forged ones."
        ),
    ] = ()


class LedgerSettings(Section, frozen=True):
    """The `ledger` section."""

    keep_days: Annotated[Days, about("Older lessons are evicted at a refit.")] = 365
    daily_lessons_per_user: Annotated[
        Count, about("Corrections that one user may teach in 24 hours; as many agreements again.")
    ] = 100


class HistorySettings(Section, frozen=True):
    """The `history` section."""

    keep_days: Annotated[
        Annotated[float, Meta(ge=0, le=36_500)],
        about("How long verdicts, with an extract of each message, are kept. 0 keeps none."),
    ] = 7


class CorrespondentSettings(Section, frozen=True):
    """The `correspondents` section."""

    keep_days: Annotated[
        Annotated[float, Meta(ge=0, le=36_500)],
        about("How long someone stays known after a user last wrote to them. 0 notes nobody."),
    ] = 365


class LogSettings(Section, frozen=True):
    """The `log` section."""

    format: Annotated[Literal["plain", "json"], about("plain or json, on standard error.")] = (
        "plain"
    )


class Settings(Section, frozen=True):
    """A whole settings file."""

    state_dir: Annotated[
        Path,
        about(
            "The index and the SQLite database. Unset: /var/lib/nbmilter if it exists, "
            "else ~/.local/state/nbmilter."
        ),
    ] = field(default_factory=_default_state_dir)
    database: Annotated[
        str | None, about("postgresql://USER@HOST/NAME to share the state. null: SQLite.")
    ] = None
    database_password_file: Annotated[
        Path | None, about("Holds PostgreSQL's password. null: libpq's usual sources.")
    ] = None
    workers: Annotated[Count | None, about("Processes that handle mail. null: one per core.")] = (
        None
    )
    max_bytes_in_flight: Annotated[
        Count,
        about("Mail that one worker keeps in memory. More is spooled to state_dir, or deferred."),
    ] = 64 << 20
    hostname: Annotated[
        Annotated[str, Meta(pattern=r"^[A-Za-z0-9_.-]+\Z")] | None,
        about("Our name in greetings and headers. null: the machine's."),
    ] = None
    local_domains: Annotated[
        tuple[str, ...] | None, about("If set, mail for other domains is never held or rejected.")
    ] = None
    smtp: Annotated[SmtpSettings, about("The SMTP proxy.")] = SmtpSettings()
    milter: Annotated[MilterSettings, about("The milter, off unless set.")] = MilterSettings()
    policy: Annotated[PolicySettings, about("What a score leads to.")] = PolicySettings()
    quarantine: Annotated[QuarantineSettings, about("Held mail.")] = QuarantineSettings()
    classifier: Annotated[ClassifierSettings, about("The model.")] = ClassifierSettings()
    ledger: Annotated[LedgerSettings, about("The record of lessons.")] = LedgerSettings()
    history: Annotated[HistorySettings, about("Recent verdicts.")] = HistorySettings()
    correspondents: Annotated[CorrespondentSettings, about("Whom our users write to.")] = (
        CorrespondentSettings()
    )
    dns: Annotated[DnsSettings, about("Proof of senders by DKIM and SPF.")] = DnsSettings()
    reports: Annotated[ReportSettings, about("Corrections by mail.")] = ReportSettings()
    logins: Annotated[LoginSettings, about("Limits against stolen logins.")] = LoginSettings()
    imap: Annotated[ImapSettings, about("Learning from IMAP folders.")] = ImapSettings()
    web: Annotated[WebSettings, about("The web page, off unless set.")] = WebSettings()
    digest: Annotated[DigestSettings, about("Mail that lists held mail.")] = DigestSettings()
    metrics: Annotated[MetricsSettings, about("Prometheus and health checks.")] = MetricsSettings()
    log: Annotated[LogSettings, about("The daemon's log.")] = LogSettings()

    def __post_init__(self) -> None:
        if self.database is not None and not self.database.startswith(_POSTGRES_SCHEMES):
            # The value is not repeated: it may hold a password.
            raise ValueError("database: expected null or a URL that starts with postgresql://")
        for domain in self.local_domains or ():
            try:
                address_or_domain(domain)
            except ValueError as error:
                raise ValueError(f"local_domains: {error}") from None
        self.policy.check_entries(self.own_domains or ())
        for key, is_used in (("reports", self.reports.is_used), ("logins", self.logins.has_limits)):
            if is_used and not self.milter.listen:
                raise ValueError(f"{key}: only the milter is told who logged in; set milter.listen")
        if self.policy.holds_mail and self.release_route is None:
            raise ValueError(
                "quarantine.release_via: held mail could not be released; "
                "expected the address of a local smtpd that does not run this filter"
            )
        if self.quarantine.release_via and self.quarantine.release_via == self.smtp.listen:
            raise ValueError("quarantine.release_via: it is smtp.listen, so mail would loop")

    def verifying(self) -> "Settings":
        """Return the settings for `--verify`, under which a filter asks DNS and waits."""
        return replace(self, dns=AwaitedDnsSettings(*astuple(self.dns)))

    @property
    def release_route(self) -> Address | None:
        if self.quarantine.release_via:
            return self.quarantine.release_via
        return self.smtp.next_hop if self.smtp.listen and not self.smtp.faces_internet else None

    @property
    def own_domains(self) -> frozenset[str] | None:
        domains = self.local_domains
        return None if domains is None else frozenset(map(address_or_domain, domains))

    @property
    def own_name(self) -> str:
        return self.hostname or socket.gethostname()

    @property
    def processes(self) -> int:
        return self.workers or len(os.sched_getaffinity(0))
