"""`erase`."""

import re
import sys

import click
from msgspec.structs import astuple

from nbmilter.cli.context import Context
from nbmilter.cli.output import json_option, write_result
from nbmilter.operations import erasure
from nbmilter.text import counted, printable

_ADDRESS = re.compile(r'(?:"[^"]+"|[^\s<>,"@]+)@[^\s<>,@]+')


@click.command()
@click.option("--address", help="Erase all mail from or to this address, and its votes.")
@click.option("--user", help="Erase this user's votes and mail; others' votes stand.")
@click.option("--dry-run", is_flag=True, help="Count what would be erased, and change nothing.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@json_option
@click.pass_obj
def erase(
    context: Context, address: str | None, user: str | None, dry_run: bool, yes: bool, as_json: bool
) -> None:
    """Remove a person's lessons, held mail, history and list entries. It cannot be undone.

    It asks first if standard input is a terminal.
    """
    person = address or user
    if not person or (address and user):
        raise click.UsageError("give one of --address and --user")
    if address and not _ADDRESS.fullmatch(address):
        raise click.BadParameter("expected name@domain, and nothing else", param_hint="--address")
    site = context.settings, context.database, context.trainer
    if dry_run or (sys.stdin.isatty() and not yes):
        found = erasure.preview_erasure(*site, person, by_address=bool(address))
        preview = _in_words("Would erase", found, person)
        if dry_run:
            write_result(as_json, found, preview)
            return
        question = f"{preview} Erase every mention of {person} for good?"
        click.confirm(printable(question), abort=True, err=True)
    erased = erasure.erase(context.actor, *site, person, by_address=bool(address))
    context.refresh_memories()
    write_result(as_json, erased, _in_words("Erased", erased, person))


def _in_words(verb: str, it: erasure.Erased, person: str) -> str:
    if not any(astuple(it)):
        return (
            f"Nobody matched {person} in the lessons, held mail, history, lists or correspondents."
        )
    return (
        f"{verb} {counted(it.lessons, 'lesson')}, {counted(it.held, 'held message')}, "
        f"{counted(it.history, 'verdict')}, {counted(it.sender_rules, 'list rule')} "
        f"and {counted(it.correspondence, 'record')} of who wrote to whom."
    )
