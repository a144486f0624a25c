"""Writes nbmilter(1) to standard output, from the commands' own help."""

import inspect
from collections.abc import Iterator

import click

from nbmilter import __version__
from nbmilter.cli.main import cli

_HEAD = rf""".TH NBMILTER 1 "" "nbmilter {__version__}" "User Commands"
.nh
.ad l
.SH NAME
nbmilter \- naive Bayes spam filter for Postfix
.SH DESCRIPTION
nbmilter runs as a milter or an SMTP proxy, tags or holds spam, and learns from how people sort
their IMAP folders. After installing it, run
.BR "nbmilter setup" .
.SH SYNOPSIS"""
_FOOT = """.SH FILES
.TP
.I /etc/nbmilter/nbmilter.yaml
The settings. /usr/share/doc/nbmilter/config/nbmilter.yaml explains every key.
.TP
.I /var/lib/nbmilter
Lessons, held mail and history.
.TP
.I /usr/share/doc/nbmilter/README.md
The full manual.
.SH SEE ALSO
.BR postconf (1),
.BR doveconf (1)"""


def _escaped(text: str) -> str:
    """A leading dot or apostrophe would be a request, and a bare hyphen cannot be pasted."""
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")
    return r"\&" + "".join(it if it.isascii() else rf"\[u{ord(it):04X}]" for it in text)


def _usage(context: click.Context) -> str:
    pieces = " ".join(context.command.collect_usage_pieces(context))
    return rf"\fB{_escaped(context.command_path)}\fR {_escaped(pieces)}"


def _description(command: click.Command) -> Iterator[str]:
    for text in filter(None, (command.help, command.epilog)):
        for paragraph in inspect.cleandoc(text).partition("\f")[0].split("\n\n"):
            yield ".PP"
            # Click marks a paragraph that must not be wrapped with a backspace.
            if paragraph.startswith("\b"):
                yield from (".nf", *map(_escaped, paragraph.splitlines()[1:]), ".fi")
            else:
                yield _escaped(" ".join(paragraph.split()))


def _options(context: click.Context) -> Iterator[str]:
    for parameter in context.command.params:
        if record := parameter.get_help_record(context):
            yield from (".TP", rf"\fB{_escaped(record[0])}\fR", _escaped(record[1]))


def _subcommands(parent: click.Context) -> Iterator[str]:
    if not isinstance(parent.command, click.Group):
        return
    for name in parent.command.list_commands(parent):
        command = parent.command.get_command(parent, name)
        if command is None or command.hidden:
            continue
        context = click.Context(command, parent, name)
        yield from (f'.SS "{_escaped(context.command_path)}"', _usage(context))
        yield from (*_description(command), *_options(context), *_subcommands(context))


if __name__ == "__main__":
    top = click.Context(cli, info_name="nbmilter")
    sections = (".SH OPTIONS", *_options(top), ".SH COMMANDS", *_subcommands(top))
    print(_HEAD, _usage(top), *sections, _FOOT, sep="\n")
