"""`check`."""

import sys
from functools import partial

import click
import msgspec

from nbmilter.cli.context import Context
from nbmilter.cli.output import json_option, with_progress
from nbmilter.errors import InputError
from nbmilter.filtering.filter import NO_ENVELOPE, Filter, Judgement
from nbmilter.mail.addresses import envelope_path, split_address
from nbmilter.mail.files.mailboxes import Source, find_sources, read_source, source_size
from nbmilter.parallel import ordered_map
from nbmilter.records import Clue, Envelope
from nbmilter.text import printable

_CLUES_EACH_WAY = 10
_SMALLEST_SHARE = 0.005


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option("--explain", is_flag=True, help="List the strongest clues each way.")
@click.option("--recipient", metavar="ADDRESS", help="Give the verdict that this person would get.")
@click.option("--verify", is_flag=True, help="Verify DKIM by DNS where that changes a verdict.")
@json_option
@click.pass_obj
def check(
    context: Context,
    paths: tuple[str, ...],
    explain: bool,
    recipient: str | None,
    verify: bool,
    as_json: bool,
) -> None:
    """Score messages, as the daemon would. Nothing is learned.

    A PATH is a message, an mbox, a Maildir, a directory of those, or - for standard input.
    """
    sources = find_sources(paths)
    filter = context.current_filter(verify=verify)
    work = partial(_check, filter, _envelope(recipient), explain, as_json)
    reports = ordered_map(work, sources, context.cores, source_size)
    found = False
    for report in reports if sys.stdout.isatty() else with_progress(reports, "Checking"):
        found = found or bool(report)
        sys.stdout.buffer.write(report)
    if not found:
        raise InputError(f"no messages in {', '.join(paths)}")


def _envelope(recipient: str | None) -> Envelope:
    if recipient is None:
        return NO_ENVELOPE
    path = envelope_path(f"<{recipient}>".encode())
    if not all(split_address(path.address)):
        raise click.BadParameter("expected name@domain", param_hint="--recipient")
    return Envelope(NO_ENVELOPE.sender, [path])


def _check(
    filter: Filter, envelope: Envelope, explain: bool, as_json: bool, source: Source
) -> bytes:
    report = b""
    for name, message in read_source(source):
        judgement = filter.judge(message, envelope)
        clues = _strongest(filter.clues(judgement.extract)) if explain else None
        report += (_as_json if as_json else _as_text)(printable(name), judgement, clues)
    return report


def _strongest(clues: list[Clue]) -> list[Clue]:
    spam = [clue for clue in clues if clue.share >= _SMALLEST_SHARE]
    ham = [clue for clue in clues if clue.share <= -_SMALLEST_SHARE]
    return spam[:_CLUES_EACH_WAY] + ham[:_CLUES_EACH_WAY]


def _as_json(name: str, judgement: Judgement, clues: list[Clue] | None) -> bytes:
    stamped = judgement.decision.stamped
    report: dict[str, object] = {
        "source": name,
        "verdict": stamped.verdict,
        "action": stamped.action,
        "score": stamped.score,
        "probability": judgement.assessment.probability,
        "reason": stamped.reason or None,
    }
    if clues is not None:
        report["clues"] = clues
    return msgspec.json.encode(report) + b"\n"


def _as_text(name: str, judgement: Judgement, clues: list[Clue] | None) -> bytes:
    stamped = judgement.decision.stamped
    reason = f" ({stamped.reason})" if stamped.reason else ""
    report = f"{stamped.verdict:9} {stamped.score:6.1f}  {stamped.action:10} {name}{reason}\n"
    for clue in clues or ():
        report += f"  {clue.share:+14.2f}  {clue.group:10} {printable(clue.text)}\n"
    return report.encode()
