"""The `nbmilter` command."""

import gc
import os
import sys
from importlib import import_module
from pathlib import Path

import click

from nbmilter import __version__
from nbmilter.cli.context import Context
from nbmilter.errors import NbmilterError

# Each command's module and summary, so that --help need not import them all.
_COMMANDS = {
    "demo": ("demo.command", "Run the daemon on sample mail and show what it does."),
    "serve": ("serve", "Run the daemon."),
    "setup": ("setup.command", "Show the lines that connect Postfix and Dovecot."),
    "doctor": ("doctor.command", "Check the installation."),
    "config": ("config", "Show the settings in force."),
    "status": ("status", "Show what the model knows."),
    "learn": ("learn", "Teach spam and ham."),
    "check": ("check", "Score messages."),
    "tokens": ("inspect", "Show what the filter sees in a message."),
    "words": ("inspect", "Show what the filter knows of words."),
    "evaluate": ("evaluate", "Measure accuracy on labelled mail, in scratch state."),
    "lessons": ("lessons", "List who taught what."),
    "forget": ("lessons", "Take back the lessons of these messages."),
    "undo": ("lessons", "Take back lessons by user, source or time."),
    "refit": ("refit", "Weigh every lesson again, now."),
    "erase": ("erase", "Remove a person's lessons, held mail and history for good."),
    "export": ("state", "Write the ledger to a file."),
    "import": ("state", "Merge an exported ledger."),
    "backup": ("backup", "Copy the database to a file, while mail flows."),
    "restore": ("backup", "Put a back-up in the database's place."),
    "move-to-postgres": ("state", "Copy the SQLite state into PostgreSQL."),
    "quarantine": ("quarantine", "List, show, release and delete held mail."),
    "outbox": ("outbox", "List, retry and delete undelivered copies."),
    "history": ("history", "Find out what happened to a message."),
    "why": ("why", "Show the reasons for a past verdict."),
    "compare": ("compare", "List where nbmilter and your other filter disagree."),
    "senders": ("senders", "Allow and block senders."),
    "choices": ("choices", "See and remove people's choices about senders."),
    "imap": ("imap", "Learn from IMAP folders."),
    "web": ("web", "Set the page's password and read its audit log."),
    "digest": ("digest", "Send the quarantine digests."),
    "link": ("digest", "Send a recipient a new link to their held mail."),
}


def _shared_options(*, hidden: bool) -> list[click.Parameter]:
    def keep(ctx: click.Context, option: click.Parameter, path: Path | None) -> None:
        context = ctx.ensure_object(Context)
        if path:
            setattr(context, str(option.name), path)

    return [
        click.Option(
            names,
            type=click.Path(path_type=Path),
            help=help,
            hidden=hidden,
            expose_value=False,
            callback=keep,
        )
        for *names, help in (
            (
                "--config",
                "given_config",
                "Settings. Default: $NBMILTER_CONFIG, then /etc/nbmilter/nbmilter.yaml.",
            ),
            ("--state-dir", "given_state_dir", "Overrides state_dir."),
        )
    ]


def _add_shared_options(command: click.Command) -> None:
    taken = {name for parameter in command.params for name in parameter.opts}
    command.params += [it for it in _shared_options(hidden=True) if taken.isdisjoint(it.opts)]
    if isinstance(command, click.Group):
        for subcommand in command.commands.values():
            _add_shared_options(subcommand)


class _LazyGroup(click.Group):
    """Imports a command only when it runs."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in _COMMANDS:
            return None
        members = vars(import_module(f"nbmilter.cli.{_COMMANDS[name][0]}")).values()
        command = next(it for it in members if isinstance(it, click.Command) and it.name == name)
        _add_shared_options(command)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in _COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> object:
        try:
            try:
                return super().invoke(ctx)
            finally:
                _flush_output()
        except NbmilterError as error:
            raise click.ClickException(str(error)) from error
        except UnicodeEncodeError as error:
            raise click.ClickException(f"{error.object[:80]!a} is not UTF-8 text") from error
        except BrokenPipeError:
            raise  # Click leaves quietly when `head` has seen enough.
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{where}{error.strerror or error}") from error


@click.group(
    cls=_LazyGroup,
    params=_shared_options(hidden=False),
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, message="nbmilter %(version)s")
def cli() -> None:
    """A naive Bayes spam filter for Postfix.

    --config and --state-dir may also follow the command.
    """


def _flush_output() -> None:
    """Left to Python's exit, a failure to write would be reported as an ignored exception."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise


def _open_closed_streams() -> None:
    """Otherwise the next file to be opened, perhaps the database, would take a stream's number."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            descriptor = os.open(os.devnull, os.O_RDWR)
            os.set_inheritable(descriptor, True)
            setattr(sys, name, os.fdopen(descriptor, mode))


def main() -> None:
    # NumPy would start a thread per core at import, for matrix work that we never do.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Each message makes hundreds of short-lived containers, and next to no cycles.
    gc.set_threshold(20_000)
    # Once it has freed a block this large, glibc keeps as much instead of fetching fresh pages from
    # the kernel for every message (mallopt(3), on the dynamic mmap threshold).
    bytes(4 << 20)
    _open_closed_streams()
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    cli(prog_name="nbmilter")
