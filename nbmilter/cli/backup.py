"""`backup` and `restore`."""

from pathlib import Path

import click

from nbmilter.cli.context import Context
from nbmilter.cli.output import json_option, write_json, write_line
from nbmilter.operations import backup as backups
from nbmilter.text import counted

_file_argument = click.argument("file", type=click.Path(dir_okay=False, path_type=Path))


@click.command()
@_file_argument
@json_option
@click.pass_obj
def backup(context: Context, file: Path, as_json: bool) -> None:
    """Copy the database to FILE, while mail flows. It holds people's mail."""
    contents = backups.back_up(context.database, file)
    _write(contents, f"{file} has", as_json)


@click.command()
@_file_argument
@json_option
@click.pass_obj
def restore(context: Context, file: Path, as_json: bool) -> None:
    """Put a back-up in the database's place. Mail that has been held since is kept."""
    contents = backups.restore(context.database, context.settings.state_dir, file)
    context.record("restore", str(file))
    _ = context.trainer  # Rebuilds the index now, so that the daemon starts ready.
    _write(contents, "Restored. The database has", as_json)


def _write(contents: backups.Contents, opening: str, as_json: bool) -> None:
    if as_json:
        write_json(contents)
        return
    lessons, held = counted(contents.lessons, "lesson"), counted(contents.held, "held message")
    write_line(f"{opening} {lessons} and {held}.")
    if contents.set_aside:
        write_line(f"The former one could not be read whole, and is kept as {contents.set_aside}.")
