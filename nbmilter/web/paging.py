"""Cutting a list into pages without counting all of it."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

from aiohttp import web

from nbmilter.web.request import PageRequest

T = TypeVar("T")

PAGE_SIZES = ("50", "200")


@dataclass(frozen=True)
class Page(Generic[T]):
    """The rows of a list that are shown at once."""

    rows: list[T]
    number: int
    skipped: int
    has_more: bool

    @property
    def last_row(self) -> int:
        return self.skipped + len(self.rows)


def page_of(request: PageRequest, fetch: Callable[[int, int], Iterable[T]]) -> Page[T]:
    """`fetch` takes how many rows to return and how many to skip."""
    size = int(request.choice("size", PAGE_SIZES) or PAGE_SIZES[0])
    number = request.count("page") or 1
    skipped = (number - 1) * size
    rows = list(fetch(size + 1, skipped))
    return Page(rows[:size], number, skipped, len(rows) > size)


def past_the_end(request: PageRequest, page: Page[T], total: int) -> web.Response | None:
    """Send a visitor who is past the end of a list to its last page."""
    if page.rows or page.number == 1:
        return None
    size = page.skipped // (page.number - 1)
    last = min(math.ceil(total / size), page.number - 1)
    return request.redirect(request.here(page=last if last > 1 else None))
