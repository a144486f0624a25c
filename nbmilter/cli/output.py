"""Writing results: JSON lines for programs, plain lines for people, progress for terminals."""

import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

import click
import msgspec

from nbmilter.text import printable

T = TypeVar("T")

json_option = click.option("--json", "as_json", is_flag=True, help="Write JSON, an object a line.")
limit_option = click.option("--limit", type=click.IntRange(min=0), help="List at most this many.")


def write_json(value: object) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(value) + b"\n")


def write_line(text: str) -> None:
    """Control characters in text from mail would be commands to the terminal."""
    print(printable(text))


def write_result(as_json: bool, value: object, *lines: str) -> None:
    """Write `value` for a program, or `lines` for a person."""
    if as_json:
        write_json(value)
        return
    for line in lines:
        write_line(line)


def write_table(headings: Sequence[str], rows: Iterable[Sequence[str]], if_empty: str) -> None:
    lines = [headings, *rows]
    if len(lines) == 1:
        write_line(if_empty)
        return
    widths = [min(max(map(len, column)), 40) for column in zip(*lines, strict=True)]
    for line in lines:
        write_line("  ".join(map(str.ljust, line, widths)).rstrip())


def local_time(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))


def iso_time(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def with_progress(items: Iterable[T], doing: str, total: int | None = None) -> Iterator[T]:
    """Show a running count on a terminal, once the work has taken long enough to wonder."""
    remaining = iter(items)
    if not sys.stderr.isatty():
        yield from remaining
        return
    done, show_at = 0, time.monotonic() + 0.5
    for item in remaining:
        yield item
        done += 1
        if time.monotonic() > show_at:
            break
    else:
        return

    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn())
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as progress:
        yield from progress.track(remaining, total, completed=done, description=doing)
