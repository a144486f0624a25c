"""`web password`, `users`, `domains`, `remove-user`, `revoke-links` and `audit`."""

import sys

import click
from msgspec.structs import asdict

from nbmilter.cli.arguments import MOMENT
from nbmilter.cli.context import Context
from nbmilter.cli.output import (
    iso_time,
    json_option,
    limit_option,
    local_time,
    write_json,
    write_result,
    write_table,
)
from nbmilter.config.entries import address_or_domain
from nbmilter.errors import InputError
from nbmilter.store.audit import AuditLog
from nbmilter.store.domains import Domains
from nbmilter.store.web.accounts import OperatorStore
from nbmilter.store.web.secret import replace_signing_key
from nbmilter.web.accounts import DEFAULT_ACCOUNT, Accounts


@click.group()
def web() -> None:
    """Set the page's password and read its audit log."""


@web.command()
@click.option("--user", default=DEFAULT_ACCOUNT, show_default=True, help="The operator's name.")
@click.option(
    "--domain", "names", multiple=True, help="Limit them to this domain. May be repeated."
)
@json_option
@click.pass_obj
def password(context: Context, user: str, names: tuple[str, ...], as_json: bool) -> None:
    """Set a password, from a prompt or standard input, and end that operator's sessions.

    Without --domain, an operator keeps their domains, and a new one has the whole site.
    """
    limited_to = _domains_from(names) if names else None
    if sys.stdin.isatty():
        typed = click.prompt("New password", hide_input=True, confirmation_prompt=True)
    else:
        typed = sys.stdin.buffer.readline().decode("utf-8-sig", "surrogateescape").rstrip("\r\n")
    Accounts(context.database).set_password(user.lower(), typed, limited_to)
    context.record("set-password", user.lower())
    lines = [_record_domains(context, user.lower(), limited_to)] if limited_to else []
    lines.append(f"The password of {user.lower()} is set.")
    settings = context.settings.web
    if settings.listen is None:
        lines.append("The page is off until web.listen is set.")
    elif settings.base_url:
        lines.append(f"Log in at {settings.base_url}/")
    write_result(as_json, {"user": user.lower(), "password_set": True}, *lines)


@web.command()
@json_option
@click.pass_obj
def users(context: Context, as_json: bool) -> None:
    """List the operators who can log in, and their domains."""
    operators = OperatorStore(context.database).domains()
    if as_json:
        for name, it in operators.items():
            write_json({"user": name, "domains": it.names or None})
    else:
        rows = ((name, ", ".join(it.names) or "all") for name, it in operators.items())
        if_none = "Nobody: the page is locked until you run `nbmilter web password`."
        write_table(("USER", "DOMAINS"), rows, if_none)


@web.command()
@click.argument("user")
@click.argument("names", nargs=-1, metavar="[DOMAIN]...")
@click.option("--all", "whole_site", is_flag=True, help="Give them the whole site.")
@json_option
@click.pass_obj
def domains(
    context: Context, user: str, names: tuple[str, ...], whole_site: bool, as_json: bool
) -> None:
    """Limit an operator to the mail of these domains, from their next click on."""
    if bool(names) == whole_site:
        raise click.UsageError("give either the domains or --all")
    chosen = _domains_from(names)
    _store_with(context, user).set_domains(user.lower(), chosen)
    line = _record_domains(context, user.lower(), chosen)
    write_result(as_json, {"user": user.lower(), "domains": chosen.names or None}, line)


@web.command("remove-user")
@click.argument("user")
@json_option
@click.pass_obj
def remove_user(context: Context, user: str, as_json: bool) -> None:
    """Remove an operator and end their sessions. With none left, the page is locked."""
    _store_with(context, user).remove(user.lower())
    context.record("remove-user", user.lower())
    write_result(as_json, {"user": user.lower(), "removed": True}, f"Removed {user.lower()}.")


def _store_with(context: Context, user: str) -> OperatorStore:
    store = OperatorStore(context.database)
    if user.lower() not in store.names():
        raise InputError(f"there is no operator named {user!r}; see `nbmilter web users`")
    return store


def _domains_from(names: tuple[str, ...]) -> Domains:
    try:
        read = list(map(address_or_domain, names))
    except ValueError as error:
        raise InputError(str(error)) from None
    if addresses := [it for it in read if "@" in it]:
        raise InputError(f"expected a domain, got the address {addresses[0]!r}")
    return Domains.of(read)


def _record_domains(context: Context, user: str, domains: Domains) -> str:
    """Audit a change of domains, and return the sentence that reports it."""
    listed = ", ".join(domains.names) or "all domains"
    context.actor.record("set-domains", user, listed)
    return f"{user} sees the mail of {listed}."


@web.command("revoke-links")
@json_option
@click.pass_obj
def revoke_links(context: Context, as_json: bool) -> None:
    """Close the link in every digest that has been sent."""
    replace_signing_key(context.database)
    context.record("revoke-links")
    write_result(as_json, {"revoked": True}, "The links in earlier digests no longer work.")


@web.command()
@click.argument("words", nargs=-1)
@click.option("--since", type=MOMENT, help="Only from this time on: 2027-01-31, 12h, 7d.")
@limit_option
@json_option
@click.pass_obj
def audit(
    context: Context, words: tuple[str, ...], since: float | None, limit: int | None, as_json: bool
) -> None:
    """List who did what, newest first. WORDS match any column."""
    entries = AuditLog(context.database).find(" ".join(words), since, limit)
    if as_json:
        for entry in entries:
            write_json({**asdict(entry), "time": iso_time(entry.time)})
        return
    rows = (
        (local_time(it.time), it.actor, it.client, it.action, it.target, it.detail)
        for it in entries
    )
    write_table(("TIME", "WHO", "FROM", "ACTION", "ON", "DETAIL"), rows, "No entries.")
