"""Take out of a page the text that its reader cannot see.

Working out every element's appearance would be slow. So the markup is first searched for values
that could hide something, and only the elements that are given such a value are looked at.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from nbmilter.mail.reading.html.appearance import FAR_OFF, NO_AREA, NO_OPACITY, TINY_FONT, Cascade
from nbmilter.mail.reading.html.colours import (
    BLACK,
    COLOUR_SYNTAX,
    WHITE,
    Colour,
    attribute_colour,
    blends_into,
    colour_of,
)
from nbmilter.mail.reading.html.effort import Effort, OutOfEffortError
from nbmilter.mail.reading.html.styles import MAX_STYLE_CHARS, Sheet

MAX_SHEET_STEPS = 12_000
MAX_ELEMENT_STEPS = 20_000
MAX_COLOURS = 120
_MOST_KEYS_SEARCHED = 50
_USUAL_WHITES = frozenset((b"white", b"#fff", b"#ffffff"))
_HIDING_ATTRIBUTES = ("hidden", "color", "bgcolor", "text")

_GAP = r"\s*+(?>/\*[^*]{0,50}+\*/\s*+)?+"
_MOVED_OR_CLIPPED = '[style*=":-"],[style*=": -"],[style*="clip" i],[style*="scale" i]'
# Each starts with a literal, which is fast to search for, and has the selector of its elements.
_HINTS = [
    (re.compile(pattern.encode()).search, selector)
    for pattern, selector in (
        (rf"display{_GAP}:{_GAP}none", '[style*="display" i][style*="none" i]'),
        (r"hidden", '[hidden],[style*="hidden" i]'),
        (rf"opacity\s*+:\s*+{NO_OPACITY}", '[style*="opacity" i]'),
        (rf"font(?:-size)?\s*+:\s*+{TINY_FONT}", '[style*="font" i]'),
        (rf":(?=[\s\-sir])\s*+(?:{FAR_OFF}|{NO_AREA})", _MOVED_OR_CLIPPED),
    )
]
_HINTS_WITHOUT_CSS = [hint for hint in _HINTS if hint[1].startswith("[hidden]")]
_HAS_CSS = re.compile(b"style")
_COLOUR = re.compile(rf"color(?<=(..)color)\s*+[:=][\s\"']*+({COLOUR_SYNTAX})".encode(), re.DOTALL)
_ENDS_OF_BACKDROP_NAMES = (b"bg", b"d-")  # bgcolor and background-color
_BACKGROUND = re.compile(rf"background\s*+:\s*+({COLOUR_SYNTAX})".encode())
_BODY_COLOUR = re.compile(rf"<body[^<>]{{0,300}}\stext\s*+=[\s\"']*+({COLOUR_SYNTAX})".encode())
_CLASS_ATTRIBUTE = re.compile(rb"""class\s*+=\s*+(?:["']([^"']*+)|([^\s>]++))""")
_PLAIN_KEY = re.compile(r"[.#]?[A-Za-z_][\w-]*+")
_CLASS_IN_SELECTOR = re.compile(rb"\.([\w-]++)")


class _SuspectColours(NamedTuple):
    """The colours in one page that may hide text, as they are written."""

    texts: frozenset[bytes] = frozenset()
    backdrops: frozenset[bytes] = frozenset()
    vanishing: frozenset[Colour] = frozenset()
    """Colours of text that would vanish on one of the backdrops that the page names."""
    selectors: tuple[str, ...] = ()

    def are_in(self, style: bytes) -> bool:
        if not any(value in style for value in self.texts | self.backdrops):
            return False
        texts, backdrops = _colours_in(b"; " + style)
        return bool(texts & self.texts or backdrops & self.backdrops)


def _colours_in(lowered: bytes) -> tuple[frozenset[bytes], frozenset[bytes]]:
    """Return the colours of text and of backdrops that some markup or some CSS names."""
    texts, backdrops = _BODY_COLOUR.findall(lowered), _BACKGROUND.findall(lowered)
    for end, value in set(_COLOUR.findall(lowered)):
        (backdrops if end in _ENDS_OF_BACKDROP_NAMES else texts).append(value)
    return frozenset(texts), frozenset(backdrops)


@lru_cache(maxsize=256)
def _suspect_colours(
    named_texts: frozenset[bytes], named_backdrops: frozenset[bytes]
) -> _SuspectColours:
    """Text is black unless it is told otherwise, so black is looked for among the backdrops."""
    backdrops = {it: colour for it in named_backdrops if (colour := _colour(it))}
    texts = {it: colour for it in named_texts if (colour := _colour(it)) and colour != BLACK}
    pairs = product(texts.values(), backdrops.values())
    vanishing = frozenset(colour for colour, backdrop in pairs if blends_into(colour, backdrop))
    faint = [
        it for it, colour in texts.items() if colour in vanishing or blends_into(colour, WHITE)
    ]
    dark = [it for it, colour in backdrops.items() if blends_into(BLACK, colour)]
    places = [*product(("style", "color", "text"), faint), *product(("style", "bgcolor"), dark)]
    selectors = tuple(f'[{name}*="{value.decode()}" i]' for name, value in places)
    return _SuspectColours(frozenset(faint), frozenset(dark), vanishing, selectors)


class Hiding:
    """Finds the hidden text in one message's pages. Past its limits, the rest counts as shown."""

    def __init__(self) -> None:
        self._sheet_effort = Effort(MAX_SHEET_STEPS)
        self._effort = Effort(MAX_ELEMENT_STEPS)

    def take(
        self, tree: LexborHTMLParser, lowered: bytes, styles: list[tuple[str, str]]
    ) -> list[str]:
        """Detach what is hidden, and return its texts.

        `lowered` is the markup in lower case, and `styles` the text and media of each <style>.
        """
        hidden: list[LexborNode] = []
        with suppress(OutOfEffortError):
            hints = _HINTS if _HAS_CSS.search(lowered) else _HINTS_WITHOUT_CSS
            selectors = [selector for search, selector in hints if search(lowered)]
            texts, backdrops = _colours_in(lowered)
            if len(texts) + len(backdrops) > MAX_COLOURS:
                texts, backdrops = _USUAL_WHITES, frozenset()
            self._effort.spend(10 * len(texts | backdrops) + len(texts) * len(backdrops))
            colours = _suspect_colours(texts, backdrops)
            selectors += colours.selectors
            if selectors:
                self._effort.spend(len(selectors) * len(lowered) // 1000)
                sheet = self._read_sheet(styles, lowered)
                suspects = self._suspects(tree, selectors, sheet, colours)
                hidden += self._hidden_among(
                    suspects, Cascade(sheet, self._effort), colours.vanishing
                )
        hidden_texts = [node.text() for node in hidden]
        for node in hidden:
            node.decompose(recursive=False)
        return hidden_texts

    def _read_sheet(self, styles: list[tuple[str, str]], lowered: bytes) -> Sheet:
        sheet = Sheet()
        if not styles:
            return sheet
        classes = set(b" ".join(map(b"".join, _CLASS_ATTRIBUTE.findall(lowered))).split())

        def may_apply(selector: str) -> bool:
            is_plain = "\\" not in selector and "(" not in selector and "[" not in selector
            named = _CLASS_IN_SELECTOR.findall(selector.lower().encode())
            return not (is_plain and selector.isascii()) or classes.issuperset(named)

        try:
            for text, media in styles:
                sheet.add(text, media, may_apply, self._sheet_effort)
        except OutOfEffortError:
            return Sheet()  # A rule that was not read may undo those that were.
        return sheet

    def _suspects(
        self, tree: LexborHTMLParser, selectors: list[str], sheet: Sheet, colours: _SuspectColours
    ) -> Iterator[LexborNode]:
        """Yield each element that a rule, its style or an attribute may hide."""
        keys = []
        for key, rules in sheet.rules.items():
            blocks = ";".join({rule.block for rule in rules}).encode()
            self._effort.spend(3 + len(blocks) // 20)
            if _has_hint(blocks) or colours.are_in(blocks):
                keys.append(key if _PLAIN_KEY.fullmatch(key) else "*")
        if keys:
            yield from tree.css(",".join(keys) if len(keys) <= _MOST_KEYS_SEARCHED else "*")
        for element in tree.css(",".join(selectors)):
            attributes = element.attrs
            style = (attributes.get("style") or "")[:MAX_STYLE_CHARS].lower().encode()
            self._effort.spend(3 + len(style) // 20)
            is_suspect = not style or _has_hint(style) or colours.are_in(style)
            if is_suspect or any(name in attributes for name in _HIDING_ATTRIBUTES):
                yield element

    def _hidden_among(
        self, suspects: Iterator[LexborNode], cascade: Cascade, vanishing: frozenset[Colour]
    ) -> Iterator[LexborNode]:
        seen = set()
        for suspect in suspects:
            if suspect.mem_id in seen or cascade.appearance(suspect.parent).is_gone:
                continue
            waiting = [(suspect, False)]
            while waiting:
                self._effort.spend(1)
                node, is_in_hidden = waiting.pop()
                if node.is_text_node:
                    if is_in_hidden and not node.is_empty_text_node:
                        yield node
                elif node.is_element_node and node.mem_id not in seen:
                    if node is not suspect and node.first_child is None:
                        continue  # Such as <br>. If its style hides it, it is a suspect itself.
                    seen.add(node.mem_id)
                    appearance = cascade.appearance(node)
                    if appearance.is_gone and node.tag != "html":
                        yield node
                    # A colour that shows here may be that of a backdrop further in.
                    elif (is_hidden := appearance.is_hidden) or appearance.colour in vanishing:
                        waiting += product(reversed([*node.iter(include_text=True)]), [is_hidden])


def _has_hint(style: bytes) -> bool:
    return any(search(style) for search, _ in _HINTS)


def _colour(written: bytes) -> Colour | None:
    return colour_of(attribute_colour(written.decode()))
