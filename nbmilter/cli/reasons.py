"""The reasons for a verdict, as `check --explain` and `why` write them."""

from collections.abc import Iterator

import click

from nbmilter.operations.reasons import Reasons
from nbmilter.text import printable

clues_option = click.option(
    "--clues", "with_clues", is_flag=True, help="Also list the strongest tokens each way."
)


def reasons_as_lines(reasons: Reasons, *, with_clues: bool) -> Iterator[str]:
    yield f"  {printable(reasons.summary)}"
    for part in reasons.rounded_parts():
        yield printable(f"  {part.points:+8.1f}  {part.title:15} {part.detail}".rstrip())
    if reasons.parts:
        yield f"  {reasons.score:8.1f}  {'Total':15} {reasons.limits()}"
    if with_clues and reasons.clues:
        yield "  The strongest clues:"
        for clue in reasons.clues:
            yield f"  {clue.share:+9.2f} {clue.group:10} {printable(clue.text)}"


def reasons_as_json(reasons: Reasons) -> dict[str, object]:
    return {"summary": reasons.summary, "parts": reasons.parts, "thresholds": reasons.thresholds}
