"""Allow and block lists, read from the settings and from a local snapshot of the stored ones."""

import time
from collections.abc import Iterator

from msgspec.structs import replace

from nbmilter.config.settings import Settings
from nbmilter.filtering.signals.signal import Adjustment, AdjustmentFor, Effect, Inspection
from nbmilter.mail.addresses import bare_address, mailbox_of, unwrapped_senders, with_ascii_domain
from nbmilter.mail.wire import raw_values
from nbmilter.memories.sender_rules import SNAPSHOT_NAME, configured_rules, read_snapshot
from nbmilter.records import SenderRule

# SpamAssassin's scores, so that rules which read only the score still do the right thing.
_ALLOWED = Adjustment("allowed", Effect.PASS, -100.0)
_BLOCKED = Adjustment("blocked", Effect.FLAG, 100.0)
_LOOK_AGAIN_SECONDS = 0.25
_MOST_DOMAIN_LABELS = 10
_LONGEST_PATH = 1000


class SenderLists:
    """Passes or flags mail by the entry that is closest to its sender and its recipient."""

    def __init__(self, settings: Settings) -> None:
        self._path = settings.state_dir / SNAPSHOT_NAME
        self._configured = configured_rules(settings)
        self._by_sender: dict[str, list[SenderRule]] = {}
        self._version: object = ()
        self._look_again_at = 0.0

    def look_again(self) -> None:
        self._look_again_at = 0.0

    def examine(self, inspection: Inspection) -> AdjustmentFor | None:
        by_sender = self._current()
        if not by_sender:
            return None
        matches = [
            (closeness, rule.allow, rule.scope, rule.sender)
            for sender in (*inspection.authors(), _envelope_sender(inspection))
            for address in unwrapped_senders(sender)
            for closeness, name in _names_of(address)
            for rule in by_sender.get(name, ())
            if not rule.allow or _vouches(rule, address, inspection)
        ]
        listed = {scope: (allow, sender, scope) for _, allow, scope, sender in sorted(matches)}
        if not listed:
            return None
        return lambda to: next((_listed(*listed[it]) for it in to.scopes if it in listed), None)

    def _current(self) -> dict[str, list[SenderRule]]:
        now = time.monotonic()
        if now >= self._look_again_at:
            self._look_again_at = now + _LOOK_AGAIN_SECONDS
            try:
                status = self._path.stat()
                version = (status.st_ino, status.st_mtime_ns)
            except FileNotFoundError:
                version = None
            if version != self._version:
                by_sender: dict[str, list[SenderRule]] = {}
                for rule in (*self._configured, *read_snapshot(self._path).rules):
                    for spelling in {rule.sender, with_ascii_domain(rule.sender)}:
                        by_sender.setdefault(spelling, []).append(rule)
                self._by_sender, self._version = by_sender, version
        return self._by_sender


def _envelope_sender(inspection: Inspection) -> str:
    """Mail in a file has no envelope, but its delivery has noted the sender."""
    if sender := inspection.envelope.sender.address:
        return sender
    path = "".join(raw_values(inspection.raw, "Return-Path")[:1]).strip()[:_LONGEST_PATH]
    return bare_address(path.encode()).decode(errors="replace")


def _listed(allow: bool, sender: str, scope: str) -> Adjustment:
    # The history keeps this, and the address may be a mailbox behind an alias.
    whom = "this recipient" if "@" in scope else scope or "everyone"
    said = _ALLOWED if allow else _BLOCKED
    return replace(said, detail=f"{sender} is {said.reason} for {whom}")


def _vouches(rule: SenderRule, address: str, inspection: Inspection) -> bool:
    is_author = address == inspection.sole_author()
    return is_author and (rule.unauthenticated or inspection.author_is_proven())


def _names_of(address: str) -> Iterator[tuple[int, str]]:
    """Yield the entries that could match an address, with how closely each does."""
    labels = address.rpartition("@")[2].rstrip(".").split(".")
    for length in range(1, min(len(labels), _MOST_DOMAIN_LABELS) + 1):
        yield length, ".".join(labels[-length:])
    yield _MOST_DOMAIN_LABELS + 1, mailbox_of(address)
    yield _MOST_DOMAIN_LABELS + 2, address
