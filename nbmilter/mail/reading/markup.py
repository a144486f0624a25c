"""Turn HTML into the text that a reader sees and the text that is kept from them."""

import re

import numpy as np
from numpy.typing import NDArray
from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser

from nbmilter.mail.reading.hiding import take_hidden

MAX_TAGS = 4000
# An element's attributes cost the parser the square of their number. Only parsing could count
# them, but each starts a term: a piece between spaces, quotes and slashes.
MAX_TERMS = 10_000
# The HTML standard has unclosed formatting elements copied into each later paragraph, which costs
# up to a document's tags times its length. Past this product they become spans, never copied.
MAX_COPYING = 3_000_000
# With events, each nested <selectedcontent> would double the document.
_OPTIONS = LexborDocumentOptions.WO_EVENTS

_ENDS_A_TERM = bytes(byte in b" \t\n\r\f\"'/" for byte in range(256))
_FORMATTING = rb"(?i:a|b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u)(?=[\s/>])"
_FORMATTING_START = re.compile(b"<" + _FORMATTING)
_FORMATTING_END = re.compile(b"</" + _FORMATTING)
# Only blocks end a word: "vi<b></b>agra" reads as one. They are known by their first letters,
# spelled out in both cases because that is twice as fast as ignoring case.
_BREAK = re.compile(
    rb"<(?<!\s<)(?=[Tt][DdHh]|[Ll][Ii]|/[Tt][Aa]|/[OoUu][Ll]|/?+(?:[Bb][RrLlUu]|[Pp][\s>Rr]"
    rb"|[Dd][IiDdTt]|[Hh][1-6RrEe]|[Cc][EeAa]|[Aa][DdRrSs]|[Ff](?:[Ii]|[Oo][OoRr])|[Mm][Aa][Ii]"
    rb"|[Nn][Aa]|[Oo][Pp]|[Ss][Ee]))"
)
_UNREAD = ["head", "title", "script", "style"]
# Newsletters pad their preview text with hundreds of invisible characters, each set apart.
_INVISIBLE = "[\u00ad\u034f\u200b\u200c\ufeff]"
_PADDING = re.compile(rf"{_INVISIBLE}(?:\s{{1,8}}+{_INVISIBLE}{{1,8}}+){{2,}}+")


def read_html(text: str) -> tuple[str, str]:
    """Return the visible text and the hidden text."""
    # The parser wants bytes, and one wide character would slow every search of a string.
    markup = _within_limits(text.encode(errors="replace"))
    tree = LexborHTMLParser(_BREAK.sub(b" <", markup), options=_OPTIONS)
    tree.strip_tags(_UNREAD)
    hidden = take_hidden(tree, markup)
    visible = tree.text()
    return visible if visible.isascii() else _PADDING.sub(" ", visible), " ".join(hidden)


def _within_limits(markup: bytes) -> bytes:
    if len(markup) < 2 * MAX_TERMS and markup.count(b"<") * len(markup) <= MAX_COPYING:
        return markup
    is_gap = np.frombuffer(markup.translate(_ENDS_A_TERM), bool)
    starts_a_tag = np.frombuffer(markup, np.uint8) == ord("<")
    end = min(_end_at(MAX_TERMS, is_gap[1:] > is_gap[:-1]), _end_at(MAX_TAGS, starts_a_tag))
    markup = markup[:end]
    if np.count_nonzero(starts_a_tag) * end <= MAX_COPYING:
        return markup
    return _FORMATTING_END.sub(b"</span", _FORMATTING_START.sub(b"<span", markup))


def _end_at(limit: int, marks: NDArray[np.bool_]) -> int:
    """Return where to cut a text, so that it has no more than `limit` marks."""
    return int(marks.nonzero()[0][limit]) if np.count_nonzero(marks) > limit else len(marks) + 1
