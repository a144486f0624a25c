"""`lessons`, `forget` and `undo`."""

from collections.abc import Callable
from typing import Any

import click

from nbmilter.cli.arguments import MOMENT
from nbmilter.cli.context import Context
from nbmilter.cli.output import (
    iso_time,
    json_option,
    limit_option,
    local_time,
    write_json,
    write_line,
    write_table,
)
from nbmilter.mail.files.mailboxes import read_messages
from nbmilter.mail.identity import message_identity
from nbmilter.operations.lesson_search import lessons_with
from nbmilter.operations.privacy import with_private_captions
from nbmilter.records import Label
from nbmilter.store.ledger.queries import LessonQueries, ListedVote, VoteFilter
from nbmilter.text import counted

_SOURCES = ("cli", "imap", "history", "release", "quarantine", "digest")


def _choosing_votes(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option("--until", type=MOMENT, help="Only those taught before this time."),
        click.option("--since", type=MOMENT, help="Only from this time on: 2027-01-31, 12h, 7d."),
        click.option("--label", type=click.Choice(Label, case_sensitive=False)),
        click.option("--source", help=f"Only those that came this way: {', '.join(_SOURCES)}."),
        click.option("--user", help="Only this user's."),
    ):
        command = option(command)
    return command


@click.command()
@click.argument("words", nargs=-1)
@_choosing_votes
@limit_option
@json_option
@click.pass_obj
def lessons(
    context: Context, /, words: tuple[str, ...], limit: int | None, as_json: bool, **choice: Any
) -> None:
    """List who taught what, newest first: a line for each user's vote on a message.

    WORDS match the message's subject and sender.
    """
    _require_known_source(context, choice["source"])
    found = lessons_with(context.settings.web, context.database, " ".join(words))
    _write_votes(_votes(context, VoteFilter(**choice, lessons=found), limit), as_json)


@click.command()
@_choosing_votes
@click.option("--dry-run", is_flag=True, help="List what would be undone, and change nothing.")
@json_option
@click.pass_obj
def undo(context: Context, /, dry_run: bool, as_json: bool, **choice: Any) -> None:
    """Take votes back. Other users' votes stand, and a rescan does not teach them again."""
    from nbmilter.operations import lessons as operations

    chosen = VoteFilter(**choice)
    if chosen == VoteFilter():
        raise click.UsageError("say which: --user, --source, --label, --since or --until")
    _require_known_source(context, chosen.source)
    if dry_run:
        votes = _votes(context, chosen)
        _write_votes(votes, as_json)
        if not as_json:
            write_line(f"Would undo {counted(len(votes), 'vote')}.")
        return
    undone = operations.undo(context.actor, context.trainer, chosen)
    if as_json:
        write_json({"undone": undone})
    else:
        write_line(f"Undid {counted(undone, 'vote')}.")


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@json_option
@click.pass_obj
def forget(context: Context, paths: tuple[str, ...], as_json: bool) -> None:
    """Take back every vote on these messages."""
    from nbmilter.operations import lessons as operations

    identities = list({message_identity(message) for _, message in read_messages(paths)})
    forgotten = operations.forget(context.actor, context.trainer, identities)
    unknown = len(identities) - forgotten
    if as_json:
        write_json({"forgotten": forgotten, "unknown": unknown})
    else:
        write_line(f"Forgot {counted(forgotten, 'lesson')}; {unknown:,} had not been learned.")


def _require_known_source(context: Context, source: str | None) -> None:
    # An imported ledger may have sources of its own.
    if source not in (None, *_SOURCES) and not _votes(context, VoteFilter(source=source), 1):
        expected = f"expected one of {', '.join(_SOURCES)}, got {source!r}"
        raise click.BadParameter(expected, param_hint="--source")


def _votes(context: Context, chosen: VoteFilter, limit: int | None = None) -> list[ListedVote]:
    votes = LessonQueries(context.database).votes(chosen, limit)
    return with_private_captions(context.settings.web, context.database, votes)


def _write_votes(listed: list[ListedVote], as_json: bool) -> None:
    if not as_json:
        rows = (
            (local_time(it.vote.time), _label(it), it.vote.user, it.vote.source, it.subject)
            for it in listed
        )
        write_table(("TIME", "LABEL", "USER", "SOURCE", "SUBJECT"), rows, "No lessons.")
        return
    for it in listed:
        write_json(
            {
                "id": it.lesson,
                "time": iso_time(it.vote.time),
                "label": it.vote.label,
                "decided": it.decided,
                "admitted_percent": it.admitted_percent,
                "user": it.vote.user,
                "source": it.vote.source,
                "sender": it.sender,
                "subject": it.subject,
            }
        )


def _label(listed: ListedVote) -> str:
    label = listed.vote.label
    return f"{label} ({listed.setback})" if listed.setback else label
