"""Changing the allow and block lists. This host's filters follow at once."""

from collections.abc import Callable
from contextlib import suppress

from nbmilter.config.settings import Settings
from nbmilter.errors import InputError
from nbmilter.mail.addresses import mailbox_of, with_ascii_domain
from nbmilter.memories.sender_rules import configured_rules, make_rule, refresh_snapshot
from nbmilter.operations.actor import Actor
from nbmilter.records import SenderRule
from nbmilter.store.sender_rules import SenderRuleStore

_MOST_NAMED = 3


def add_rule(
    actor: Actor, store: SenderRuleStore, settings: Settings, rule: SenderRule
) -> list[str]:
    """Store an entry. Return sentences that say so, and how it stands to the other entries."""
    stored = store.all()
    replaced = [it for it in stored if (it.sender, it.scope) == (rule.sender, rule.scope)]
    store.put(rule)
    actor.record("allow" if rule.allow else "block", rule.sender, reach_of(rule))
    refresh_snapshot(store, settings.state_dir)
    others = [*configured_rules(settings), *(it for it in stored if it not in replaced)]
    rivals = [it for it in others if it.allow != rule.allow and _overlap(it, rule)]
    stronger = [it for it in rivals if _precedence(it) > _precedence(rule)]
    relations = {
        "It replaces": [it for it in replaced if it != rule],
        "Where both match, it is overruled by": stronger,
        "Where both match, it overrules": [it for it in rivals if it not in stronger],
    }
    return [
        f"{'Already listed' if rule in replaced else 'Added'}: {described(rule)}.",
        *(f"{relation}: {_some_of(rules)}." for relation, rules in relations.items() if rules),
    ]


def remove_rule(
    actor: Actor, store: SenderRuleStore, settings: Settings, sender: str, recipient: str | None
) -> SenderRule | None:
    """Remove a stored entry, even one that could no longer be added, and return it."""
    spellings = [(sender.lower().removeprefix("@"), (recipient or "").lower().removeprefix("@"))]
    with suppress(InputError):
        read = make_rule(sender, recipient, own_domains=settings.own_domains)
        spellings.append((read.sender, read.scope))
    stored = {(it.sender, it.scope): it for it in store.all()}
    rule = next((stored[it] for it in spellings if it in stored), None)
    if rule is None or not store.remove(rule.sender, rule.scope):
        return None
    actor.record("unlist", rule.sender, f"for {rule.scope or 'everyone'}")
    refresh_snapshot(store, settings.state_dir)
    return rule


def fault_of(rule: SenderRule, own_domains: frozenset[str] | None) -> str | None:
    """Say why a stored entry would be refused today."""
    try:
        make_rule(rule.sender, rule.scope, rule.allow, own_domains=own_domains)
    except InputError as error:
        return str(error)
    return None


def described(rule: SenderRule) -> str:
    return f"{'allow' if rule.allow else 'block'} {rule.sender} {reach_of(rule)}"


def reach_of(rule: SenderRule) -> str:
    return f"for {rule.scope or 'everyone'}{', unauthenticated' if rule.unauthenticated else ''}"


def _some_of(rules: list[SenderRule]) -> str:
    more = f"; and {len(rules) - _MOST_NAMED:,} more" if len(rules) > _MOST_NAMED else ""
    return "; ".join(map(described, rules[:_MOST_NAMED])) + more


def _overlap(one: SenderRule, other: SenderRule) -> bool:
    """Tell whether some message, to some recipient, matches both."""
    return _meet(one.sender, other.sender, _senders_covering) and _meet(
        one.scope, other.scope, _scopes_covering
    )


def _meet(one: str, other: str, covering: Callable[[str], set[str]]) -> bool:
    one, other = with_ascii_domain(one), with_ascii_domain(other)
    return one in covering(other) or other in covering(one)


def _senders_covering(sender: str) -> set[str]:
    labels = sender.rpartition("@")[2].split(".")
    return {sender, mailbox_of(sender), *(".".join(labels[at:]) for at in range(len(labels)))}


def _scopes_covering(scope: str) -> set[str]:
    return {scope, mailbox_of(scope), scope.rpartition("@")[2], ""}


def _precedence(rule: SenderRule) -> tuple[int, int, bool]:
    """The closer an entry is, the more names cover it. The recipient counts first."""
    return len(_scopes_covering(rule.scope)), len(_senders_covering(rule.sender)), rule.allow
