"""Whether an element's text can be seen, given its styles and its ancestors'. In doubt, it can."""

import re
from functools import lru_cache
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from nbmilter.mail.reading.html.colours import (
    BLACK,
    WHITE,
    Colour,
    attribute_colour,
    blends_into,
    colour_of,
)
from nbmilter.mail.reading.html.effort import Effort
from nbmilter.mail.reading.html.limits import tag_of
from nbmilter.mail.reading.html.styles import (
    IN_DOUBT,
    MAX_STYLE_CHARS,
    Declarations,
    Sheet,
    read_declarations,
)

_ZERO = r"(?:0(?:\.0{1,3})?|\.0)(?:p[xtc]|r?em|[cm]m|in|ex|ch|v[wh]|%)?"
TINY = rf"(?:{_ZERO}|(?:[012]|[012]?\.\d{{1,3}})p[xt]|0?\.0\d{{1,3}}r?em)(?![\w.])"
# Boxes are given a height of 1% to steer old browsers, so that is tiny only for a font.
TINY_FONT = rf"(?:{TINY}|\d%)"
FAR_OFF = r"-(?:(?:[5-9]\d\d|\d{4,9})p[xt]|\d{2,9}em)"
NO_OPACITY = r"(?:0?\.0(?:[0-4]\d*+)?|0)%?(?![.\d])"
NO_AREA = r"(?:scale[xy]?\(0\)|inset\((?:50|100)%\)|rect\((?:[01](?:px)?[ ,]*+){4}\))"

_is_tiny = re.compile(TINY).fullmatch
_is_tiny_font = re.compile(TINY_FONT).fullmatch
_has_no_area = re.compile(NO_AREA).fullmatch
_is_far_off = re.compile(FAR_OFF).fullmatch
_is_relative = re.compile(r"inherit|[\d.]++(?:em|%)").fullmatch
_HIDING_VALUE = re.compile(rf"hidden|{TINY}|{FAR_OFF}|{NO_AREA}")
_SIZES = ("height", "max-height", "width", "max-width")
# Browsers clip neither running text nor the parts of a table.
_UNCLIPPED = frozenset(
    [
        "a",
        "b",
        "em",
        "font",
        "i",
        "small",
        "span",
        "strong",
        "u",
        "table",
        "tbody",
        "td",
        "th",
        "tr",
    ]
)
_TAKES_BGCOLOR = frozenset(
    ["body", "marquee", "table", "tbody", "td", "tfoot", "th", "thead", "tr"]
)
_STYLING = frozenset(["background", "bgcolor", "class", "color", "hidden", "href", "size", "text"])
_STYLED_TAGS = ("table", "svg", "button")
_LONGEST_COLOUR = 30
_NO_BACKDROP = ("", "none", "inherit", "initial", "unset")


class Appearance(NamedTuple):
    """How an element's own text is drawn. A colour is None where it is not known."""

    is_gone: bool = False
    """Nothing inside the element can show again."""
    is_invisible: bool = False
    is_tiny: bool = False
    colour: Colour | None = BLACK
    backdrop: Colour | None = WHITE

    @property
    def is_hidden(self) -> bool:
        if self.is_gone or self.is_invisible or self.is_tiny:
            return True
        return bool(self.colour and self.backdrop and blends_into(self.colour, self.backdrop))


