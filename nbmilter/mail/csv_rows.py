"""Labelled texts from a CSV file. A row that cannot be understood stops the whole file."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import charset_normalizer
from msgspec import Struct

from nbmilter.errors import InputError
from nbmilter.mail.identity import row_identity
from nbmilter.records import Label

_LABELS = {"spam": Label.SPAM, "1": Label.SPAM, "ham": Label.HAM, "0": Label.HAM}
_LABEL_HEADINGS = ("label", "class", "category", "type", "spam", "is_spam", "target", "v1")
_TEXT_HEADINGS = ("text", "message", "body", "content", "email", "sms", "v2")
_DELIMITERS = ",;\t|"
_MOST_TITLE_ROWS = 20
_LONGEST_CELL = 64 << 20


class LabelledText(Struct, frozen=True):
    source: str
    label: Label
    text: str
    identity: bytes


class _Layout(Struct, frozen=True):
    delimiter: str
    first_row: int
    label: int
    text: int
    # Files like Kaggle's let unquoted commas spill the text into nameless columns.
    spills: bool


def read_csv(path: Path) -> list[LabelledText]:
    try:
        decoded = charset_normalizer.from_path(
            path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0
        ).best()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if decoded is None:
        raise InputError(f"{path}: not UTF-8, UTF-16 or Windows-1252 text; save it as UTF-8")
    csv.field_size_limit(_LONGEST_CELL)
    content = str(decoded)
    layout = _find_layout(content)
    if layout is None:
        raise InputError(
            f"{path}: no label and text columns; expected the header `label,text`, "
            "or rows that start with spam or ham"
        )
    try:
        return list(_texts(path, content, layout))
    except csv.Error as error:
        raise InputError(f"{path}: {error}; is a closing quote missing?") from None


def _rows(content: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    # Tab-separated collections of texts use quotes as plain characters, so only the others
    # can be held to the quoting rules.
    reader = csv.reader(
        io.StringIO(content, newline=None),
        delimiter=delimiter,
        skipinitialspace=True,
        strict=delimiter != "\t",
    )
    line = 1
    try:
        for row in reader:
            yield line, [cell.strip() for cell in row]
            line = reader.line_num + 1
    except csv.Error as error:
        raise csv.Error(f"line {line}: {error}") from None


def _find_layout(content: str) -> _Layout | None:
    for number, line in enumerate(io.StringIO(content, newline=None), 1):
        if number > _MOST_TITLE_ROWS:
            break
        for delimiter in _DELIMITERS:
            row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            cells = [cell.strip().lower() for cell in row]
            label = next((cells.index(name) for name in _LABEL_HEADINGS if name in cells), None)
            text = next((cells.index(name) for name in _TEXT_HEADINGS if name in cells), None)
            if label is not None and text is not None:
                return _Layout(delimiter, number + 1, label, text, not any(cells[text + 1 :]))
            if len(cells) > 1 and cells[0] in ("spam", "ham"):
                return _Layout(delimiter, number, 0, 1, spills=True)
            if len(cells) == 2 and cells[1] in ("spam", "ham"):
                return _Layout(delimiter, number, 1, 0, spills=False)
    return None


def _texts(path: Path, content: str, layout: _Layout) -> Iterator[LabelledText]:
    seen: Counter[str] = Counter()
    for line, cells in _rows(content, layout.delimiter):
        if line < layout.first_row or not any(cells):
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
        text = " ".join(filter(None, parts))
        seen[text] += 1
        yield LabelledText(f"{path}:{line}", label, text, row_identity(text, seen[text]))
