"""`tokens` and `words`."""

from collections.abc import Iterator

import click
from msgspec import Struct

from nbmilter.bayes.model import Model, model_for
from nbmilter.bayes.table import Table
from nbmilter.cli.context import Context
from nbmilter.cli.output import json_option, write_json, write_line, write_table
from nbmilter.errors import InputError
from nbmilter.mail.extract import extract_message
from nbmilter.mail.files.mailboxes import read_messages
from nbmilter.records import Label
from nbmilter.text import printable


class WordReport(Struct):
    """What the model knows of a word. One that it ignores has no stem and no probabilities."""

    word: str
    stem: str | None = None
    spam: float = 0
    ham: float = 0
    p_word_given_spam: float | None = None
    p_word_given_ham: float | None = None
    p_spam_given_word: float | None = None


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@json_option
@click.pass_obj
def tokens(context: Context, paths: tuple[str, ...], as_json: bool) -> None:
    """Show what the filter sees in a message, group by group.

    Words are shown as their stems. A `style` line is read as all its runs of four bytes.
    """
    model = model_for(context.settings)
    found = False
    for source, message in read_messages(paths):
        found = True
        groups: dict[str, dict[str, None]] = {}
        for feature in model.features(extract_message(message)):
            groups.setdefault(feature.group, {})[feature.name] = None
        if as_json:
            named = {group: list(names) for group, names in groups.items()}
            write_json({"source": printable(source), "tokens": named})
            continue
        write_line(source)
        for group, names in groups.items():
            for name in names:
                write_line(f"  {group:7} {name}")
    if not found:
        raise InputError(f"no messages in {', '.join(paths)}")


@click.command()
@click.argument("asked", nargs=-1, required=True, metavar="WORD...")
@json_option
@click.pass_obj
def words(context: Context, asked: tuple[str, ...], as_json: bool) -> None:
    """Show what the filter knows of words in a subject or a body.

    The adaptive model counts a lesson for as much as it was a surprise, so its counts are
    fractions, and far below the number of messages that had the word.
    """
    model = context.filter.model
    table, _ = context.filter.index.view()
    reports = [report for word in asked for report in _reports(model, table, printable(word))]
    if as_json:
        for report in reports:
            write_json(report)
        return
    headings = ("Word", "Stem", "Spam", "Ham", "P(word|spam)", "P(word|ham)", "P(spam|word)")
    write_table(headings, map(_row, reports), "")


def _reports(model: Model, table: Table, text: str) -> Iterator[WordReport]:
    read = model.tokenizer.vocabulary.read(text)
    if not read:
        yield WordReport(text)
    slots = model.tokenizer.word_tokens(text)
    for at, (stem, word) in enumerate(read):
        spam, in_spam = model.usage(table, slots[at : at + 1], Label.SPAM)
        ham, in_ham = model.usage(table, slots[at : at + 1], Label.HAM)
        # Bayes' rule, with the weight of each class's lessons as its prior.
        for_spam = in_spam * max(table.weight(Label.SPAM), 1)
        for_ham = in_ham * max(table.weight(Label.HAM), 1)
        yield WordReport(word, stem, spam, ham, in_spam, in_ham, for_spam / (for_spam + for_ham))


def _row(report: WordReport) -> list[str]:
    if report.stem is None:
        return [report.word, "(ignored)", *[""] * 5]
    counts = (f"{round(count, 2):.10g}" for count in (report.spam, report.ham))
    chances = (report.p_word_given_spam, report.p_word_given_ham, report.p_spam_given_word)
    return [report.word, report.stem, *counts, *(f"{chance:.4g}" for chance in chances)]
