import os
import subprocess
import sys

import click

from nbmilter.cli.main import cli
from tests.servers.daemon import CHECKOUT
from tests.servers.programs import require


def words_to_find(context):
    command = context.command
    yield context.command_path
    for option in command.params:
        if isinstance(option, click.Option) and not option.hidden:
            yield from option.opts
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            yield from words_to_find(
                click.Context(command.get_command(context, name), context, name)
            )


def test_the_manual_page_has_every_command_and_option():
    source = subprocess.check_output(
        [sys.executable, CHECKOUT / "packaging/manual_page.py"],
        env=os.environ | {"PYTHONPATH": str(CHECKOUT)},
    )

    page = subprocess.run(
        [require("groff"), "-man", "-ww", "-Tascii", "-P-cbou"], input=source, capture_output=True
    )

    assert (page.returncode, page.stderr) == (0, b"")
    expected = set(words_to_find(click.Context(cli, info_name="nbmilter")))
    assert {"nbmilter quarantine release", "--apply"} <= expected
    assert [it for it in expected if it not in page.stdout.decode()] == []
