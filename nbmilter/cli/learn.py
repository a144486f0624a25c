"""`learn`."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import click

from nbmilter.cli.context import Context
from nbmilter.cli.output import json_option, with_progress, write_json, write_line
from nbmilter.errors import InputError
from nbmilter.learning.content import lesson_content_as_is, lesson_content_from
from nbmilter.learning.trainer import LESSONS_A_TRANSACTION
from nbmilter.learning.voting import Outcome
from nbmilter.mail.enclosed.wrappers import original_of
from nbmilter.mail.extract import extract_text
from nbmilter.mail.files.mailboxes import Source, find_sources, read_as_stored, source_size
from nbmilter.mail.identity import message_identity
from nbmilter.operations.status import read_status
from nbmilter.parallel import ordered_map, until_failure
from nbmilter.records import Label
from nbmilter.store.ledger.edit import LessonContent
from nbmilter.text import counted


class _Found(NamedTuple):
    content: LessonContent
    label: Label
    wrapper: bytes | None = None  # The identity of the filter's report that it was in.


@click.command()
@click.option("--spam", multiple=True, metavar="PATH", help="Mail to learn as spam.")
@click.option("--ham", multiple=True, metavar="PATH", help="Mail to learn as good.")
@click.option(
    "--csv", "tables", multiple=True, type=click.Path(path_type=Path), help="Labelled texts."
)
@click.option("--user", help="Whose lessons these are. Default: your login name.")
@json_option
@click.pass_obj
def learn(
    context: Context,
    spam: tuple[str, ...],
    ham: tuple[str, ...],
    tables: tuple[Path, ...],
    user: str | None,
    as_json: bool,
) -> None:
    """Teach spam and ham. Each option may repeat.

    A PATH is a message, an mbox, a Maildir, a directory of those, or - for standard input.
    """
    if not (spam or ham or tables):
        raise click.UsageError("give --spam PATH, --ham PATH or --csv FILE")
    # Ham goes last, so that a message given under both labels ends up as good mail.
    sources = chain(
        _labelled(find_sources(spam, besides=ham), Label.SPAM),
        _labelled(find_sources(ham, besides=spam), Label.HAM),
    )
    rows = [_csv_lessons(table) for table in tables]
    trainer = context.trainer
    read = ordered_map(_read, sources, context.cores, lambda item: source_size(item[0]))
    lessons = with_progress(chain(*rows, chain.from_iterable(read)), "Learning")
    outcomes: Counter[Outcome] = Counter()
    wrappers: list[bytes] = []
    failures: list[Exception] = []
    lessons = until_failure(lessons, failures, InputError)
    with trainer.batch() as batch:
        while some := list(islice(lessons, LESSONS_A_TRANSACTION)):
            votes = {label: context.vote(label, "cli", user) for label in Label}
            outcomes.update(trainer.teach([(it.content, votes[it.label]) for it in some], batch))
            wrappers += [it.wrapper for it in some if it.wrapper]
    # A wrapper that was once learned whole gives way to its original.
    forgotten = trainer.forget(wrappers) if wrappers else 0
    counts = {str(it): outcomes[it] for it in (Outcome.LEARNED, Outcome.RELABELLED, Outcome.KNOWN)}
    taught = "{learned:,} learned, {relabelled:,} relabelled, {known:,} already known.".format(
        **counts
    )
    if failures:
        raise InputError(f"{failures[0]}. Stopped there; before it: {taught}")
    if not outcomes:
        raise InputError(f"no messages in {', '.join(map(str, spam + ham + tables))}")
    status = read_status(context.database, trainer)
    if as_json:
        write_json({**counts, "spam": status.spam, "ham": status.ham, "ready": status.ready})
        return
    write_line(taught)
    if forgotten:
        write_line(f"Forgot {counted(forgotten, 'wrapper')} that had been learned whole.")
    write_line(status.summary())


def _labelled(sources: Iterator[Source], label: Label) -> Iterator[tuple[Source, Label]]:
    return ((source, label) for source in sources)


def _read(item: tuple[Source, Label]) -> list[_Found]:
    source, label = item
    found = []
    for _, stored in read_as_stored(source):
        original = original_of(stored)
        wrapper = None if original is stored else message_identity(stored)
        found.append(_Found(lesson_content_as_is(original), label, wrapper))
    return found


def _csv_lessons(path: Path) -> Iterator[_Found]:
    from nbmilter.mail.files.csv_rows import read_csv

    rows = read_csv(path)  # Read now, so that a bad file stops the command before any lesson.
    return (
        _Found(lesson_content_from(row.identity, extract_text(row.text)), row.label) for row in rows
    )
