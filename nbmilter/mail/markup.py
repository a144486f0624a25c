"""Turn HTML into the text that a reader sees and the text that is kept from them.

Only an element's own attributes are read. Style sheets are not: they mostly hide things on
screens of one size and show them on another.
"""

import re
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

MAX_TAGS = 4000
MAX_HIDDEN_ELEMENTS = 300
MAX_HIDDEN_DEPTH = 8
# The HTML standard has unclosed formatting elements copied into each later paragraph, which costs
# up to a document's tags times its length. Past this product they become spans, never copied.
MAX_COPYING = 3_000_000

_FORMATTING = rb"(?i:a|b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u)(?=[\s/>])"
_FORMATTING_START = re.compile(b"<" + _FORMATTING)
_FORMATTING_END = re.compile(b"</" + _FORMATTING)
_FIRST_TAGS = re.compile(b"(?:[^<]*+<){%d}" % MAX_TAGS)
# Only blocks end a word: "vi<b></b>agra" reads as one. They are known by their first letters,
# spelled out in both cases because that is twice as fast as ignoring case.
_BREAK = re.compile(
    rb"<(?<!\s<)(?=[Bb][RrLl]|/?[Pp][\s>Rr]|/?[Dd][IiDdTt]|[Tt][DdHh]|/[Tt][Aa]|[Ll][Ii]"
    rb"|/?[Hh][1-6Rr]|/?[Cc][Ee]|/[OoUuBb][Ll])"
)
_UNREAD = ["head", "script", "style"]

_WHITE = rb"(?:white|#?f[a-f]f[a-f]f[a-f]|#fff|rgb\(255, ?255, ?255\))(?!\w)"
_TINY = rb"(?:0(?:\.0{1,3})?[a-z%]{0,3}|[012](?:\.\d{1,3})?p[xt])(?![\w.])"
_BACKDROP = re.compile(rb"b(?:gcolor|ackground(?:-color|-image)?)\s*+[:=][\s\"']*+(?!%b)" % _WHITE)


class _Trick(NamedTuple):
    """One way to hide an element."""

    pattern: re.Pattern[bytes]
    """Matches in ` attribute=value`. It starts with a literal, which is fast to look for."""
    selector: str
    attribute: str = "style"
    overriders: str = ""
    """Selects the inner elements that set the property again, and may show text after all."""


_SIZED = '[style*="font-size" i]'
_COLOURED = ':is([style*="color" i], [color], [bgcolor])'
_TRICKS = (
    _Trick(re.compile(rb"display\s*+:\s*+none"), '[style*="display" i][style*="none" i]'),
    _Trick(re.compile(rb"visibility\s*+:\s*+hidden"), '[style*="hidden" i]'),
    _Trick(re.compile(rb"opacity\s*+:\s*+0(?![.\d]{0,3}[1-9])"), '[style*="opacity" i]'),
    _Trick(re.compile(rb"hidden(?<= hidden)[=>]"), "[hidden]", "hidden"),
    _Trick(re.compile(rb"font-size\s*+:\s*+" + _TINY), _SIZED, overriders=_SIZED),
)
_WHITE_TEXT = re.compile(rb"color(?<![\w-]color)\s*+[:=][\s\"']*+" + _WHITE)
_WHITE_TRICKS = (
    _Trick(_WHITE_TEXT, '[style*="color" i]', overriders=_COLOURED),
    _Trick(_WHITE_TEXT, "[color]", "color", overriders=_COLOURED),
)


def read_html(text: str) -> tuple[str, str]:
    """Return the visible text and the hidden text."""
    # The parser wants bytes, and one wide character would slow every search of a string.
    markup = text.encode(errors="replace")
    tags = markup.count(b"<")
    if tags > MAX_TAGS and (first := _FIRST_TAGS.match(markup)):
        markup = first[0]
    if tags * len(markup) > MAX_COPYING:
        markup = _FORMATTING_END.sub(b"</span", _FORMATTING_START.sub(b"<span", markup))
    tree = LexborHTMLParser(_BREAK.sub(b" <", markup))
    tree.strip_tags(_UNREAD)
    lowered = markup.lower()
    tricks = [trick for trick in _TRICKS if trick.pattern.search(lowered)]
    if _WHITE_TEXT.search(lowered) and not _BACKDROP.search(lowered):
        tricks += _WHITE_TRICKS
    hidden = [text for trick in tricks for text in _take_hidden(tree, trick)]
    return tree.text(), " ".join(hidden)


def _take_hidden(tree: LexborHTMLParser, trick: _Trick) -> list[str]:
    """Detach the elements that the trick hides, and return their texts."""
    if not trick.overriders:
        return _detach(tree.css(trick.selector), trick)
    texts: list[str] = []
    # An overrider that is itself hidden goes in one round, and its parent in the next.
    for _ in range(MAX_HIDDEN_DEPTH):
        taken = _detach(tree.css(f"{trick.selector}:not(:has({trick.overriders}))"), trick)
        if not taken:
            break
        texts += taken
    return texts


def _detach(candidates: list[LexborNode], trick: _Trick) -> list[str]:
    name, hides = trick.attribute, trick.pattern.search
    hiding = [it for it in candidates if hides(f" {name}={it.attrs[name]}".encode().lower())]
    texts = []
    # Innermost first, so that no text is taken twice.
    for element in reversed(hiding[:MAX_HIDDEN_ELEMENTS]):
        if element.tag != "html":
            texts.append(element.text())
            element.decompose(recursive=False)
    return texts[::-1]
