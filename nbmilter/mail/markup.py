"""Turn HTML into the text that a reader sees and the text that is kept from them.

Only an element's own attributes are read. Style sheets are not: they mostly hide things on
screens of one size and show them on another.
"""

import re
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser

MAX_TAGS = 4000
MAX_HIDDEN_ELEMENTS = 300
# The HTML standard has unclosed formatting elements copied into each later paragraph, which costs
# up to a document's tags times its length. Past this product they become spans, never copied.
MAX_COPYING = 3_000_000

_FORMATTING = r"(?i:a|b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u)(?=[\s/>])"
_FORMATTING_START = re.compile(f"<{_FORMATTING}")
_FORMATTING_END = re.compile(f"</{_FORMATTING}")
_FIRST_TAGS = re.compile(f"(?:[^<]*+<){{{MAX_TAGS}}}")
# Only blocks end a word: "vi<b></b>agra" reads as one. They are known by their first letters,
# spelled out in both cases because that is twice as fast as ignoring case.
_BREAK = re.compile(
    r"<(?<!\s<)(?=[Bb][RrLl]|/?[Pp][\s>Rr]|/?[Dd][IiDdTt]|[Tt][DdHh]|/[Tt][Aa]|[Ll][Ii]"
    r"|/?[Hh][1-6Rr]|/?[Cc][Ee]|/[OoUuBb][Ll])"
)
_UNREAD = ["head", "script", "style"]

_WHITE = r"(?:white|#?f[a-f]f[a-f]f[a-f]|#fff|rgb\(255, ?255, ?255\))(?!\w)"
_TINY = r"(?:0(?:\.0{1,3})?[a-z%]{0,3}|[012](?:\.\d{1,3})?p[xt])(?![\w.])"
_BACKDROP = re.compile(rf"b(?:gcolor|ackground(?:-color|-image)?)\s*+[:=][\s\"']*+(?!{_WHITE})")


class _Trick(NamedTuple):
    """One way to hide an element."""

    pattern: re.Pattern[str]
    """Matches in the element's attributes. It starts with a literal, which is fast to look for."""
    selector: str
    inherited: str = ""
    """A property that an inner element may set again, and so show its text after all."""


_WHITE_TEXT = _Trick(
    re.compile(rf"color(?<![\w-]color)\s*+[:=][\s\"']*+{_WHITE}"),
    '[color],[style*="color" i]',
    inherited="color",
)
_TRICKS = (
    _Trick(re.compile(r"display\s*+:\s*+none"), '[style*="none" i]'),
    _Trick(re.compile(r"visibility\s*+:\s*+hidden"), '[style*="hidden" i]'),
    _Trick(re.compile(r"opacity\s*+:\s*+0(?![.\d]{0,3}[1-9])"), '[style*="opacity" i]'),
    _Trick(re.compile(r"hidden(?<= hidden)[=>]"), "[hidden]"),
    _Trick(re.compile(rf"font-size\s*+:\s*+{_TINY}"), '[style*="font-size" i]', "font-size"),
    _WHITE_TEXT,
)


def read_html(markup: str) -> tuple[str, str]:
    """Return the visible text and the hidden text."""
    if markup.count("<") * len(markup) > MAX_COPYING:
        if first := _FIRST_TAGS.match(markup):
            markup = first[0]
        markup = _FORMATTING_END.sub("</span", _FORMATTING_START.sub("<span", markup))
    tree = LexborHTMLParser(_BREAK.sub(" <", markup))
    tree.strip_tags(_UNREAD)
    lowered = markup.lower()
    hidden: list[str] = []
    for trick in _TRICKS:
        if trick.pattern.search(lowered) and not (
            trick is _WHITE_TEXT and _BACKDROP.search(lowered)
        ):
            hidden += _take_hidden(tree, trick)
    return tree.text(), " ".join(hidden)


def _take_hidden(tree: LexborHTMLParser, trick: _Trick) -> list[str]:
    """Detach the elements that the trick hides, and return their texts."""
    hiding = [
        element
        for element in tree.css(trick.selector)
        if trick.pattern.search(
            "".join([f" {name}={value}" for name, value in element.attributes.items()]).lower()
        )
    ]
    texts = []
    # Innermost first, so that no text is taken twice.
    for element in reversed(hiding[:MAX_HIDDEN_ELEMENTS]):
        if element.tag == "html":
            continue
        if trick.inherited and trick.inherited in (element.inner_html or "").lower():
            continue
        texts.append(element.text())
        element.decompose(recursive=False)
    return texts[::-1]
