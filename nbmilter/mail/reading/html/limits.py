"""Keep a page within what the HTML parser reads quickly, without losing its text."""

import re
from itertools import islice

import numpy as np
from selectolax.lexbor import LexborNode

from nbmilter.mail.wire import search_in_slices

# Nested elements cost the parser the square of their number, and so do one element's attributes.
MAX_TAGS = 3500
MAX_ATTRIBUTES = 60
# Each attribute starts a term: a piece between spaces, quotes and slashes. Counting terms is quick,
# so tags are only checked one by one when there are more than this.
MAX_UNCHECKED_TERMS = 3500
MAX_TERMS = 50_000
# The parser's table of attribute names slows down as it fills.
MAX_DISTINCT_TERMS = 10_000
# The HTML standard has unclosed formatting elements copied into each later paragraph, which costs
# up to a document's tags times its length. Past this product they are renamed with a prefix,
# which makes them elements that are never copied.
MAX_COPYING = 3_000_000
MAX_TAGS_WITHOUT_TREE = 20_000
MAX_SHEET_BYTES = 300_000
MAX_BULK_PIECES = 4000
_TAGS_A_PAGE = 40  # What it costs to start on a page.

_ENDS_A_TERM = bytes(byte in b" \t\n\r\f\"'/" for byte in range(256))
_GAPS_AS_SPACES = bytes.maketrans(b"\"'/\v", b"   _")
_FORMATTING = rb"(?i:a|b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u)(?=[\s/>])"
_FORMATTING_START = re.compile(rb"<(?=%b)" % _FORMATTING)
_FORMATTING_END = re.compile(rb"</(?=%b)" % _FORMATTING)
# A tag as the HTML standard reads it, if it has few attributes and no "<" inside.
_PLAIN_TAG = rb"""/?[A-Za-z][^_/<>]*+ (?> [_/]*+ [^_/<>][^_/<>=]*+
    (?> [_]*+=[_]*+ (?>"[^"<]*+"|'[^'<]*+'|(?!["'])[^_<>]*+) | (?![_]*+=) ) ){0,%d}+ [_/]*+>"""
_ODD_TAG = re.compile(
    rb"(?x) <(?=/?[A-Za-z]) (?!%b) [^<>]*+>?"
    % (_PLAIN_TAG % MAX_ATTRIBUTES).replace(b"_", rb" \t\n\r\f")
)
# Each further one of these adds its attributes to the first.
_MERGED_TAG = re.compile(rb"<(?i:html|body)(?=[\s/])")
_MOST_MERGED_TAGS = 4
_BULK = re.compile(
    rb"""<(?:!--|((?i:script|style))[\s>])|;base64,\s*+[A-Za-z0-9+/]{40}|="[^"<>]{2000}|\s{100}"""
)
_BULK_ENDS = {
    b"<!": re.compile(rb"-->"),
    b"script": re.compile(rb"</(?i:script)\s?>"),
    b"style": re.compile(rb"</(?i:style)\s?>"),
    b";b": re.compile(rb"[^A-Za-z0-9+/=%\s]"),
    b'="': re.compile(rb'"'),
}
_NOT_SPACE = re.compile(rb"\S")


