"""`senders list`, `allow`, `block` and `remove`."""

import click
from msgspec.structs import asdict

from nbmilter.cli.context import Context
from nbmilter.cli.output import json_option, write_json, write_result, write_table
from nbmilter.errors import InputError
from nbmilter.memories.sender_rules import configured_rules, make_rule
from nbmilter.operations.senders import add_rule, remove_rule
from nbmilter.records import SenderRule
from nbmilter.store.sender_rules import SenderRuleStore

_recipient_option = click.option(
    "--recipient", help="Only for this recipient or domain. Default: the whole site."
)


@click.group()
def senders() -> None:
    """Allow and block senders. A SENDER is an address, or a domain with its subdomains."""


@senders.command("list")
@json_option
@click.pass_obj
def list_(context: Context, as_json: bool) -> None:
    """List the entries, with those from the settings."""
    entries = [(rule, "settings") for rule in configured_rules(context.settings)]
    entries += [(rule, "database") for rule in SenderRuleStore(context.database).all()]
    if as_json:
        for rule, origin in entries:
            write_json({**asdict(rule), "origin": origin})
        return
    rows = ((_kind(rule), rule.sender, rule.scope or "everyone", at) for rule, at in entries)
    write_table(("RULE", "SENDER", "FOR", "KEPT IN"), rows, "No entries.")


@senders.command()
@click.argument("sender")
@_recipient_option
@click.option("--unauthenticated", is_flag=True, help="Trust the From header, which can be forged.")
@json_option
@click.pass_obj
def allow(
    context: Context, sender: str, recipient: str | None, unauthenticated: bool, as_json: bool
) -> None:
    """Never treat mail from SENDER as spam, if DKIM or SPF vouches for it."""
    rule = make_rule(sender, recipient, True, unauthenticated, context.settings.own_domains)
    _put(context, rule, as_json)


@senders.command()
@click.argument("sender")
@_recipient_option
@json_option
@click.pass_obj
def block(context: Context, sender: str, recipient: str | None, as_json: bool) -> None:
    """Always treat mail from SENDER as spam."""
    _put(context, make_rule(sender, recipient, own_domains=context.settings.own_domains), as_json)


@senders.command()
@click.argument("sender")
@_recipient_option
@json_option
@click.pass_obj
def remove(context: Context, sender: str, recipient: str | None, as_json: bool) -> None:
    """Remove an entry that was made by command or on the page."""
    store = SenderRuleStore(context.database)
    if not (rule := remove_rule(context.actor, store, context.settings, sender, recipient)):
        raise InputError(f"there is no stored entry for {sender}; see `nbmilter senders list`")
    write_result(as_json, rule, f"Removed {rule.sender} for {rule.scope or 'everyone'}.")


def _put(context: Context, rule: SenderRule, as_json: bool) -> None:
    store = SenderRuleStore(context.database)
    notes = list(add_rule(context.actor, store, context.settings, rule))
    write_result(as_json, {**asdict(rule), "notes": notes}, *notes)


def _kind(rule: SenderRule) -> str:
    if not rule.allow:
        return "block"
    return "allow unauthenticated" if rule.unauthenticated else "allow"
