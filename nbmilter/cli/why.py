"""`why`: the reasons for a past verdict."""

import click
from msgspec.structs import asdict

from nbmilter.cli.context import Context
from nbmilter.cli.output import (
    iso_time,
    json_option,
    local_time,
    write_json,
    write_line,
    write_table,
)
from nbmilter.operations.explanation import Explanation, explain
from nbmilter.store.fates import RecipientFate


@click.command()
@click.argument("id")
@click.option("--recipient", help="Only this recipient's verdict.")
@json_option
@click.pass_obj
def why(context: Context, id: str, recipient: str | None, as_json: bool) -> None:
    """Show each recipient's verdict on a past message, its reason, its fate, and the clues.

    ID is the X-Spam-Id, or Postfix's queue id. The clues are those of today's model.
    """
    found = explain(
        context.actor, context.settings.web, context.database, context.filter, id, recipient
    )
    (_write_json if as_json else _write_text)(found)


def _write_json(found: Explanation) -> None:
    entry = found.entry
    write_json(
        {
            "id": entry.id,
            "received_at": iso_time(entry.received_at),
            "sender": entry.sender,
            "author": entry.author,
            "subject": entry.subject,
            "queue_id": entry.queue_id,
            "reply": entry.reply,
            "model_score": entry.model_score,
            "model_score_now": found.model_score_now,
            "recipients": [
                {**asdict(it), "since": None if it.since is None else iso_time(it.since)}
                for it in found.recipients
            ],
            "clues": found.clues,
        }
    )


def _write_text(found: Explanation) -> None:
    entry = found.entry
    write_line(f"{entry.id}  {local_time(entry.received_at)}  from <{entry.sender}>")
    write_line(f"From: {entry.author}")
    write_line(f"Subject: {entry.subject}")
    write_line(f"The sender was told: {entry.reply}")
    write_line("")
    headings = ("TO", "VERDICT", "SCORE", "REASON", "FATE")
    write_table(headings, map(_row, found.recipients), "It had no recipients.")
    write_line("")
    if found.model_score_now is None:
        write_line("It could not be read, so there are no clues.")
        return
    if entry.model_score is not None:
        write_line(f"The model alone gave it {entry.model_score:.1f}.")
    write_line(f"Today's model gives it {found.model_score_now:.1f}{':' if found.clues else '.'}")
    for clue in found.clues:
        write_line(f"  {clue.share:+6.2f}  {clue.group:10} {clue.text}")


def _row(it: RecipientFate) -> tuple[str, ...]:
    fate = it.fate if it.stamped == it.verdict else f"{it.fate}, stamped {it.stamped}"
    return it.recipient, it.verdict, f"{it.score:.1f}", it.reason or "model", fate
