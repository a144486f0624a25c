"""The ways in which HTML keeps text from its reader. In doubt, text counts as shown.

Only an element's own attributes are read. Style sheets are not: they mostly hide things on
screens of one size and show them on another.
"""

import re
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

MAX_HIDDEN_ELEMENTS = 300
MAX_HIDDEN_DEPTH = 8

_WHITE = rb"(?:white|#?f[a-f]f[a-f]f[a-f]|#fff|rgb\(255, ?255, ?255\))(?!\w)"
_TINY = rb"(?:0(?:\.0{1,3})?[a-z%]{0,3}|[012](?:\.\d{1,3})?p[xt])(?![\w.])"
_BACKDROP = re.compile(rb"b(?:gcolor|ackground(?:-color|-image)?)\s*+[:=][\s\"']*+(?!%b)" % _WHITE)


class _Trick(NamedTuple):
    """One way to hide an element."""

    name: str
    """Of a property, or of an attribute."""
    pattern: re.Pattern[bytes]
    """Matches the name with a value that hides, in lower case."""
    selector: str
    overriders: str = ""
    """Selects the inner elements that may set the property again, and show text after all."""
    is_style: bool = True


def _style(name: str, value: bytes, overriders: str = "") -> _Trick:
    # The name comes before the look behind it, because a literal start is fast to look for.
    pattern = rb"%b(?<![\w-]%b)\s*+[:=][\s\"']*+%b" % (name.encode(), name.encode(), value)
    return _Trick(name, re.compile(pattern), f'[style*="{name}" i]', overriders)


_TRICKS = (
    _style("display", b"none")._replace(selector='[style*="display" i][style*="none" i]'),
    _style("visibility", b"hidden", '[style*="visible" i]'),
    _style("opacity", rb"0(?![.\d]{0,3}[1-9])"),
    _Trick("hidden", re.compile(rb"hidden(?<![^\s\"']hidden)[\s=>]"), "[hidden]", is_style=False),
    _style(
        "font-size", _TINY, '[style*="font-size" i], [style*="font:" i], [size], [class], table'
    ),
)
_WHITE_TEXT = _style("color", _WHITE, '[style*="color" i], [color], [bgcolor]')
_WHITE_TRICKS = (_WHITE_TEXT, _WHITE_TEXT._replace(selector="[color]", is_style=False))


def take_hidden(tree: LexborHTMLParser, markup: bytes) -> list[str]:
    """Detach the hidden elements from the tree that `markup` gave, and return their texts."""
    lowered = markup.lower()
    tricks = [trick for trick in _TRICKS if trick.pattern.search(lowered)]
    if _WHITE_TEXT.pattern.search(lowered) and not _BACKDROP.search(lowered):
        tricks += _WHITE_TRICKS
    return [text for trick in tricks for text in _take(tree, trick)]


def _take(tree: LexborHTMLParser, trick: _Trick) -> list[str]:
    if not trick.overriders:
        return _detach(tree.css(trick.selector), trick)
    texts: list[str] = []
    # An overrider that is itself hidden goes in one round, and its parent in the next. Stopping
    # each search at the next candidate keeps the searches from overlapping.
    selector = f"{trick.selector}:not(:has(:is({trick.selector}, {trick.overriders})))"
    for _ in range(MAX_HIDDEN_DEPTH):
        taken = _detach(tree.css(selector), trick)
        if not taken:
            break
        texts += taken
    return texts


def _detach(candidates: list[LexborNode], trick: _Trick) -> list[str]:
    hiding = [element for element in candidates if _hides(element, trick)]
    texts = []
    # Innermost first, so that no text is taken twice.
    for element in reversed(hiding[:MAX_HIDDEN_ELEMENTS]):
        if element.tag != "html":
            texts.append(element.text())
            element.decompose(recursive=False)
    return texts[::-1]


def _hides(element: LexborNode, trick: _Trick) -> bool:
    if not trick.is_style:
        setting = f"{trick.name}={element.attrs[trick.name]}"
        return bool(trick.pattern.match(setting.encode().lower()))
    style = (element.attrs["style"] or "").encode().lower()
    if not trick.pattern.search(style):
        return False
    name = trick.name.encode()
    rivals = [it.lstrip() for it in style.split(b";") if it.partition(b":")[0].strip() == name]
    winner = max(reversed(rivals), key=lambda it: b"important" in it, default=b"")
    return bool(trick.pattern.match(winner))
