"""Commands on the stored state as a whole: `export`, `import`, `move-to-postgres`."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import click

from nbmilter.cli.context import Context
from nbmilter.cli.output import json_option, write_json, write_result
from nbmilter.errors import InputError, SettingsError
from nbmilter.files import daemon_is_running
from nbmilter.learning.export import export_ledger, import_ledger
from nbmilter.operations.status import read_status
from nbmilter.store.sql.sqlite import Sqlite
from nbmilter.store.sql.transfer import transfer
from nbmilter.text import counted

_FILE = click.Path(dir_okay=False, allow_dash=True, path_type=Path)


@click.command()
@click.argument("file", type=_FILE, default="-")
@json_option
@click.pass_obj
def export(context: Context, file: Path, as_json: bool) -> None:
    """Write the ledger to FILE, or to standard output. It holds the text of people's mail."""
    if as_json and str(file) == "-":
        raise click.UsageError("--json needs a FILE, as the ledger would go to standard output")
    trainer = context.trainer
    if str(file) == "-":
        count = export_ledger(trainer, sys.stdout.buffer)
    else:
        with _replacing(file) as target:
            count = export_ledger(trainer, target)
    context.record("export", counted(count, "lesson"))
    if as_json:
        write_json({"exported": count})
    else:
        click.echo(f"Exported {counted(count, 'lesson')}.", err=True)


@contextmanager
def _replacing(file: Path) -> Iterator[BinaryIO]:
    """An export that fails must not have destroyed the last good one."""
    if file.exists() and not file.is_file():
        with file.open("wb") as device:
            yield device
        return
    os.umask(0o077)
    draft = file.with_name(f"{file.name}.{os.getpid()}.part")
    try:
        with draft.open("xb") as target:
            yield target
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


@click.command("import")
@click.argument("file", type=_FILE)
@json_option
@click.pass_obj
def import_(context: Context, file: Path, as_json: bool) -> None:
    """Merge a ledger that `export` wrote. A damaged file changes nothing."""
    if file.is_file():
        with file.open("rb") as source:
            count = import_ledger(context.trainer, source, str(file))
    else:
        # The file is read twice, which a pipe does not allow.
        with click.open_file(file, "rb") as pipe, tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(pipe, copy)
            copy.seek(0)
            count = import_ledger(context.trainer, copy, str(file))
    context.record("import", counted(count, "lesson"))
    status = read_status(context.database, context.trainer)
    merged = {"merged": count, "spam": status.spam, "ham": status.ham, "ready": status.ready}
    write_result(as_json, merged, f"Merged {counted(count, 'lesson')}. {status.summary()}")


@click.command("move-to-postgres")
@json_option
@click.pass_obj
def move_to_postgres(context: Context, as_json: bool) -> None:
    """Copy the SQLite state, whole, into the empty database that `database` names."""
    settings = context.settings
    if settings.database is None:
        raise SettingsError("set `database: postgresql://…` in the settings first")
    source = Sqlite(settings.state_dir)
    if not source.path.exists():
        raise InputError(f"{source.path}: there is no SQLite state to move")
    if daemon_is_running(settings.state_dir):
        raise InputError("stop the daemon first, or what it holds meanwhile is left behind")
    copied = transfer(source, context.database)
    write_result(
        as_json,
        {table: copied[table] for table in ("lessons", "held", "history")},
        f"Copied {counted(copied['lessons'], 'lesson')}, {counted(copied['held'], 'held message')} "
        f"and {counted(copied['history'], 'verdict')}. "
        f"Delete {source.path}* once you no longer need it: `erase` does not reach it.",
    )
