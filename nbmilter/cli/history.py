"""`history`: where is my mail?"""

import click
from msgspec.structs import asdict

from nbmilter.cli.arguments import MOMENT
from nbmilter.cli.context import Context
from nbmilter.cli.output import (
    iso_time,
    json_option,
    limit_option,
    local_time,
    write_json,
    write_result,
    write_table,
)
from nbmilter.operations.fates import outcome_in_words
from nbmilter.records import Label, Verdict
from nbmilter.store.fates import FateStore, RecipientFate, recorded_verdicts
from nbmilter.store.history import HistoryEntry, HistoryStore


@click.command()
@click.argument("words", nargs=-1)
@click.option("--verdict", type=click.Choice(Verdict, case_sensitive=False))
@click.option("--since", type=MOMENT, help="Only from this time on: 2027-01-31, 12h, 7d.")
@click.option("--login", help="Only mail that was sent with this login.")
@click.option(
    "--learn",
    type=click.Choice(Label, case_sensitive=False),
    help="Teach the messages whose ids are given as WORDS.",
)
@limit_option
@json_option
@click.pass_obj
def history(
    context: Context,
    words: tuple[str, ...],
    verdict: Verdict | None,
    since: float | None,
    login: str | None,
    learn: Label | None,
    limit: int | None,
    as_json: bool,
) -> None:
    """List recent verdicts. WORDS match addresses, logins, subjects, X-Spam-Id and queue ids."""
    if learn:
        _teach(context, words, learn, as_json)
        return
    found = HistoryStore(context.database).find(" ".join(words), verdict, since, limit, login=login)
    fates = FateStore(context.database).of_each(found)
    if as_json:
        for it in found:
            time, recipients = iso_time(it.received_at), it.recipients.splitlines()
            verdicts = {to: own.verdict for to, own in recorded_verdicts(it)}
            described = {"received_at": time, "recipients": recipients, "by_recipient": verdicts}
            described["fates"] = {own.recipient: own.fate for own in fates[it.id]}
            write_json({**asdict(it), **described})
        return
    headings = ("ID", "TIME", "VERDICT", "SCORE", "OUTCOME", "FROM", "TO", "SUBJECT")
    days = context.settings.history.keep_days
    rows = (_row(it, fates[it.id]) for it in found)
    write_table(headings, rows, f"No such mail in the last {days:g} days.")


def _row(it: HistoryEntry, fates: list[RecipientFate]) -> tuple[str, ...]:
    outcome = (
        outcome_in_words(fates).lower()
        if it.reply.startswith("2") or it.action == "reject"
        else it.reply
    )
    when, to = local_time(it.received_at), it.recipients.replace("\n", ",")
    verdicts = dict.fromkeys([it.verdict, *(own.verdict for _, own in recorded_verdicts(it))])
    return (
        it.id,
        when,
        "/".join(verdicts),
        f"{it.score:.1f}",
        outcome,
        (it.sender or "<>") + (f" (login {it.login})" if it.login else ""),
        to,
        it.subject,
    )


def _teach(context: Context, ids: tuple[str, ...], label: Label, as_json: bool) -> None:
    from nbmilter.operations.lessons import teach

    if not ids:
        raise click.UsageError("--learn needs the ids of the messages")
    for id in ids:
        outcome = teach(context.actor, HistoryStore(context.database), context.trainer, id, label)
        write_result(
            as_json, {"id": id, "outcome": outcome, "label": label}, f"{id}: {outcome} as {label}"
        )
