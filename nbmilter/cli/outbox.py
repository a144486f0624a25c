"""`outbox list`, `retry` and `delete`."""

import click
from msgspec.structs import asdict

from nbmilter.cli.context import Context
from nbmilter.cli.each import for_each_id, ids_argument
from nbmilter.cli.output import (
    iso_time,
    json_option,
    limit_option,
    local_time,
    write_json,
    write_result,
    write_table,
)
from nbmilter.operations import outbox as operations
from nbmilter.store.outbox import OutboxStore


@click.group()
def outbox() -> None:
    """List, retry and delete the separate copies that have not been delivered."""


@outbox.command("list")
@limit_option
@json_option
@click.pass_obj
def list_(context: Context, limit: int | None, as_json: bool) -> None:
    """List the copies that were refused, then those that wait."""
    found = OutboxStore(context.database).find(limit)
    if as_json:
        for entry in found:
            write_json({**asdict(entry), "received_at": iso_time(entry.received_at)})
        return
    rows = (
        (it.id, local_time(it.received_at), copy.state, copy.recipient, it.subject, copy.reply)
        for it in found
        for copy in it.copies
    )
    write_table(("ID", "TIME", "STATE", "TO", "SUBJECT", "REPLY"), rows, "The outbox is empty.")


@outbox.command()
@ids_argument
@json_option
@click.pass_obj
def retry(context: Context, ids: tuple[str, ...], as_json: bool) -> None:
    """Have the daemon try these messages' copies again now."""

    def retry_one(id: str) -> None:
        operations.retry(context.actor, context.settings, context.database, id)
        write_result(as_json, {"id": id, "retrying": True}, f"{id}: the daemon will try again")

    for_each_id(ids, retry_one)


@outbox.command()
@ids_argument
@click.option("--recipient", help="Only this recipient's copies.")
@json_option
@click.pass_obj
def delete(context: Context, ids: tuple[str, ...], recipient: str | None, as_json: bool) -> None:
    """Delete copies for good. Neither their sender nor their recipient is told."""

    def delete_one(id: str) -> None:
        operations.delete(context.actor, context.settings, context.database, id, recipient)
        write_result(as_json, {"id": id, "deleted": True}, f"{id}: deleted")

    for_each_id(ids, delete_one)
