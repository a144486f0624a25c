"""What holds for every command: shared options, JSON and standard streams."""

import json
import os
import subprocess

import click
import pytest
from click.testing import CliRunner

from nbmilter.cli.main import cli
from tests.samples import spam
from tests.servers.daemon import CHECKOUT


def leaves(command, context):
    if not isinstance(command, click.Group):
        yield command
        return
    for name in command.list_commands(context):
        yield from leaves(command.get_command(context, name), context)


def invoke(*arguments, **options):
    result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False, **options)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_every_command_that_reports_takes_json():
    commands = leaves(cli, click.Context(cli))
    without = {it.name for it in commands if not any("--json" in p.opts for p in it.params)}

    assert without == {"demo", "serve"}


@pytest.mark.parametrize("place", range(3))
def test_config_and_state_dir_go_before_or_after_the_command(make_site, tmp_path, place):
    words = ["config", "show", "--json"]
    words[place:place] = ["--config", make_site().config, "--state-dir", tmp_path / "other"]

    shown = invoke(*words)

    assert (shown["hostname"], shown["state_dir"]) == ("filter.example.test", f"{tmp_path}/other")


def test_commands_that_change_something_answer_in_json(make_site, tmp_path):
    site, ledger = make_site(), tmp_path / "ledger"

    def run(*arguments, **options):
        return invoke(*arguments, "--config", site.config, "--json", **options)

    assert run("senders", "block", "spam.example")["allow"] is False
    assert run("senders", "remove", "spam.example")["sender"] == "spam.example"
    assert run("web", "password", "--user", "Al", input="a long pass phrase\n")["user"] == "al"
    assert run("web", "domains", "al", "example.test")["domains"] == ["example.test"]
    assert run("web", "remove-user", "al") == {"user": "al", "removed": True}
    site.run("learn", "--spam", "-", input=spam(0))
    assert site.json("export", ledger) == [{"exported": 1}]
    assert site.json("import", ledger) == [{"merged": 1, "spam": 1, "ham": 0, "ready": False}]


@pytest.mark.parametrize(
    ("redirection", "status", "complaint"),
    [
        (">&-", 0, b""),
        ("<&- >&- 2>&-", 0, b""),
        ("", 1, b""),
        (">/dev/full", 1, b"Error: No space left on device\n"),
    ],
)
def test_output_that_cannot_be_written_gives_no_traceback(
    make_site, redirection, status, complaint
):
    reader, unread = os.pipe()
    os.close(reader)
    command = ["sh", "-c", f'"$@" lessons {redirection}', "-", *make_site().command]
    buffered = os.environ | {"PYTHONUNBUFFERED": ""}

    done = subprocess.run(
        command, stdout=unread, stderr=subprocess.PIPE, cwd=CHECKOUT, env=buffered
    )
    os.close(unread)

    assert (done.returncode, done.stderr) == (status, complaint)
