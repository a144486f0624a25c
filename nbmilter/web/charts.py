"""The geometry of bar charts, in percentages, so that one drawing fits every screen."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

_GAP = 0.18  # Of a column's width.
_THINNEST_BAR = 0.8  # One message among millions should still show.


class Series(NamedTuple):
    name: str
    colour: str  # A class in the style sheet.
    values: Mapping[int, float]  # By column.


class Bar(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    colour: str
    caption: str


class Chart(NamedTuple):
    bars: list[Bar]
    scale: list[str]  # From the top down.
    ticks: list[tuple[float, str]]
    legend: list[tuple[str, str]]


def bar_chart(
    columns: Sequence[str],
    series: Sequence[Series],
    ticks: range,
    *,
    stacked: bool = True,
    show: Callable[[float], str] = "{:,.0f}".format,
) -> Chart:
    """`columns` are the columns' names; those in `ticks` are written under the axis."""
    peak_of = sum if stacked else max
    peak = max(peak_of([it.values.get(at, 0) for it in series]) for at in range(len(columns)))
    top = _round_up(peak)
    pitch = 100 / len(columns)
    width = pitch * (1 - _GAP) / (1 if stacked else len(series))
    bars = []
    for at, column in enumerate(columns):
        floor = 100.0
        for place, it in enumerate(series):
            if value := it.values.get(at):
                height = max(100 * value / top, _THINNEST_BAR)
                x = pitch * (at + _GAP / 2) + (0 if stacked else place * width)
                caption = f"{column}: {it.name} {show(value)}"
                bars.append(Bar(x, floor - height, width, height, it.colour, caption))
                floor -= height if stacked else 0
    return Chart(
        bars,
        [show(top), show(top / 2), show(0)],
        [(pitch * (at + 0.5), columns[at]) for at in ticks],
        [(it.name, it.colour) for it in series],
    )


def _round_up(peak: float) -> float:
    """Return a round top for the scale, whose half is a whole number too."""
    unit = 10.0 ** math.floor(math.log10(max(peak, 1)))
    tops = (step * unit for step in (1, 1.2, 1.6, 2, 3, 4, 6, 8, 10))
    return next(top for top in tops if top >= peak and round(top, 6) % 2 == 0)
