"""Commands that act on several messages."""

import sys
from collections.abc import Callable

import click

from nbmilter.errors import DeliveryError, InputError
from nbmilter.text import printable

ids_argument = click.argument("ids", nargs=-1, required=True, metavar="ID...")


def for_each_id(ids: tuple[str, ...], act: Callable[[str], None]) -> None:
    """One id that fails does not stop the others, but it fails the command."""
    failed = False
    for id in dict.fromkeys(ids):
        try:
            act(id)
        except (InputError, DeliveryError) as error:
            click.echo(f"Error: {printable(str(error))}", err=True)
            failed = True
    if failed:
        sys.exit(1)
