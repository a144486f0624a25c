"""Labelled messages in the order of their arrival, from an index, folders or a CSV file."""

import os
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from nbmilter.bayes.fitting import interleave
from nbmilter.errors import InputError
from nbmilter.mail.enclosed.wrappers import original_of
from nbmilter.mail.files.mailboxes import read_messages
from nbmilter.records import Label


class Sample(Struct, frozen=True):
    """One message of a corpus, with its true label."""

    name: str
    label: Label
    content: bytes | str
    """A message, or the text of a CSV row."""


class Corpus(Struct, frozen=True):
    """Labelled messages in the order of their arrival."""

    size: int
    samples: Iterator[Sample]
    """Read one by one, so that a corpus need not fit in memory."""


def from_index(index: Path) -> Corpus:
    """Read TREC's format: lines of `spam PATH` or `ham PATH`, relative to the index's folder."""
    entries = []
    listing = os.fsdecode(index.read_bytes().removeprefix(BOM_UTF8))
    for number, line in enumerate(listing.splitlines(), 1):
        fields = line.strip().split(None, 1)
        if not fields:
            continue
        if len(fields) != 2 or fields[0].lower() not in tuple(Label):
            raise InputError(
                f"{index}: line {number}: expected `spam PATH` or `ham PATH`, got {line!r:.60}"
            )
        path = index.parent / fields[1]
        if not path.is_file():
            raise InputError(f"{index}: line {number}: {path}: no such file")
        entries.append((Label(fields[0].lower()), fields[1]))
    samples = (
        Sample(name, label, original_of((index.parent / name).read_bytes()))
        for label, name in entries
    )
    return Corpus(len(entries), samples)


def from_folders(spam: Sequence[str], ham: Sequence[str]) -> Corpus:
    """Folders do not say what came first, so mix the classes evenly, each in its own order."""
    if any(path == "-" or Path(path).is_fifo() for path in (*spam, *ham)):
        raise InputError("evaluate reads its mail twice, so it cannot use standard input or a pipe")
    paths = {Label.SPAM: (spam, ham), Label.HAM: (ham, spam)}
    counts = {label: sum(1 for _ in read_messages(*paths[label])) for label in Label}
    order = interleave(range(counts[Label.SPAM]), range(counts[Label.HAM]))
    readers = {label: _samples(label, *paths[label]) for label in Label}
    samples = (next(readers[label], None) for _, label in order)
    return Corpus(len(order), filter(None, samples))


def from_csv(paths: Sequence[Path]) -> Corpus:
    from nbmilter.mail.files.csv_rows import read_csv

    rows = [Sample(row.source, row.label, row.text) for path in paths for row in read_csv(path)]
    return Corpus(len(rows), iter(rows))


def _samples(label: Label, paths: Sequence[str], besides: Sequence[str]) -> Iterator[Sample]:
    return (Sample(name, label, message) for name, message in read_messages(paths, besides))
