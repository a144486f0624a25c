"""The geometry of the report's line charts and the page's bar charts, for templates to draw."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct

# A line chart's plotting area, in SVG units.
WIDTH, HEIGHT = 420, 240
_GAP = 0.18  # Of a column's width.
_THINNEST_BAR = 0.8  # One message among millions should still show.

Point = tuple[float, float]


class Axis(Struct, frozen=True):
    """The range and the scale of one side of a line chart."""

    title: str
    low: float
    high: float
    is_percent: bool = False
    """Percentages go on a logarithmic scale, with zero drawn at its foot."""

    def fraction(self, value: float) -> float:
        value = min(max(value, self.low), self.high)
        if self.is_percent:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)

    def ticks(self) -> list[tuple[float, str]]:
        if self.is_percent:
            powers = range(round(math.log10(self.low)) + 1, 3)
            return [(0, "0"), *((self.fraction(10.0**it), f"{10.0**it:g}%") for it in powers)]
        rough = (self.high - self.low) / 7
        power = 10 ** math.floor(math.log10(rough))
        step = next(power * it for it in (1, 2, 5, 10) if power * it >= rough)
        steps = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return [(self.fraction(it * step), f"{it * step:,.10g}") for it in steps]


class Line(Struct, frozen=True):
    """One curve of a line chart."""

    name: str
    style: str
    points: Sequence[Point]


class LineChart(Struct, frozen=True):
    """Curves on two axes, in SVG units."""

    title: str
    note: str
    x: Axis
    y: Axis
    lines: list[Line]

    def path(self, line: Line) -> str:
        places = (
            f"{WIDTH * self.x.fraction(x):.1f},{HEIGHT * (1 - self.y.fraction(y)):.1f}"
            for x, y in line.points
        )
        return " ".join(dict.fromkeys(places))


class Series(NamedTuple):
    """One kind of bar, with its value in each column."""

    name: str
    colour: str  # A class in the style sheet.
    values: Mapping[int, float]  # By column.


class Bar(NamedTuple):
    """One rectangle of a bar chart."""

    x: float
    y: float
    width: float
    height: float
    colour: str
    caption: str


class BarChart(NamedTuple):
    """Bars placed in percentages, so that one drawing fits every screen."""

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
) -> BarChart:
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
    return BarChart(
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
