"""Allow and block entries: from the settings, and this host's snapshot of the stored ones."""

from collections.abc import Collection
from pathlib import Path

import msgspec

from nbmilter.config.entries import recipient_entry, sender_entry
from nbmilter.config.settings import Settings
from nbmilter.errors import InputError
from nbmilter.files import replace_file
from nbmilter.mail.addresses import unwrapped_senders
from nbmilter.records import SenderRule
from nbmilter.store.sender_rules import SenderRuleStore

SNAPSHOT_NAME = "senders.json"


class _Snapshot(msgspec.Struct):
    revision: str = ""
    rules: list[SenderRule] = []


def read_snapshot(path: Path) -> _Snapshot:
    try:
        return msgspec.json.decode(path.read_bytes(), type=_Snapshot)
    except (FileNotFoundError, msgspec.DecodeError):
        return _Snapshot()


def refresh_snapshot(store: SenderRuleStore, state_dir: Path) -> None:
    """Copy the stored rules to where this host's filters read them, if they have changed."""
    path = state_dir / SNAPSHOT_NAME
    revision = store.revision()
    opening = msgspec.json.encode(_Snapshot(revision)).partition(b",")[0]
    try:
        with path.open("rb") as file:
            if file.read(len(opening)) == opening:
                return
    except FileNotFoundError:
        if not revision:
            return
    replace_file(path, msgspec.json.encode(_Snapshot(revision, store.all())))


def make_rule(
    sender: str,
    recipient: str | None,
    allow: bool = False,
    unauthenticated: bool = False,
    own_domains: Collection[str] | None = None,
) -> SenderRule:
    try:
        scope = recipient_entry(recipient, own_domains or ()) if recipient else ""
        # The tag that BATV or SRS has put in an address is another one tomorrow.
        entry = unwrapped_senders(sender_entry(sender, own_domains or (), allow=allow))[-1]
        return SenderRule(entry, scope, allow, allow and unauthenticated)
    except ValueError as error:
        raise InputError(str(error)) from None


def configured_rules(settings: Settings) -> list[SenderRule]:
    policy, own_domains = settings.policy, settings.own_domains
    return [
        make_rule(entry.sender, entry.recipient, allow, entry.unauthenticated, own_domains)
        for allow, listed in ((False, policy.block), (True, policy.allow))
        for entry in policy.entries(listed)
    ]
