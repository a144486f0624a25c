"""`evaluate`."""

from contextlib import ExitStack
from pathlib import Path

import click
from msgspec.structs import replace

from nbmilter.cli.context import Context
from nbmilter.cli.output import json_option, with_progress, write_json, write_line, write_table
from nbmilter.errors import InputError
from nbmilter.evaluation.corpus import Corpus, from_csv, from_folders, from_index
from nbmilter.evaluation.life import live
from nbmilter.evaluation.measures import (
    SUGGESTED_HOLD_AT,
    Rate,
    Summary,
    default_warm_up,
    percent,
    summarise,
    untrained_stretch,
)
from nbmilter.evaluation.replay import LoadOrder, TeachingPlan, Then, replay
from nbmilter.evaluation.scratch import ScratchLearner, scratch_learner, scratch_site
from nbmilter.text import counted, printable

_FILE = click.Path(path_type=Path, dir_okay=False)
_COUNT = click.IntRange(min=0)
_EVERY = click.IntRange(min=1)


@click.command()
@click.argument("index", required=False, type=_FILE)
@click.option("--spam", multiple=True, metavar="PATH", help="Mail that is spam.")
@click.option("--ham", multiple=True, metavar="PATH", help="Mail that is good.")
@click.option("--csv", "tables", multiple=True, type=_FILE, help="Labelled texts.")
@click.option("--first", type=_COUNT, default=0, metavar="N", help="Teach N before scoring any.")
@click.option(
    "--order",
    type=click.Choice([order.value for order in LoadOrder]),
    default=LoadOrder.MIXED.value,
    help="How those first lessons are loaded. Default: mixed.",
)
@click.option(
    "--then",
    type=click.Choice([then.value for then in Then]),
    default=Then.ALL.value,
    help="What is taught once it has been scored. Default: all.",
)
@click.option("--day", type=_EVERY, metavar="N", help="With --then people: N messages come a day.")
@click.option("--spam-every", type=_EVERY, default=1, metavar="N", help="Teach one spam in N.")
@click.option("--ham-every", type=_EVERY, default=1, metavar="N", help="Teach one ham in N.")
@click.option(
    "--wrong-labels",
    type=click.FloatRange(0, 100),
    default=0.0,
    metavar="PERCENT",
    help="Give this share of the lessons the wrong label.",
)
@click.option("--seed", type=int, default=1, help="Chooses the wrong labels, or what people do.")
@click.option(
    "--warm-up",
    type=_COUNT,
    metavar="N",
    help="Leave N scored messages out of the rates. Default: a fifth, up to 1,000, or 0 with "
    "--first; and at least all before the model is ready.",
)
@click.option("--scores", type=_FILE, help="Write `label evidence verdict action` per message.")
@click.option("--report", type=_FILE, help="Write an HTML report with charts.")
@click.option("--verify", is_flag=True, help="Verify DKIM by DNS where that changes a verdict.")
@json_option
@click.pass_obj
def evaluate(
    context: Context,
    index: Path | None,
    spam: tuple[str, ...],
    ham: tuple[str, ...],
    tables: tuple[Path, ...],
    first: int,
    order: str,
    then: str,
    day: int | None,
    spam_every: int,
    ham_every: int,
    wrong_labels: float,
    seed: int,
    warm_up: int | None,
    scores: Path | None,
    report: Path | None,
    verify: bool,
    as_json: bool,
) -> None:
    """Score each message, then teach it, in scratch state. Your own lessons are not touched.

    INDEX has lines of `spam PATH` or `ham PATH`, in the order of arrival, with paths relative to
    its folder. In its place give --spam and --ham, or --csv; each of those may repeat.
    """
    settings = context.settings.verifying() if verify else context.settings
    teaching = TeachingPlan(
        first, LoadOrder(order), Then(then), wrong_labels, spam_every, ham_every, seed
    )
    if (teaching.then is Then.PEOPLE) != bool(day):
        raise click.UsageError("--then people and --day N go together")
    if day:
        if tables or wrong_labels or max(spam_every, ham_every) > 1:
            raise click.UsageError(
                "--then people takes none of --csv, --wrong-labels, --spam-every and --ham-every"
            )
        teaching = replace(teaching, day=day)
    corpus = _corpus(index, spam, ham, tables)
    title = printable(", ".join(map(str, filter(None, (index, *spam, *ham, *tables)))))
    if corpus.size <= first:
        raise InputError(f"nothing to score: {counted(corpus.size, 'message')} in {title}")
    with ExitStack() as stack:
        # Opened first, so that a bad path does not cost a long run.
        scores_file = scores and stack.enter_context(scores.open("w", encoding="utf-8"))
        report_file = report and stack.enter_context(report.open("w", encoding="utf-8"))
        samples = with_progress(corpus.samples, "Evaluating", corpus.size)
        learner: ScratchLearner
        if day:
            learner = site = stack.enter_context(scratch_site(settings))
            results = list(live(samples, teaching, site, settings))
        else:
            learner = stack.enter_context(scratch_learner(settings, context.cores))
            results = list(replay(samples, teaching, learner))
        if warm_up is None:
            warm_up = max(default_warm_up(teaching, corpus.size), untrained_stretch(results))
        hold_at = settings.policy.quarantine_at
        summary = summarise(
            results,
            teaching,
            warm_up,
            SUGGESTED_HOLD_AT if hold_at is None else hold_at,
        )
        summary = replace(summary, separating_clues=learner.separating_clues())
        if scores_file:
            scores_file.writelines(
                f"{it.label} {it.evidence!r} {it.verdict} {it.action}\n" for it in results
            )
        if report_file:
            from nbmilter.evaluation.report import render_report

            report_file.write(render_report(title, results, summary, settings.policy.tag_at))
    if as_json:
        write_json(summary)
    else:
        _write_summary(summary)


