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
from nbmilter.cli.reasons import clues_option, reasons_as_json, reasons_as_lines
from nbmilter.operations.explanation import Explanation, explain
from nbmilter.store.fates import RecipientFate


@click.command()
@click.argument("id")
@click.option("--recipient", help="Only this recipient's verdict.")
@clues_option
@json_option
@click.pass_obj
def why(context: Context, id: str, recipient: str | None, with_clues: bool, as_json: bool) -> None:
    """Show each recipient's verdict on a past message, its fate, and its reasons.

    ID is the X-Spam-Id, or a queue id. The clues are those of today's model.
    """
    found = explain(
        context.actor, context.settings.web, context.database, context.filter, id, recipient
    )
    if as_json:
        _write_json(found)
    else:
        _write_text(found, with_clues)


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
            "recipients": [_described(it, found) for it in found.recipients],
            "clues": next((it.clues for it in found.reasons.values()), []),
        }
    )


def _described(it: RecipientFate, found: Explanation) -> dict[str, object]:
    reasons = found.reasons.get(it.recipient)
    since = None if it.since is None else iso_time(it.since)
    return {**asdict(it), "since": since, **(reasons_as_json(reasons) if reasons else {})}


def _write_text(found: Explanation, with_clues: bool) -> None:
    entry = found.entry
    write_line(f"{entry.id}  {local_time(entry.received_at)}  from <{entry.sender}>")
    write_line(f"From: {entry.author}")
    write_line(f"Subject: {entry.subject}")
    write_line(f"The sender was told: {entry.reply}")
    write_line("")
    headings = ("TO", "VERDICT", "SCORE", "REASON", "FATE")
    write_table(headings, map(_row, found.recipients), "It had no recipients.")
    if found.model_score_now is None:
        write_line("")
        write_line("It could not be read, so there are no reasons.")
    recipients: dict[tuple[str, ...], list[str]] = {}
    for to, reasons in found.reasons.items():
        recipients.setdefault(tuple(reasons_as_lines(reasons, with_clues=with_clues)), []).append(
            to
        )
    for lines, theirs in recipients.items():
        for line in ("", f"For {', '.join(theirs)}:", *lines):
            write_line(line)


def _row(it: RecipientFate) -> tuple[str, ...]:
    fate = it.fate if it.stamped == it.verdict else f"{it.fate}, stamped {it.stamped}"
    return it.recipient, it.verdict, f"{it.score:.1f}", it.reason or "model", fate
