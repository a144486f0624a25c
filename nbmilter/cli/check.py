"""`check`."""

import sys
from collections.abc import Callable
from functools import partial

import click
import msgspec

from nbmilter.cli.context import Context
from nbmilter.cli.output import json_option, with_progress
from nbmilter.cli.reasons import clues_option, reasons_as_json, reasons_as_lines
from nbmilter.errors import InputError
from nbmilter.filtering.filter import Filter, Judgement
from nbmilter.mail.files.mailboxes import Source, find_sources, read_source, source_size
from nbmilter.operations.explanation import envelope_to
from nbmilter.operations.reasons import Reasons, present_reasons
from nbmilter.parallel import ordered_map
from nbmilter.records import Envelope, Verdict
from nbmilter.text import printable

# Not 1 or 2, which errors have: a script must never take a failure for spam.
_SPAM_STATUS = 3


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option("--explain", is_flag=True, help="Say why, with the score by source.")
@clues_option
@click.option("--recipient", metavar="ADDRESS", help="Give the verdict that this person would get.")
@click.option("--verify", is_flag=True, help="Verify DKIM by DNS where that changes a verdict.")
@click.option(
    "--exit-code",
    is_flag=True,
    help=f"Exit {_SPAM_STATUS} if any message is spam; errors are 1 or 2.",
)
@json_option
@click.pass_obj
def check(
    context: Context,
    paths: tuple[str, ...],
    explain: bool,
    with_clues: bool,
    recipient: str | None,
    verify: bool,
    exit_code: bool,
    as_json: bool,
) -> None:
    """Score messages, as the daemon would. Nothing is learned.

    A PATH is a message, an mbox, a Maildir, a directory of those, or - for standard input.
    """
    sources = find_sources(paths)
    filter = context.current_filter(verify=verify)
    describe = _as_json if as_json else partial(_as_text, with_clues=with_clues)
    work = partial(_check, filter, _envelope(recipient), explain or with_clues, describe)
    reports = ordered_map(work, sources, context.cores, source_size)
    verdicts: set[Verdict] = set()
    for report, found in reports if sys.stdout.isatty() else with_progress(reports, "Checking"):
        verdicts |= found
        sys.stdout.buffer.write(report)
    if not verdicts:
        raise InputError(f"no messages in {', '.join(paths)}")
    if exit_code and Verdict.SPAM in verdicts:
        sys.exit(_SPAM_STATUS)
    if exit_code and Verdict.ERROR in verdicts:
        raise click.ClickException("a message could not be scored")


def _envelope(recipient: str | None) -> Envelope:
    try:
        return envelope_to(recipient)
    except InputError:
        raise click.BadParameter("expected name@domain", param_hint="--recipient") from None


def _check(
    filter: Filter,
    envelope: Envelope,
    explain: bool,
    describe: Callable[[str, Judgement, Reasons | None], bytes],
    source: Source,
) -> tuple[bytes, set[Verdict]]:
    verdicts = set()
    report, recipient = b"", next((it.address for it in envelope.recipients), None)
    for name, message in read_source(source):
        judgement = filter.judge(message, envelope)
        reasons = present_reasons(filter, judgement, recipient) if explain else None
        report += describe(printable(name), judgement, reasons)
        verdicts.add(judgement.decision.stamped.verdict)
    return report, verdicts


def _as_json(name: str, judgement: Judgement, reasons: Reasons | None) -> bytes:
    stamped = judgement.decision.stamped
    report: dict[str, object] = {
        "source": name,
        "verdict": stamped.verdict,
        "action": stamped.action,
        "score": stamped.score,
        "probability": judgement.assessment.probability,
        "reason": stamped.reason or None,
    }
    if reasons:
        report |= {**reasons_as_json(reasons), "clues": reasons.clues}
    return msgspec.json.encode(report) + b"\n"


def _as_text(name: str, judgement: Judgement, reasons: Reasons | None, with_clues: bool) -> bytes:
    stamped = judgement.decision.stamped
    reason = f" ({stamped.reason})" if stamped.reason else ""
    lines = [f"{stamped.verdict:9} {stamped.score:6.1f}  {stamped.action:10} {name}{reason}"]
    if reasons:
        lines += reasons_as_lines(reasons, with_clues=with_clues)
    return "".join(f"{line}\n" for line in lines).encode()