def _corpus(
    index: Path | None, spam: tuple[str, ...], ham: tuple[str, ...], tables: tuple[Path, ...]
) -> Corpus:
    if sum(map(bool, (index, spam or ham, tables))) != 1 or bool(spam) != bool(ham):
        raise click.UsageError("give one of: INDEX; --spam PATH and --ham PATH; --csv FILE")
    if index:
        return from_index(index)
    return from_csv(tables) if tables else from_folders(spam, ham)


def _write_summary(summary: Summary) -> None:
    write_line(f"{counted(summary.scored, 'message')} scored. Taught: {summary.teaching}.")
    if summary.ready_after == summary.scored:
        write_line("The model was never ready. It needs more mail to learn from.")
    elif summary.ready_after:
        write_line(f"The model was not ready for the first {summary.ready_after:,}.")
    if summary.warm_up:
        write_line(f"Rates leave out the first {summary.warm_up:,}.")
    if summary.untrained:
        write_line(f"{summary.untrained:,} of those counted came before the model was ready.")
    write_line("")
    rows = [
        (
            name,
            percent(figure.percent),
            f"{percent(figure.low)} to {percent(figure.high)}",
            f"{figure.count:,} of {figure.of:,}" if isinstance(figure, Rate) else "",
        )
        for name, figure in summary.figures()
    ]
    write_table(("", "Rate", "95% interval", "Messages"), rows, "Nothing was counted.")
    if summary.separating_clues:
        write_line("")
        write_line("These figures hold only if live mail has these clues too:")
    for clue in summary.separating_clues:
        write_line(f"  {clue}")
    for heading, mistakes in (
        ("Ham that scored highest:", summary.worst_ham),
        ("Spam that scored lowest:", summary.worst_spam),
    ):
        if mistakes:
            write_line("")
            write_line(heading)
        for result in mistakes:
            write_line(f"{result.score:7.1f}  {result.name}  {result.subject[:60]}")
