"""Settings that turn a score into an action."""

import re
from typing import Annotated

from msgspec import UNSET, Meta, UnsetType

from nbmilter.config.values import Section, about

Score = Annotated[float, Meta(ge=-1000, le=1000)]

_DOMAIN = r"[^\s@<>*,;.]+(?:\.[^\s@<>*,;.]+)*"
_ADDRESS_OR_DOMAIN = re.compile(rf"(?:[^\s@<>*]*@)?{_DOMAIN}")


def address_or_domain(text: str) -> str:
    """Return the form in which rules are kept: lower case, and a domain without its `@`."""
    if not (_ADDRESS_OR_DOMAIN.fullmatch(text) and text.isprintable()):
        raise ValueError(f"expected an address or a domain, without wildcards, got {text!r}")
    return text.lower().removeprefix("@")


class Thresholds(Section, frozen=True):
    """The scores from which mail is tagged, held and rejected."""

    tag_at: Annotated[Score, about("From this score on, mail is spam and is tagged.")] = 5.0
    quarantine_at: Annotated[
        Score | None, about("From this score on, spam is held. 10 suits it; null holds nothing.")
    ] = None
    reject_at: Annotated[
        Score | None, about("From this score on, spam is refused. Never with content_filter.")
    ] = None

    def __post_init__(self) -> None:
        for name, score in (("quarantine_at", self.quarantine_at), ("reject_at", self.reject_at)):
            if score is not None and score < self.tag_at:
                raise ValueError(f"{name} ({score:g}) must not be below tag_at ({self.tag_at:g})")


class ThresholdOverrides(Section, frozen=True):
    """The thresholds that a domain or a recipient changes."""

    tag_at: Score | UnsetType = UNSET
    quarantine_at: Score | UnsetType | None = UNSET
    reject_at: Score | UnsetType | None = UNSET

    def over(self, base: Thresholds) -> Thresholds:
        return Thresholds(
            base.tag_at if self.tag_at is UNSET else self.tag_at,
            base.quarantine_at if self.quarantine_at is UNSET else self.quarantine_at,
            base.reject_at if self.reject_at is UNSET else self.reject_at,
        )


class SenderEntry(Section, frozen=True):
    """An allow or block entry in its long form."""

    sender: str
    recipient: str | None = None
    unauthenticated: bool = False


class PolicySettings(Thresholds, frozen=True):
    """The `policy` section."""

    observe: Annotated[
        bool, about("Score, log and count, but only add X-Nbmilter-Observed to the mail.")
    ] = False
    thresholds: Annotated[
        dict[str, ThresholdOverrides],
        about("Other thresholds by domain or recipient: {example.org: {quarantine_at: 12}}."),
    ] = {}  # noqa: RUF012 (msgspec copies empty defaults)
    allow: Annotated[
        tuple[str | SenderEntry, ...],
        about(
            "Senders whose authenticated mail is never spam: addresses, domains, or "
            "{sender: example.net, recipient: alice@example.org, unauthenticated: true}."
        ),
    ] = ()
    block: Annotated[
        tuple[str | SenderEntry, ...], about("Senders whose mail is always spam, in the same form.")
    ] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        self.thresholds_by_scope()
        for entry in (*self.entries(self.allow), *self.entries(self.block)):
            address_or_domain(entry.sender)
            if entry.recipient:
                address_or_domain(entry.recipient)

    @staticmethod
    def entries(listed: tuple[str | SenderEntry, ...]) -> list[SenderEntry]:
        return [SenderEntry(item) if isinstance(item, str) else item for item in listed]

    def thresholds_by_scope(self) -> dict[str, Thresholds]:
        """Resolve the overrides: a recipient inherits from its domain, a domain from the site."""
        resolved = {"": Thresholds(self.tag_at, self.quarantine_at, self.reject_at)}
        overrides = {address_or_domain(scope): rule for scope, rule in self.thresholds.items()}
        for scope in sorted(overrides, key=lambda scope: "@" in scope):
            base = resolved.get(scope.rpartition("@")[2], resolved[""])
            try:
                resolved[scope] = overrides[scope].over(base)
            except ValueError as error:
                raise ValueError(f"thresholds for {scope}: {error}") from None
        return resolved

    @property
    def rejects_mail(self) -> bool:
        levels = self.thresholds_by_scope().values()
        return not self.observe and any(level.reject_at is not None for level in levels)

    @property
    def holds_mail(self) -> bool:
        levels = self.thresholds_by_scope().values()
        return not self.observe and any(level.quarantine_at is not None for level in levels)