class ParserLimits:
    """What is left of the limits for one message's pages."""

    def __init__(self) -> None:
        self.kept_all_sheets = True
        self.is_exceeded = False
        self._tags_left = MAX_TAGS
        self._tags_without_tree_left = MAX_TAGS_WITHOUT_TREE
        self._terms = 0
        self._terms_left = MAX_TERMS
        self._distinct_terms_left = MAX_DISTINCT_TERMS
        self._copying_left = MAX_COPYING
        self._sheet_bytes_left = MAX_SHEET_BYTES
        self._pieces_left = MAX_BULK_PIECES

    def without_bulk(self, page: bytes, room: int) -> bytes:
        """Leave out comments, scripts, inline files and white space, if they would use up a limit.

        The result has `room` bytes at most, besides style sheets.
        """
        if len(page) <= room and (len(page) < MAX_TAGS or page.count(b"<") <= self._tags_left):
            return page
        kept, start = [], 0
        while self._pieces_left and (bulk := _BULK.search(page, start, start + room)):
            self._pieces_left -= 1
            kind = (bulk[1] or bulk[0][:2]).lower()
            ending = search_in_slices(_BULK_ENDS.get(kind, _NOT_SPACE), page, bulk.end(), len(page))
            is_element = bulk[0].startswith(b"<")
            end = len(page) if not ending else ending.end() if is_element else ending.start()
            kept.append(page[start : bulk.start() if is_element else bulk.start() + 40])
            room = max(room - len(kept[-1]), 0)
            if kind == b"style":
                self._sheet_bytes_left -= end - bulk.start()
                self.kept_all_sheets = self._sheet_bytes_left >= 0
                kept.append(page[bulk.start() : end] if self.kept_all_sheets else b"")
            start = end
        self.is_exceeded |= len(page) - start > room
        return b"".join([*kept, page[start : start + room]])

    def split(self, markup: bytes) -> tuple[bytes, bytes]:
        """Return what the parser may be given, and the rest, which must be read without it."""
        end = _end_of_tags(markup, self._tags_left)
        self._terms += _most_terms(markup[:end], MAX_UNCHECKED_TERMS - self._terms)
        if self._terms > MAX_DISTINCT_TERMS:
            end = self._end_of_terms(markup[:end])
        markup, rest = markup[:end], markup[end:]
        if rest:
            end = _end_of_tags(rest, self._tags_without_tree_left)
            self.is_exceeded |= end < len(rest)
            rest = rest[:end]
            self._tags_without_tree_left -= rest.count(b"<")
        if self._terms > MAX_UNCHECKED_TERMS:
            markup = _without_odd_tags(markup)
        tags = markup.count(b"<")
        self._tags_left = max(self._tags_left - tags - _TAGS_A_PAGE, 0)
        if tags * len(markup) <= self._copying_left:
            self._copying_left -= tags * len(markup)
            return markup, rest
        return _FORMATTING_END.sub(b"</x-", _FORMATTING_START.sub(b"<x-", markup)), rest

    def _end_of_terms(self, markup: bytes) -> int:
        """Return the start of the tag at which a page has too many terms, or too many kinds."""
        spaced = markup.translate(_GAPS_AS_SPACES)
        most = self._terms_left
        terms = spaced.split(None, most)
        if (kinds := len(set(terms))) > self._distinct_terms_left:
            most = kinds = self._distinct_terms_left
            terms = spaced.split(None, most)
        self._terms_left = max(self._terms_left - len(terms), 0)
        self._distinct_terms_left -= kinds
        if len(terms) <= most:
            return len(markup)
        return max(markup.rfind(b"<", 0, len(markup) - len(terms[-1]) + 1), 0)


def _end_of_tags(markup: bytes, most: int) -> int:
    if len(markup) <= most or markup.count(b"<") <= most:
        return len(markup)
    return int(np.flatnonzero(np.frombuffer(markup, np.uint8) == ord("<"))[most])


def _without_odd_tags(markup: bytes) -> bytes:
    markup = _ODD_TAG.sub(b" ", markup)
    if again := next(islice(_MERGED_TAG.finditer(markup), _MOST_MERGED_TAGS, None), None):
        return markup[: again.start()] + _MERGED_TAG.sub(b"<br", markup[again.start() :])
    return markup


def tag_of(element: LexborNode) -> str:
    """Return an element's name as the message has it."""
    return (element.tag or "").removeprefix("x-")


def _most_terms(markup: bytes, limit: int) -> int:
    if len(markup) // 2 <= limit:
        return len(markup) // 2
    is_gap = np.frombuffer(markup.translate(_ENDS_A_TERM), bool)
    return int(np.count_nonzero(is_gap[1:] > is_gap[:-1]))
