"""Labelled texts from a CSV file. A row that cannot be understood stops the whole file."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from msgspec import Struct

from nbmilter.errors import InputError
from nbmilter.mail.identity import row_identity
from nbmilter.mail.reading.charsets import TextDecoder
from nbmilter.records import Label

_LABELS = {"spam": Label.SPAM, "1": Label.SPAM, "ham": Label.HAM, "0": Label.HAM}
_LABEL_HEADINGS = ("label", "class", "category", "type", "spam", "is_spam", "target", "v1")
_TEXT_HEADINGS = ("text", "message", "body", "content", "sms", "v2", "email")
_BYTES_EXAMINED = 200_000
_DELIMITERS = ",;\t|"
_ROWS_EXAMINED = 20
_LONGEST_CELL = 64 << 20
_ADDRESS = r"\S+@\S+"

NumberedRow = tuple[int, list[str]]
"""A line number, and the cells that start there."""


class LabelledText(Struct, frozen=True):
    """One row of a CSV file, as a lesson."""

    source: str
    label: Label
    text: str
    identity: bytes


class _Layout(Struct, frozen=True):
    first_line: int
    label: int
    text: int
    # Files like Kaggle's let unquoted commas spill the text into nameless columns.
    spills: bool


def read_csv(path: Path) -> list[LabelledText]:
    try:
        content = TextDecoder(_BYTES_EXAMINED).decode(path.read_bytes(), "")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    csv.field_size_limit(_LONGEST_CELL)
    for find_layout in (_named_columns, _bare_columns):
        for delimiter in _DELIMITERS:
            opening = list(islice(_rows(content, delimiter, strict=False), _ROWS_EXAMINED))
            if layout := find_layout(opening):
                return list(_texts(path, _all_rows(path, content, delimiter), layout))
    raise InputError(
        f"{path}: no label and text columns; expected the header `label,text`, "
        "or rows that start with spam or ham"
    )


def _rows(
    content: str, delimiter: str, *, strict: bool, quotes: bool = True
) -> Iterator[NumberedRow]:
    reader = csv.reader(
        io.StringIO(content, newline=None),
        delimiter=delimiter,
        skipinitialspace=True,
        strict=strict,
        quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE,
    )
    line = 1
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise csv.Error(f"line {line}: {error}") from None


def _all_rows(path: Path, content: str, delimiter: str) -> list[NumberedRow]:
    try:
        return list(_rows(content, delimiter, strict=True))
    except csv.Error as error:
        if delimiter != "\t":
            raise InputError(f"{path}: {error}; is a closing quote missing?") from None
    # Spreadsheets quote tab-separated cells, but collections of texts leave quotes as they are.
    return list(_rows(content, delimiter, strict=True, quotes=False))


def _named_columns(rows: list[NumberedRow]) -> _Layout | None:
    for at, (line, row) in enumerate(rows):
        cells = [cell.lower() for cell in row]
        label = next((cells.index(name) for name in _LABEL_HEADINGS if name in cells), None)
        if label is None:
            continue
        below = [row for _, row in rows[at + 1 :]]
        if cells[label] == "spam" and not _holds(below, label, "[01]"):
            return None  # It is the first lesson, not a heading.
        named = [cells.index(name) for name in _TEXT_HEADINGS if name in cells]
        texts = [column for column in named if not _holds(below, column, _ADDRESS)]
        if texts or (not named and len(cells) == 2):
            text = texts[0] if texts else 1 - label
            return _Layout(line + 1, label, text, spills=not any(cells[text + 1 :]))
    return None


def _holds(rows: list[list[str]], column: int, pattern: str) -> bool:
    cells = [row[column] for row in rows if len(row) > column]
    return bool(cells) and all(re.fullmatch(pattern, cell) for cell in cells)


def _bare_columns(rows: list[NumberedRow]) -> _Layout | None:
    """Without a header, only a title of one cell is skipped: anything wider may be a lesson."""
    wide = [(line, cells) for line, cells in rows if sum(map(bool, cells)) > 1]
    for label in (0, 1):
        labelled = [cells for _, cells in wide if cells[label].lower() in _LABELS]
        has_words = any(cells[label].isalpha() for cells in labelled)
        is_pairs = all(len(cells) == 2 for cells in labelled)
        if 2 * len(labelled) > len(wide) and (is_pairs or (label == 0 and has_words)):
            return _Layout(wide[0][0], label, 1 - label, spills=label == 0)
    return None


def _texts(path: Path, rows: Iterable[NumberedRow], layout: _Layout) -> Iterator[LabelledText]:
    seen: Counter[str] = Counter()
    for line, cells in rows:
        if line < layout.first_line:
            continue
        if len(cells) <= max(layout.label, layout.text):
            raise InputError(f"{path}: line {line}: expected a label and a text, got {cells!r:.80}")
        label = _LABELS.get(cells[layout.label].lower())
        if label is None:
            raise InputError(
                f"{path}: line {line}: expected the label spam, ham, 1 or 0, "
                f"got {cells[layout.label]!r:.60}"
            )
        parts = cells[layout.text : None if layout.spills else layout.text + 1]
        if text := " ".join(filter(None, parts)):
            seen[text] += 1
            yield LabelledText(f"{path}:{line}", label, text, row_identity(text, seen[text]))
