"""Settings that turn a score into an action."""

from collections.abc import Collection
from typing import Annotated

from msgspec import UNSET, Meta, UnsetType

from nbmilter.config.entries import address_or_domain, recipient_entry, sender_entry
from nbmilter.config.rules import LocalRule, ProtectedPerson, protected_person
from nbmilter.config.values import Section, about

Score = Annotated[float, Meta(ge=-1000, le=1000)]

_LONGEST_TAG_BYTES = 40  # With a space, it still fits in one encoded word.


class Thresholds(Section, frozen=True):
    """The scores from which mail is tagged, held and rejected, and the subject's tag."""

    tag_at: Annotated[Score, about("From this score on, mail is spam and is tagged.")] = 5.0
    quarantine_at: Annotated[
        Score | None, about("From this score on, spam is held. 10 suits it; null holds nothing.")
    ] = None
    reject_at: Annotated[
        Score | None, about("From this score on, spam is refused. Never with content_filter.")
    ] = None
    subject_tag: Annotated[
        str | None, about('Put before the subject of spam, such as "[SPAM]". It breaks DKIM.')
    ] = None

    def __post_init__(self) -> None:
        tag = self.subject_tag or ""
        if not tag.isprintable() or "=?" in tag or len(tag.encode()) > _LONGEST_TAG_BYTES:
            raise ValueError(
                f"subject_tag: expected plain text of at most {_LONGEST_TAG_BYTES} bytes, "
                f"got {tag!r}"
            )
        for name, score in (("quarantine_at", self.quarantine_at), ("reject_at", self.reject_at)):
            if score is not None and score < self.tag_at:
                raise ValueError(f"{name} ({score:g}) must not be below tag_at ({self.tag_at:g})")


class ThresholdOverrides(Section, frozen=True):
    """The thresholds that a domain or a recipient changes."""

    tag_at: Score | UnsetType = UNSET
    quarantine_at: Score | UnsetType | None = UNSET
    reject_at: Score | UnsetType | None = UNSET
    subject_tag: str | UnsetType | None = UNSET

    def over(self, base: Thresholds) -> Thresholds:
        return Thresholds(
            base.tag_at if self.tag_at is UNSET else self.tag_at,
            base.quarantine_at if self.quarantine_at is UNSET else self.quarantine_at,
            base.reject_at if self.reject_at is UNSET else self.reject_at,
            base.subject_tag if self.subject_tag is UNSET else self.subject_tag,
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
        about("The four keys above, by domain or recipient: {example.org: {quarantine_at: 12}}."),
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
    protect: Annotated[
        tuple[str, ...],
        about('People whose name is tagged on any other address: ["Pat Doe <pat@example.org>"].'),
    ] = ()
    rules: Annotated[
        tuple[LocalRule, ...],
        about(
            "Points for a header (with contains or matches), an attachment_name, an "
            'attachment_type or a client: [{name: programs, attachment_name: "*.exe", points: 6}].'
        ),
    ] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        self.thresholds_by_scope()
        try:
            self.protected_people()
        except ValueError as error:
            raise ValueError(f"protect: {error}") from None

    def check_entries(self, own_domains: Collection[str]) -> None:
        """Refuse the senders and recipients that would match nothing, or far too much."""
        key = "thresholds"
        try:
            for scope in self.thresholds:
                recipient_entry(scope, own_domains)
            for key in ("allow", "block"):
                for entry in self.entries(getattr(self, key)):
                    sender_entry(entry.sender, own_domains, allow=key == "allow")
                    if entry.recipient:
                        recipient_entry(entry.recipient, own_domains)
        except ValueError as error:
            raise ValueError(f"policy.{key}: {error}") from None

    def protected_people(self) -> list[ProtectedPerson]:
        return list(map(protected_person, self.protect))

    @staticmethod
    def entries(listed: tuple[str | SenderEntry, ...]) -> list[SenderEntry]:
        return [SenderEntry(item) if isinstance(item, str) else item for item in listed]

    def thresholds_by_scope(self) -> dict[str, Thresholds]:
        """Resolve the overrides: a recipient inherits from its domain, a domain from the site."""
        site = Thresholds(self.tag_at, self.quarantine_at, self.reject_at, self.subject_tag)
        resolved = {"": site}
        overrides: dict[str, ThresholdOverrides] = {}
        for name, rule in self.thresholds.items():
            if overrides.setdefault(address_or_domain(name), rule) != rule:
                raise ValueError(f"thresholds for {name} are given twice, in two spellings")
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
