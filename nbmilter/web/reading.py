"""A message as it is safe to show: plain text, with the clues to its score marked."""

import re
from typing import NamedTuple

from nbmilter.engine.filter import Filter
from nbmilter.mail.extract import Extract
from nbmilter.mail.wire import header_length
from nbmilter.records import Clue
from nbmilter.web.rendering import printable_lines

_CLUES_LISTED = 12
_HEADER_BYTES_SHOWN = 64 * 1024
_BLANK_LINES = re.compile(r"\n\s*\n")
_WORD = re.compile(r"([\w$%]+)")


class Span(NamedTuple):
    text: str
    share: float = 0  # The points that it adds to the score.


class Reading(NamedTuple):
    extract: Extract
    subject: list[Span]
    text: list[Span]
    spam_clues: list[Clue]
    ham_clues: list[Clue]


def read(extract: Extract, filter: Filter | None) -> Reading:
    """Without a filter there are no clues, which would tell a recipient about others' mail."""
    clues = filter.clues(extract) if filter else []
    text = _BLANK_LINES.sub("\n\n", printable_lines(extract.text)).strip()
    return Reading(
        extract,
        _marked(printable_lines(extract.subject), clues),
        _marked(text, clues),
        [clue for clue in clues if clue.share > 0][:_CLUES_LISTED],
        [clue for clue in clues if clue.share < 0][:_CLUES_LISTED],
    )


def headers_of(message: bytes) -> str:
    length = header_length(message)
    shown = printable_lines(message[: min(length, _HEADER_BYTES_SHOWN)].decode(errors="replace"))
    return shown if length <= _HEADER_BYTES_SHOWN else f"{shown}\n[The download has the rest.]"


def _marked(text: str, clues: list[Clue]) -> list[Span]:
    shares = {clue.text.casefold(): clue.share for clue in clues}
    return [Span(piece, shares.get(piece.casefold(), 0)) for piece in _WORD.split(text) if piece]
