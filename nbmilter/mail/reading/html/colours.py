"""CSS colours, and whether a reader could tell two of them apart."""

import re
from functools import lru_cache

Colour = tuple[int, int, int, float]
"""Red, green and blue up to 255, and opacity up to 1."""

BLACK: Colour = (0, 0, 0, 1.0)
WHITE: Colour = (255, 255, 255, 1.0)
CLEAR: Colour = (0, 0, 0, 0.0)
COLOUR_SYNTAX = r"#?\w{3,20}+(?>\([\w ,.%/]{0,40}+\))?"

_LEAST_VISIBLE_DIFFERENCE = 12
_HEX = re.compile(r"#([0-9a-f]{6})")


def colour_of(value: str) -> Colour | None:
    """Return None for anything but a plain colour."""
    if _HEX.fullmatch(value):
        red, green, blue = bytes.fromhex(value[1:])
        return red, green, blue, 1.0
    return _parsed(value) if len(value) <= 60 else None


def attribute_colour(value: str) -> str:
    """An HTML attribute, unlike CSS, may leave out the "#"."""
    value = value.strip().lower()
    return f"#{value}" if _HEX.fullmatch(f"#{value}") else value


def blends_into(colour: Colour, backdrop: Colour) -> bool:
    difference = max(
        abs(colour[0] - backdrop[0]), abs(colour[1] - backdrop[1]), abs(colour[2] - backdrop[2])
    )
    return difference * colour[3] <= _LEAST_VISIBLE_DIFFERENCE


@lru_cache(maxsize=1024)
def _parsed(value: str) -> Colour | None:
    from tinycss2.color4 import parse_color

    try:
        parsed = parse_color(value)
        if parsed is None or isinstance(parsed, str):
            return None
        red, green, blue = (round(255 * min(it, 1)) for it in parsed.to("srgb").coordinates)
    except (NotImplementedError, ArithmeticError, ValueError):  # Such as lab(), or 1e999.
        return None
    return red, green, blue, parsed.alpha