class Cascade:
    """Works out the appearance of a page's elements, each when it is first asked for."""

    def __init__(self, sheet: Sheet, effort: Effort) -> None:
        self._sheet = sheet
        self._effort = effort
        self._known: dict[int, Appearance] = {}

    def appearance(self, element: LexborNode | None) -> Appearance:
        unknown = []
        while element is not None and element.is_element_node and element.mem_id not in self._known:
            unknown.append(element)
            element = element.parent
        appearance = self._known.get(element.mem_id, _PLAIN) if element is not None else _PLAIN
        for element in reversed(unknown):
            if not appearance.is_gone:
                appearance = self._inside(appearance, element)
            self._known[element.mem_id] = appearance
        return appearance

    def _inside(self, inherited: Appearance, element: LexborNode) -> Appearance:
        tag, attributes = tag_of(element), element.attributes
        blocks = self._sheet.matching(element, tag, attributes, self._effort)
        if inline := attributes.get("style"):
            blocks.append((inline[: MAX_STYLE_CHARS + 1], True))
        self._effort.spend(3 + sum([5 + len(block) // 10 for block, _ in blocks]) if blocks else 3)
        if not blocks and tag not in _STYLED_TAGS and _STYLING.isdisjoint(attributes):
            return inherited
        styling = [
            (name, (attributes[name] or "")[:_LONGEST_COLOUR])
            for name in _STYLING.intersection(attributes)
        ]
        return _appearance(inherited, tag, tuple(styling), tuple(blocks))


@lru_cache(maxsize=2048)
def _appearance(
    inherited: Appearance,
    tag: str,
    attributes: tuple[tuple[str, str], ...],
    blocks: tuple[tuple[str, bool], ...],
) -> Appearance:
    """Mail repeats a few styles many times, so the result is remembered."""
    style, important = _from_attributes(tag, dict(attributes)), {}
    for block, is_unconditional in blocks:
        declared = _sure(read_declarations(block.lower()), is_unconditional)
        for name, (is_important, value) in declared.items():
            style[name] = value
            if is_important:
                important[name] = value
    return _styled(inherited, tag, style | important)


_PLAIN = Appearance()


def _sure(declared: Declarations, is_unconditional: bool) -> Declarations:
    """A rule for only some screens may show text, but does not count as hiding it."""
    if is_unconditional:
        return declared
    return {
        name: (is_important, IN_DOUBT)
        for name, (is_important, value) in declared.items()
        if not (_HIDING_VALUE.fullmatch(value) or (name, value) == ("display", "none"))
    }


def _from_attributes(tag: str, attributes: dict[str, str]) -> dict[str, str]:
    """Return the style that an element has before any CSS."""
    style = {}
    if "hidden" in attributes:
        style["display"] = "none"
    # A table starts afresh in old browsers, and a class may be styled by a sheet that we lack.
    if tag == "table" or "size" in attributes or "class" in attributes:
        style["font-size"] = IN_DOUBT
    if tag == "a" and "href" in attributes:
        style["color"] = IN_DOUBT
    elif tag in ("font", "body") and (
        colour := attributes.get("color" if tag == "font" else "text")
    ):
        style["color"] = attribute_colour(colour)
    if tag in _TAKES_BGCOLOR:
        if colour := attributes.get("bgcolor"):
            style["background-color"] = attribute_colour(colour)
        if attributes.get("background"):
            style["background-image"] = IN_DOUBT
    elif tag in ("svg", "button") or "bgcolor" in attributes:
        style["background-image"] = IN_DOUBT
    return style


def _styled(inherited: Appearance, tag: str, style: dict[str, str]) -> Appearance:
    if not style:
        return inherited
    _, is_invisible, is_tiny, colour, backdrop = inherited
    if (value := style.get("visibility", "inherit")) != "inherit":
        is_invisible = value in ("hidden", "collapse")
    if value := style.get("font-size", ""):
        is_tiny = bool(_is_tiny_font(value) or (is_tiny and _is_relative(value)))
    if (value := style.get("color", "inherit")) != "inherit":
        colour = colour_of(value)
    if _is_laid_over(style) or style.get("text-shadow", "none") != "none":
        backdrop = None
    elif (value := style.get("background-color", "")) not in _NO_BACKDROP:
        paint = colour_of(value)
        if not paint or paint[3]:
            backdrop = paint if paint and paint[3] == 1 else None
    if style.get("background-image", "") not in _NO_BACKDROP:
        backdrop = None
    return Appearance(_is_gone(tag, style), is_invisible, is_tiny, colour, backdrop)


def _is_laid_over(style: dict[str, str]) -> bool:
    """Newsletters also put text on a picture by letting it spill out of a box of no height."""
    if style.get("position") == "relative":
        return bool(_is_tiny(style.get("max-height", "")))
    return style.get("position") in ("absolute", "fixed")


def _is_gone(tag: str, style: dict[str, str]) -> bool:
    display, position = style.get("display", ""), style.get("position")
    if display == "none":
        return True
    if style.get("animation", "none") != "none":  # It may fade or slide in.
        return False
    if "opacity" in style and re.fullmatch(NO_OPACITY, style["opacity"]):
        return True
    is_placed = position in ("absolute", "fixed")
    is_box = is_placed or "block" in display or not (tag in _UNCLIPPED or "table" in display)
    if is_box and "text-indent" in style and _is_far_off(style["text-indent"]):
        return True
    is_moved = is_placed or position == "relative"
    if is_moved and (_is_far_off(style.get("left", "")) or _is_far_off(style.get("top", ""))):
        return True
    for name, applies in ("clip-path", True), ("transform", is_box), ("clip", is_placed):
        if applies and name in style and _has_no_area(style[name]):
            return True
    return (
        is_box
        and style.get("overflow") in ("hidden", "clip")
        and any(_is_tiny(style.get(name, "")) for name in _SIZES)
        and all(map(_is_tiny, [style.get("min-height", "0"), *style.get("padding", "").split()]))
    )
