"""Checks of the policy: who sees held mail, and whether the sender lists can work."""

import shlex
import time
from collections.abc import Iterator

from nbmilter.config.settings import Settings
from nbmilter.memories.sender_rules import configured_rules
from nbmilter.operations.senders import described, fault_of
from nbmilter.people.aliases import readers_of
from nbmilter.records import Finding, SenderRule
from nbmilter.store.logins import LoginTrafficStore
from nbmilter.store.outbox import LONGEST_PAUSE_SECONDS, CopyState, OutboxStore
from nbmilter.store.sender_rules import SenderRuleStore
from nbmilter.store.sql.opening import open_database
from nbmilter.store.web.accounts import OperatorStore
from nbmilter.text import counted

_MOST_LOGINS_NAMED = 5


def can_hold_mail(settings: Settings) -> bool:
    # What one recipient would reject is held for them when another would not.
    policy = settings.policy
    return policy.holds_mail or (policy.rejects_mail and settings.release_route is not None)


def check_held_mail_is_seen(settings: Settings) -> Iterator[Finding]:
    topic = "held mail"
    has_page = bool(settings.web.listen)
    if has_page and not OperatorStore(open_database(settings)).names():
        has_page = False
        yield Finding("warn", "web", "the page is locked", "Run `nbmilter web password`.")
    if not can_hold_mail(settings):
        yield Finding("ok", topic, "nothing is held")
    elif settings.digest.is_used or has_page:
        yield Finding("ok", topic, "shown in digests" if settings.digest.is_used else "on the page")
    else:
        fix = "Set digest.operator, or turn the page on: web.listen and `nbmilter web password`."
        yield Finding("warn", topic, "mail can be held, but nobody is shown it", fix)


def check_outbox(settings: Settings) -> Iterator[Finding]:
    entries = OutboxStore(open_database(settings)).find()
    refused = [it for it in entries if any(c.state is CopyState.REFUSED for c in it.copies)]
    late = [
        it
        for it in entries
        if it.received_at < time.time() - LONGEST_PAUSE_SECONDS
        and any(copy.state is CopyState.WAITING for copy in it.copies)
    ]
    if refused:
        text = f"the release route refused copies of {counted(len(refused), 'message')}"
        fix = "See why with `nbmilter outbox list`, then `outbox retry` or `outbox delete` them."
        yield Finding("fail", "outbox", text, fix)
    if late:
        text = f"copies of {counted(len(late), 'message')} have waited for over five minutes"
        yield Finding("warn", "outbox", text, "See why with `nbmilter outbox list`.")
    if not (refused or late):
        yield Finding("ok", "outbox", "no copy is late or refused")


def check_digests(settings: Settings) -> Iterator[Finding]:
    if settings.digest.has_mailboxes:
        readers_of(settings.digest, ["nobody@example.invalid"])
        if settings.web.listen and settings.web.url:
            yield Finding("ok", "digests", f"they link to {settings.web.url}")
        else:
            text = "recipients have no link that they can reach to release their mail"
            yield Finding("warn", "digests", text, "Set web.listen and web.url.")


def check_sender_lists(settings: Settings) -> Iterator[Finding]:
    database = open_database(settings)
    stored = SenderRuleStore(database).all()
    rules = [*configured_rules(settings), *stored]
    yield from _check_stored_entries(stored, settings.own_domains)
    yield from _check_contradictions(rules)
    yield from _check_logins(LoginTrafficStore(database))
    if settings.reports.is_used and settings.release_route is None:
        text = "nobody can be told that their report was of no use"
        yield Finding("warn", "reports", text, "Set quarantine.release_via.")
    if any(rule.allow and not rule.unauthenticated for rule in rules):
        yield Finding("ok", "sender lists", "allow entries match mail that DKIM or SPF vouches for")


def _check_stored_entries(
    rules: list[SenderRule], own_domains: frozenset[str] | None
) -> Iterator[Finding]:
    for rule in rules:
        if fault := fault_of(rule, own_domains):
            scope = ["--recipient", rule.scope] if rule.scope else []
            fix = f"Run `nbmilter senders remove {shlex.join([rule.sender, *scope])}`."
            yield Finding("warn", "sender lists", f"{described(rule)}: {fault}", fix)


def _check_contradictions(rules: list[SenderRule]) -> Iterator[Finding]:
    allowed = {(rule.sender, rule.scope): rule for rule in rules if rule.allow}
    for rule in rules:
        if not rule.allow and (rival := allowed.get((rule.sender, rule.scope))):
            text = f"{described(rule)} is overruled by: {described(rival)}"
            yield Finding("warn", "sender lists", text, "Remove one of the two.")


def _check_logins(traffic: LoginTrafficStore) -> Iterator[Finding]:
    for login, spam in list(traffic.spam_by_login(time.time()).items())[:_MOST_LOGINS_NAMED]:
        text = f"{login} has sent {counted(spam, 'spam message')} in the last hour"
        fix = (
            f"See `nbmilter history --login {shlex.quote(login)}`. If stolen, change its password."
        )
        yield Finding("warn", "logins", text, fix)
