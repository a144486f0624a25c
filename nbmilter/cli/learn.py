"""`learn`."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import click

from nbmilter.cli.context import Context
from nbmilter.cli.output import json_option, with_progress, write_json, write_line
from nbmilter.errors import InputError
from nbmilter.files import daemon_is_running
from nbmilter.learning.content import lesson_content_as_is, lesson_content_from
from nbmilter.learning.trainer import LESSONS_A_TRANSACTION, Batch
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


_Teach = Callable[[list[_Found], Batch], Iterable[Outcome | None]]
# What else can come of a person's correction: its key in JSON, and its explanation.
_NOT_TAUGHT = {
    Outcome.OUTVOTED: ("outvoted", "outvoted, which still counts for this person"),
    Outcome.CAPPED: ("capped", "over the daily cap"),
    Outcome.UNDONE: ("undone", "undone before, and not taught again"),
    None: ("skipped", "skipped, as already flagged or from a role mailbox"),
}


@click.command()
@click.option("--spam", multiple=True, metavar="PATH", help="Mail to learn as spam.")
@click.option("--ham", multiple=True, metavar="PATH", help="Mail to learn as good.")
@click.option(
    "--csv", "tables", multiple=True, type=click.Path(path_type=Path), help="Labelled texts."
)
@click.option("--user", help="Whose lessons these are. Default: your login name.")
@click.option(
    "--as", "person", metavar="ADDRESS", help="Teach as this person's move in IMAP would."
)
@json_option
@click.pass_obj
def learn(
    context: Context,
    spam: tuple[str, ...],
    ham: tuple[str, ...],
    tables: tuple[Path, ...],
    user: str | None,
    person: str | None,
    as_json: bool,
) -> None:
    """Teach spam and ham. Each option may repeat.

    A PATH is a message, an mbox, a Maildir, a directory of those, or - for standard input.
    """
    if not (spam or ham or tables):
        raise click.UsageError("give --spam PATH, --ham PATH or --csv FILE")
    if person is not None and (user or tables):
        raise click.UsageError("--as goes with --spam and --ham, and without --user or --csv")
    teach = _as_operator(context, user) if person is None else _as_person(context, person)
    # Ham goes last, so that a message given under both labels ends up as good mail.
    sources = chain(
        _labelled(find_sources(spam, besides=ham), Label.SPAM),
        _labelled(find_sources(ham, besides=spam), Label.HAM),
    )
    rows = [_csv_lessons(table) for table in tables]
    trainer = context.trainer
    read = ordered_map(_read, sources, context.cores, lambda item: source_size(item[0]))
    lessons = with_progress(chain(*rows, chain.from_iterable(read)), "Learning")
    outcomes: Counter[Outcome | None] = Counter()
    wrappers: list[bytes] = []
    failures: list[Exception] = []
    lessons = until_failure(lessons, failures, InputError)
    with trainer.batch() as batch:
        while some := list(islice(lessons, LESSONS_A_TRANSACTION)):
            outcomes.update(teach(some, batch))
            wrappers += [it.wrapper for it in some if it.wrapper]
    # A wrapper that was once learned whole gives way to its original.
    forgotten = trainer.forget(wrappers) if wrappers and person is None else 0
    counts = {str(it): outcomes[it] for it in (Outcome.LEARNED, Outcome.RELABELLED, Outcome.KNOWN)}
    taught = "{learned:,} learned, {relabelled:,} relabelled, {known:,} already known.".format(
        **counts
    )
    if person is not None:
        counts |= {name: outcomes[it] for it, (name, _) in _NOT_TAUGHT.items()}
        taught += "".join(
            f" {n:,} {why}." for it, (_, why) in _NOT_TAUGHT.items() if (n := outcomes[it])
        )
    if daemon_is_running(context.settings.state_dir) and outcomes.total() < LESSONS_A_TRANSACTION:
        context.refresh_memories()  # The daemon would, but a moment after the next message.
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


def _as_operator(context: Context, user: str | None) -> _Teach:
    def teach(found: list[_Found], batch: Batch) -> list[Outcome]:
        votes = {label: context.vote(label, "cli", user) for label in Label}
        return context.trainer.teach([(it.content, votes[it.label]) for it in found], batch)

    return teach


def _as_person(context: Context, name: str) -> _Teach:
    from nbmilter.learning.personal import teach_as_moves
    from nbmilter.people.aliases import person_of

    if not re.fullmatch(r"[^\s<>,@]+(?:@[^\s<>,@]+)?", name) or not name.isprintable():
        raise click.BadParameter("expected name@domain, or an IMAP login", param_hint="--as")
    person = person_of(context.settings.digest, name)
    return lambda found, batch: teach_as_moves(
        context.trainer,
        context.settings.imap,
        person,
        [(it.content, it.label) for it in found],
        batch,
    )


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
