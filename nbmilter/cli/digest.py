"""`digest` and `link`."""

import sys
import time

import click

from nbmilter.cli.context import Context
from nbmilter.cli.output import json_option, write_json, write_line, write_result
from nbmilter.errors import SettingsError
from nbmilter.operations.links import new_link, send_link
from nbmilter.quarantine.digests.sending import LOCK, DigestRun
from nbmilter.smtp.delivery import deliverer
from nbmilter.text import counted


@click.command()
@click.option("--dry-run", is_flag=True, help="List who would get one, and send nothing.")
@json_option
@click.pass_obj
def digest(context: Context, dry_run: bool, as_json: bool) -> None:
    """Send digests now, of the held mail that no digest has listed yet."""
    settings = context.settings
    if not settings.digest.is_used:
        raise SettingsError(
            "digests are off; set digest.mailboxes_file, digest.mailboxes_command or "
            "digest.operator"
        )
    due = DigestRun(settings, context.database, time.time())
    failed = any_due = False
    with context.database.exclusive(LOCK, wait=True):
        for it in due.preview() if dry_run else due.send(deliverer(settings)):
            any_due, failed = True, failed or bool(it.problem)
            if as_json:
                write_json(it)
            else:
                cause = f": {it.problem}" if it.problem else ""
                write_line(f"{it.to}: {counted(it.messages, 'message')}, {it.result}{cause}")
    if not (any_due or as_json):
        write_line("No mail has been held since the last digests.")
    if failed:
        sys.exit(1)


@click.command()
@click.argument("address")
@click.option("--print", "printing", is_flag=True, help="Print the link, and send nothing.")
@json_option
@click.pass_obj
def link(context: Context, address: str, printing: bool, as_json: bool) -> None:
    """Mail the mailbox behind ADDRESS a new link to its held mail."""
    settings = context.settings
    made = new_link(settings, context.database, address)
    if printing:
        context.record("print-link", made.reader)
        write_result(as_json, {"to": made.reader, "url": made.url}, made.url)
    else:
        send_link(context.actor, settings, deliverer(settings), made)
        write_result(
            as_json, {"to": made.reader, "sent": True}, f"Sent a new link to {made.reader}."
        )
