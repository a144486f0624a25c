"""`refit`."""

import click

from nbmilter.cli.context import Context
from nbmilter.cli.output import json_option, write_json, write_line
from nbmilter.operations.status import read_status


@click.command()
@json_option
@click.pass_obj
def refit(context: Context, as_json: bool) -> None:
    """Weigh every lesson again, now. Mail is scored by the old weights meanwhile."""
    refitted = context.trainer.refit()
    context.record("refit")
    status = read_status(context.database, context.trainer)
    if as_json:
        write_json(
            {"refitted": refitted, "spam": status.spam, "ham": status.ham, "ready": status.ready}
        )
        return
    if refitted:
        write_line("Refitted.")
    else:
        write_line("The daemon has other classifier settings, so it was asked to refit with those.")
    write_line(status.summary())
