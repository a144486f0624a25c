"""`imap sync`."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import click
from msgspec.structs import asdict, astuple

from nbmilter.cli.context import Context
from nbmilter.cli.output import json_option, write_json, write_line
from nbmilter.errors import SettingsError
from nbmilter.imap.accounts import Account, AccountList
from nbmilter.imap.connection.slots import first_sync_share
from nbmilter.imap.failures import ImapError
from nbmilter.imap.polling.account_pass import PassResult, Progress, no_progress
from nbmilter.imap.sync import sync_accounts
from nbmilter.learning.trainer import Trainer
from nbmilter.operations.status import read_status
from nbmilter.text import counted


@click.group()
def imap() -> None:
    """Learn from IMAP folders."""


@imap.command()
@click.option("--user", "users", multiple=True, help="Read only this user's mail. May repeat.")
@click.option("--dry-run", is_flag=True, help="Count what would be learned, and change nothing.")
@click.option("--afresh", is_flag=True, help="Repeat the first sync. What was undone stays undone.")
@json_option
@click.pass_obj
def sync(
    context: Context, users: tuple[str, ...], dry_run: bool, afresh: bool, as_json: bool
) -> None:
    """Read every account once, and learn from it. No flag is changed and no mail is moved.

    Accounts with nothing new are only counted, except in JSON.
    Exits 1 if an account could not be read; the others are read all the same.
    """
    settings = context.settings
    if not settings.imap.accounts:
        raise SettingsError("imap.accounts: no account is set; docs/imap.md shows how to add one")
    accounts, failures = AccountList(settings.imap).read()
    for failure in failures:
        click.echo(f"Error: {failure}", err=True)
    most = first_sync_share(settings.imap, accounts)
    if users:
        if unknown := set(users).difference(account.user for account in accounts):
            raise click.BadParameter(f"no account is read for {min(unknown)}", param_hint="--user")
        accounts = [account for account in accounts if account.user in users]
    # Not the context's trainer, which forks: that is unsafe while the slots' threads run.
    trainer = Trainer(settings, context.database)
    if not dry_run:
        trainer.catch_up()
    failed = unchanged = 0
    with _progress_bar() as progress:
        for account, result in sync_accounts(
            settings,
            context.database,
            trainer,
            accounts,
            most,
            dry_run=dry_run,
            afresh=afresh,
            progress=progress,
        ):
            failed += isinstance(result, ImapError)
            if as_json or _is_news(result):
                _write_result(account, result, dry_run=dry_run, as_json=as_json)
            else:
                unchanged += 1
    if unchanged:
        write_line(f"{counted(unchanged, 'account')} had nothing new.")
    if not (dry_run or as_json):
        write_line(read_status(context.database, trainer).summary())
    if failed:
        raise click.ClickException(f"{counted(failed, 'account')} could not be read")
    if failures:
        raise click.ClickException(f"{counted(len(failures), 'list')} of users could not be read")


def _is_news(result: PassResult | ImapError) -> bool:
    return isinstance(result, ImapError) or result.first_sync or any(astuple(result.tally))


def _write_result(
    account: Account, result: PassResult | ImapError, *, dry_run: bool, as_json: bool
) -> None:
    names = {"user": account.user, "server": str(account.entry.server)}
    if isinstance(result, ImapError):
        if as_json:
            write_json({**names, "error": str(result)})
        else:
            print(f"{account}: {result}", file=sys.stderr)
    elif as_json:
        counts = {"first_sync": result.first_sync, "fetched": result.fetched}
        write_json({**names, **counts, **asdict(result.tally), "error": None})
    else:
        verb = "would learn" if dry_run else "learned"
        write_line(f"{account}: {verb} {result.tally}{' (first sync)' * result.first_sync}")


@contextmanager
def _progress_bar() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield no_progress
        return

    from rich import progress as rich
    from rich.console import Console

    columns = (*rich.Progress.get_default_columns()[:2], rich.MofNCompleteColumn())
    with rich.Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()
    ) as bar:
        task = bar.add_task("Looking", total=None)
        lock, total = threading.Lock(), 0

        def advance(more: int, done: int) -> None:
            nonlocal total
            with lock:
                if total := total + more:
                    bar.update(task, description="Learning", total=total, advance=done)

        yield advance
