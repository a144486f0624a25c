"""Changing the allow and block lists. This host's filters follow at once."""

from pathlib import Path

from nbmilter.memories.sender_rules import refresh_snapshot
from nbmilter.operations.actor import Actor
from nbmilter.records import SenderRule
from nbmilter.store.sender_rules import SenderRuleStore


def add_rule(actor: Actor, store: SenderRuleStore, state_dir: Path, rule: SenderRule) -> None:
    store.put(rule)
    actor.record("allow" if rule.allow else "block", rule.sender, reach_of(rule))
    refresh_snapshot(store, state_dir)


def remove_rule(actor: Actor, store: SenderRuleStore, state_dir: Path, rule: SenderRule) -> bool:
    """Remove the entry with this rule's sender and scope, and return whether there was one."""
    if removed := store.remove(rule.sender, rule.scope):
        actor.record("unlist", rule.sender, reach_of(rule))
        refresh_snapshot(store, state_dir)
    return removed


def reach_of(rule: SenderRule) -> str:
    return f"for {rule.scope or 'everyone'}{', unauthenticated' if rule.unauthenticated else ''}"
