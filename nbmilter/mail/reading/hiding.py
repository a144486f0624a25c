"""The ways in which HTML keeps text from its reader. In doubt, text counts as shown.

Only an element's own attributes are read. Style sheets are not: they mostly hide things on
screens of one size and show them on another.
"""

import re
from functools import lru_cache

from selectolax.lexbor import LexborHTMLParser, LexborNode

MAX_HIDDEN_ELEMENTS = 300
MAX_HIDDEN_DEPTH = 8
MAX_STYLE_CHARS = 1000

_WHITE = r"(?:white|#?f[a-f]f[a-f]f[a-f]|#fff|rgb\(255, ?255, ?255\))(?!\w)"
_TINY = r"(?:0(?:\.0{1,3})?(?:p[xt]|r?em|%)?|[012](?:\.\d{1,3})?p[xt])(?![\w.])"
_BACKDROP = re.compile(
    rf"b(?:gcolor|ackground(?:-color|-image)?)\s*+[:=][\s\"']*+(?!{_WHITE})".encode()
)
_DECLARATION = re.compile(r"""([^:;]*+):?((?>[^;"'(]++|"[^"]*+"?|'[^']*+'?|\([^)]*+\)?)*+);?""")


class _Trick:
    """One way to hide an element: a property or an attribute, and the values of it that hide.

    `overriders` selects the inner elements that may set it again, and show text after all.
    """

    def __init__(self, name: str, values: str, selector: str = "", overriders: str = "") -> None:
        self.name = name
        self.is_hiding = re.compile(values).fullmatch
        # The name comes before the look behind it, because a literal start is fast to look for.
        self.hint = re.compile(rf"{name}(?<![\w-]{name})\s*+[:=]?[\s\"']*+{values}".encode())
        self.selector = selector or f'[style*="{name}" i]'
        self.is_style = self.selector.startswith("[style")
        self.is_inherited = bool(overriders)
        if overriders:
            # Stopping each search at the next candidate keeps the searches from overlapping.
            self.selector += f":not(:has(:is({self.selector}, {overriders})))"


_SIZES = '[style*="font:" i], [size], [class], table'
_COLOURS = '[style*="color" i], [color], [bgcolor], a[href]'
_TRICKS = (
    _Trick("display", "none", '[style*="display" i][style*="none" i]'),
    _Trick("visibility", "hidden", overriders='[style*="visible" i]'),
    _Trick("opacity", r"0(?:\.0++|\.000\d++)?%?(?![.\d])"),
    _Trick("hidden", r"[\w-]*+", '[hidden]:not([style*="display" i])'),
    _Trick("font-size", _TINY, overriders=_SIZES),
)
_WHITE_TRICKS = (
    _Trick("color", _WHITE, overriders=_COLOURS),
    _Trick("color", _WHITE, 'font[color]:not([style*="color" i])', _COLOURS),
)


def take_hidden(tree: LexborHTMLParser, markup: bytes) -> list[str]:
    """Detach the hidden elements from the tree that `markup` gave, and return their texts."""
    lowered = markup.lower()
    tricks = [trick for trick in _TRICKS if trick.hint.search(lowered)]
    if _WHITE_TRICKS[0].hint.search(lowered) and not _BACKDROP.search(lowered):
        tricks += _WHITE_TRICKS
    texts = []
    for trick in tricks:
        # An overrider that is itself hidden goes in one round, and its parent in the next.
        for _ in range(MAX_HIDDEN_DEPTH if trick.is_inherited else 1):
            if not (taken := _detach(tree.css(trick.selector), trick)):
                break
            texts += taken
    return texts


def _detach(candidates: list[LexborNode], trick: _Trick) -> list[str]:
    attribute = "style" if trick.is_style else trick.name
    hiding = [
        element
        for element in candidates
        if len(setting := element.attrs[attribute] or "") <= MAX_STYLE_CHARS
        and _hides(setting, trick)
    ]
    texts = []
    # Innermost first, so that no text is taken twice.
    for element in reversed(hiding[:MAX_HIDDEN_ELEMENTS]):
        if element.tag != "html":
            texts.append(element.text())
            element.decompose(recursive=False)
    return texts[::-1]


@lru_cache(maxsize=256)
def _hides(setting: str, trick: _Trick) -> bool:
    setting = setting.lower()
    if not trick.is_style:
        return bool(trick.is_hiding(setting.strip()))
    # A comment or an escape could disguise a later declaration.
    if not trick.hint.search(setting.encode()) or "/*" in setting or "\\" in setting:
        return False
    names = trick.name, trick.name.partition("-")[0]  # "font" also sets "font-size".
    rivals = [value for name, value in _DECLARATION.findall(setting) if name.strip() in names]
    winner = max(reversed(rivals), key=lambda value: "!" in value, default="")
    value, _, priority = winner.partition("!")
    return priority.strip() in ("", "important") and bool(trick.is_hiding(value.strip()))
