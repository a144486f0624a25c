"""`refit`."""

import click

from nbmilter.cli.context import Context
from nbmilter.cli.output import write_line
from nbmilter.operations.status import read_status


@click.command()
@click.pass_obj
def refit(context: Context) -> None:
    """Weigh every lesson again, now. Mail is scored by the old weights meanwhile."""
    context.trainer.refit()
    context.record("refit")
    write_line(read_status(context.database, context.trainer).summary())
