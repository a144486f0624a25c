"""`quarantine list`, `show`, `release`, `delete` and `rescore`."""

import sys
from typing import TYPE_CHECKING

import click
from msgspec.structs import asdict, replace

from nbmilter.cli.arguments import MOMENT
from nbmilter.cli.context import Context
from nbmilter.cli.each import for_each_id, ids_argument
from nbmilter.cli.output import (
    iso_time,
    json_option,
    limit_option,
    local_time,
    with_progress,
    write_json,
    write_line,
    write_result,
    write_table,
)
from nbmilter.errors import DeliveryError, UnconfirmedError
from nbmilter.mail.addresses import mailbox_of
from nbmilter.operations import held_mail
from nbmilter.store.held import Held, HeldFilter, HeldStore
from nbmilter.text import readable

if TYPE_CHECKING:
    from nbmilter.quarantine.release import Quarantine

_recipient_option = click.option("--recipient", help="Only this recipient's copies.")


@click.group()
def quarantine() -> None:
    """List, show, release and delete held mail."""


@quarantine.command("list")
@click.argument("words", nargs=-1)
@_recipient_option
@click.option("--since", type=MOMENT, help="Only from this time on: 2027-01-31, 12h, 7d.")
@limit_option
@json_option
@click.pass_obj
def list_(
    context: Context,
    words: tuple[str, ...],
    recipient: str | None,
    since: float | None,
    limit: int | None,
    as_json: bool,
) -> None:
    """List held mail, newest first. WORDS match the sender, recipients and subject."""
    chosen = HeldFilter(" ".join(words), _mailboxes(recipient), since)
    found = HeldStore(context.database).find(chosen, limit=limit)
    if as_json:
        for held in found:
            write_json(_described(held))
        return
    rows = (
        (
            it.id,
            local_time(it.received_at),
            f"{it.score:.1f}",
            it.sender or "<>",
            ",".join(it.recipients),
            it.subject,
        )
        for it in found
    )
    write_table(("ID", "TIME", "SCORE", "FROM", "TO", "SUBJECT"), rows, "No held mail.")


@quarantine.command()
@click.argument("id")
@click.option("--raw", is_flag=True, help="Write the message's exact bytes.")
@json_option
@click.pass_obj
def show(context: Context, id: str, raw: bool, as_json: bool) -> None:
    """Show a held message: its envelope, its headers and its readable text."""

    from nbmilter.mail.extract import extract_message, text_for_display
    from nbmilter.mail.wire import header_length

    store = _open(context)
    held = store.get(id)
    message = held_mail.read(context.actor, store, held, download=raw)
    if raw:
        sys.stdout.buffer.write(message)
        return
    headers = message[: header_length(message)].decode(errors="replace")
    text = str(text_for_display(message))
    if as_json:
        write_json({**_described(held), "headers": headers, "text": text})
        return
    write_line(f"Held at {local_time(held.received_at)} with the score {held.score:.1f}")
    write_line(f"From <{held.sender}> to {', '.join(held.recipients)}")
    for line in ("", *headers.splitlines(), "", *text.splitlines()):
        write_line(line)
    for name in extract_message(message).filenames:
        write_line(f"[Attachment: {readable(name)}]")


@quarantine.command()
@ids_argument
@_recipient_option
@click.option("--no-learn", is_flag=True, help="Do not teach the message as ham.")
@json_option
@click.pass_obj
def release(
    context: Context, ids: tuple[str, ...], recipient: str | None, no_learn: bool, as_json: bool
) -> None:
    """Deliver held mail, and teach it as ham."""
    store, mailboxes = _open(context), _mailboxes(recipient)
    for_each_id(
        ids,
        lambda id: _release(context, store.get(id, mailboxes), teach=not no_learn, as_json=as_json),
    )


@quarantine.command()
@ids_argument
@_recipient_option
@click.option("--spam", is_flag=True, help="Also teach the message as spam.")
@json_option
@click.pass_obj
def delete(
    context: Context, ids: tuple[str, ...], recipient: str | None, spam: bool, as_json: bool
) -> None:
    """Delete held mail for good."""
    store, mailboxes = _open(context), _mailboxes(recipient)

    def delete_one(id: str) -> None:
        held_mail.delete(context.actor, store, store.get(id, mailboxes), as_spam=spam)
        write_result(as_json, {"id": id, "deleted": True}, f"{id}: deleted")

    for_each_id(ids, delete_one)


@quarantine.command()
@click.option("--release", "releasing", is_flag=True, help="Release what is no longer spam.")
@json_option
@click.pass_obj
def rescore(context: Context, releasing: bool, as_json: bool) -> None:
    """Score held mail again, after an undo or a change of rules. It teaches nothing."""
    passing = {}
    for it in with_progress(_open(context).rescore(context.filter), "Scoring"):
        if as_json:
            scores = {"score": it.score, "held_score": it.held.score}
            write_json({**_described(it.held), **scores, "passes_for": it.passing})
        else:
            outcome = "passes" if it.passing else "stays"
            scores_text = f"{it.held.score:.1f} -> {it.score:.1f}"
            write_line(f"{it.held.id}  {scores_text:14}  {outcome:6}  {it.held.subject}")
        if it.passing:
            passing[it.held.id] = replace(it.held, recipients=it.passing)
    if releasing:
        for_each_id(
            tuple(passing), lambda id: _release(context, passing[id], teach=False, quiet=as_json)
        )


def _open(context: Context) -> "Quarantine":
    from nbmilter.quarantine.release import Quarantine
    from nbmilter.smtp.delivery import deliverer

    return Quarantine(
        context.settings, HeldStore(context.database), context.trainer, deliverer(context.settings)
    )


def _mailboxes(recipient: str | None) -> list[str] | None:
    return [mailbox_of(recipient)] if recipient else None


def _described(held: Held) -> dict[str, object]:
    return {**asdict(held), "received_at": iso_time(held.received_at)}


def _release(
    context: Context, held: Held, *, teach: bool, as_json: bool = False, quiet: bool = False
) -> None:
    try:
        done = held_mail.release(context.actor, _open(context), held, teach=teach)
    except UnconfirmedError as error:  # Its text says that the message may have arrived.
        raise UnconfirmedError(f"{held.id}: {error}") from None
    except DeliveryError as error:
        raise DeliveryError(f"{held.id}: still held: {error}") from None
    if not quiet:
        write_result(
            as_json,
            {"id": held.id, **asdict(done)},
            f"{held.id}: released to {', '.join(done.delivered)}",
        )
    if done.refused:
        refusals = "; ".join(f"{to}: {reply}" for to, reply in done.refused.items())
        raise DeliveryError(f"{held.id}: still held for {refusals}")
