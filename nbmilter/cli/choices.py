"""`choices list` and `remove`."""

import click
from msgspec.structs import asdict

from nbmilter.cli.context import Context
from nbmilter.cli.output import (
    iso_time,
    json_option,
    local_time,
    write_json,
    write_line,
    write_table,
)
from nbmilter.errors import InputError
from nbmilter.operations.choices import choices_of, remove_choices
from nbmilter.people.aliases import person_of
from nbmilter.text import counted


@click.group()
def choices() -> None:
    """See and remove what people have chosen by junking and rescuing mail."""


@choices.command("list")
@click.option("--recipient", help="Only this person's, by address or login.")
@json_option
@click.pass_obj
def list_(context: Context, recipient: str | None, as_json: bool) -> None:
    """List each person's latest word on each sender, newest first."""
    person = recipient and person_of(context.settings.digest, recipient)
    found = choices_of(context.settings, context.database, person)
    if as_json:
        for choice in found:
            write_json({**asdict(choice), "time": iso_time(choice.time)})
        return
    rows = (
        (local_time(it.time), it.user, it.label, it.kind, it.sender, it.list_id) for it in found
    )
    write_table(("TIME", "FOR", "CHOICE", "KIND", "SENDER", "LIST"), rows, "No choices.")


@choices.command()
@click.argument("sender")
@click.option("--recipient", required=True, help="Whose choice it is, by address or login.")
@json_option
@click.pass_obj
def remove(context: Context, sender: str, recipient: str, as_json: bool) -> None:
    """Undo a person's corrections of mail from SENDER, an address or a list's id."""
    settings = context.settings
    person = person_of(settings.digest, recipient)
    theirs = choices_of(settings, context.database, person)
    chosen = [it for it in theirs if sender and sender.lower() in (it.sender, it.list_id)]
    if not chosen:
        raise InputError(f"{person} has no choice about {sender}; see `nbmilter choices list`")
    remove_choices(context.actor, settings, context.trainer, person, chosen)
    context.refresh_memories()
    if as_json:
        write_json({"removed": len(chosen)})
    else:
        write_line(f"Removed {counted(len(chosen), 'choice')} of {person}.")
