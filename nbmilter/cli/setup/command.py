"""`setup`."""

import signal
from pathlib import Path

import click

from nbmilter.cli.context import Context
from nbmilter.cli.output import json_option, write_json, write_line
from nbmilter.cli.setup.plan import plan_setup
from nbmilter.cli.setup.steps import SetupStep, apply_steps
from nbmilter.config.loading import SYSTEM_CONFIG


@click.command()
@click.option("--apply", is_flag=True, help="Make the changes. If one fails, all are undone.")
@click.option("--lmtp", is_flag=True, help="Also have Dovecot deliver mail, so that Sieve runs.")
@click.option("--no-dovecot", is_flag=True, help="Leave Dovecot alone.")
@click.option(
    "--dovecot-config",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="dovecot.conf, if it is not in the usual place.",
)
@click.option(
    "--backup-dir",
    type=click.Path(file_okay=False, path_type=Path),
    default="/var/backups/nbmilter",
    show_default=True,
    help="Where --apply keeps the files that it changes.",
)
@json_option
@click.pass_obj
def setup(
    context: Context,
    apply: bool,
    lmtp: bool,
    no_dovecot: bool,
    dovecot_config: Path | None,
    backup_dir: Path,
    as_json: bool,
) -> None:
    """Show the lines that connect this machine's Postfix and Dovecot to nbmilter.

    Nothing is changed without --apply. MAIL_CONFIG picks the Postfix instance.
    """
    if no_dovecot and (lmtp or dovecot_config):
        raise click.UsageError("--no-dovecot excludes --lmtp and --dovecot-config")
    steps = plan_setup(
        context.settings,
        (context.config or SYSTEM_CONFIG).absolute(),
        with_dovecot=not no_dovecot,
        dovecot_file=dovecot_config,
        lmtp=lmtp,
    )
    for step in steps:
        _show(step, as_json)
    backup = None
    pending = any(step.files for step in steps)
    if pending and apply:
        # A dropped SSH session or a `kill` must not leave half of the changes.
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.default_int_handler)
        backup = apply_steps(steps, backup_dir)
    if as_json:
        write_json({"applied": bool(backup), "backup": backup and str(backup)})
        return
    if backup:
        write_line(f"Done. The former files are in {backup}.")
    elif pending:
        write_line("Nothing was changed. To make these changes, run this again with --apply.")
    else:
        write_line("There is nothing to change.")
    write_line("Then check the result: sudo nbmilter doctor")


def _show(step: SetupStep, as_json: bool) -> None:
    if as_json:
        files = list(map(str, step.files))
        write_json(
            {"program": step.program, "lines": step.lines, "notes": step.notes, "files": files}
        )
        return
    write_line(f"== {step.program}" + ("" if step.lines else ": nothing to change"))
    for line in (*step.lines, *(f"# Note: {note}" for note in step.notes), ""):
        write_line(line)
