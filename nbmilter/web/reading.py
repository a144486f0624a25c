"""A message as it is safe to show: plain text, with the clues to its score marked."""

import re
from collections import defaultdict
from heapq import nlargest
from typing import NamedTuple

from msgspec.structs import replace

from nbmilter.bayes.words import Vocabulary
from nbmilter.filtering.filter import Filter
from nbmilter.mail.extract import Extract, text_for_display
from nbmilter.mail.reading.body import MAX_HIDDEN_CHARS, MAX_TEXT_CHARS
from nbmilter.mail.reading.contents import MAX_NAMED_PARTS
from nbmilter.mail.reading.links import MAX_HOSTS
from nbmilter.mail.wire import header_length
from nbmilter.records import Clue
from nbmilter.text import readable, readable_lines
from nbmilter.web.rendering import printable_lines
from nbmilter.web.request import PageRequest

_HEADER_BYTES_SHOWN = 64 * 1024
_WORDS_MARKED = 20
# Accents and joiners belong to their word.
_WORD = re.compile(r"((?:[^\W_]|[$%\u0300-\u036f\u200c\u200d])+)")


class MarkedText(NamedTuple):
    """A stretch of text, marked if it is a clue."""

    text: str
    share: float = 0  # The points that it adds to the score.


class Reading(NamedTuple):
    """What a page shows of one message."""

    extract: Extract
    subject: list[MarkedText]
    text: list[MarkedText]
    is_cut: bool
    shows_clues: bool = False


def read_for(request: PageRequest, extract: Extract, message: bytes | None = None) -> Reading:
    """Read for an operator. A domain's gets no clues: they show what other domains have taught."""
    filter = None if request.domains.is_limited else request.site.current_filter()
    return read(extract, filter, message)


def read(extract: Extract, filter: Filter | None, message: bytes | None = None) -> Reading:
    """Pass no filter for a recipient's page: clues would reveal what others' mail has taught.

    With the `message` itself, the text keeps its layout, and more of it is shown.
    """
    if message is None:
        text, is_cut = readable_lines(extract.text), len(extract.text) >= MAX_TEXT_CHARS
    else:
        text, is_cut = text_for_display(message)
    subject = readable(extract.subject_as_sent)
    if filter is None:
        return Reading(_for_display(extract), _unmarked(subject), _unmarked(text), is_cut)
    clues = filter.clues(extract)
    marker = _Marker(filter.model.tokenizer.vocabulary, clues)
    return Reading(
        _for_display(extract),
        marker.spans(subject),
        marker.spans(text[:MAX_TEXT_CHARS]) + _unmarked(text[MAX_TEXT_CHARS:]),
        is_cut,
        shows_clues=True,
    )


def _for_display(extract: Extract) -> Extract:
    """Leave out what a mail reader does not draw, and mark what has reached its limit."""
    return replace(
        extract,
        sender=readable(extract.sender),
        recipients=readable(extract.recipients),
        hidden=readable(extract.hidden) + "…" * (len(extract.hidden) >= MAX_HIDDEN_CHARS),
        filenames=_marked_if_full([*map(readable, extract.filenames)], MAX_NAMED_PARTS),
        links=_marked_if_full(extract.links, MAX_HOSTS),
    )


def headers_of(message: bytes) -> str:
    length = header_length(message)
    shown = printable_lines(message[: min(length, _HEADER_BYTES_SHOWN)].decode(errors="replace"))
    return shown if length <= _HEADER_BYTES_SHOWN else f"{shown}\n[The download has the rest.]"


def _marked_if_full(items: list[str], limit: int) -> list[str]:
    return [*items, "…"] if len(items) >= limit else items


def _unmarked(text: str) -> list[MarkedText]:
    return [MarkedText(text)] if text else []


class _Marker:
    """Finds the strongest words in a text, however they are inflected or disguised."""

    def __init__(self, vocabulary: Vocabulary, clues: list[Clue]) -> None:
        self._vocabulary = vocabulary
        shares: dict[str, float] = defaultdict(float)
        for clue in clues:
            stems = self._stems(clue.text) if clue.group in ("word", "pair") else []
            for stem in stems:
                shares[stem] += clue.share / len(stems)
        self._shares = dict(nlargest(_WORDS_MARKED, shares.items(), key=lambda it: abs(it[1])))

    def spans(self, text: str) -> list[MarkedText]:
        spans = []
        for piece in filter(None, _WORD.split(text)):
            # In scripts without spaces, each character is a word.
            for word in [piece] if len(self._stems(piece)) <= 1 else piece:
                share = sum(self._shares.get(stem, 0) for stem in self._stems(word))
                spans.append(MarkedText(word, share))
        return spans

    def _stems(self, text: str) -> list[str]:
        return [stem for stem, _ in self._vocabulary.read(text)]
