"""Who taught what, and taking it back."""

import time

from aiohttp import web
from msgspec.structs import asdict, replace

from nbmilter.errors import InputError
from nbmilter.records import Label
from nbmilter.store.lesson_queries import VoteFilter
from nbmilter.store.web_figures import count_votes
from nbmilter.text import counted
from nbmilter.web.notices import Notice
from nbmilter.web.paging import page_of
from nbmilter.web.visit import Route, Visit


def show_list(visit: Visit) -> web.Response:
    chosen = _chosen(visit)
    page = page_of(visit, lambda limit, skip: visit.site.trainer.queries.votes(chosen, limit, skip))
    return visit.render("lessons.html", page=page, is_filtered=chosen != VoteFilter())


def confirm_undo(visit: Visit) -> web.Response:
    # Fixing both ends means that what is undone is what was counted, however long one ponders.
    chosen = replace(_narrowed(visit), until=time.time())
    votes = count_votes(visit.site.database, chosen)
    return visit.render("confirm_undo.html", chosen=chosen, fields=_given(chosen), votes=votes)


def undo(visit: Visit) -> web.Response:
    chosen = _narrowed(visit)
    undone = visit.site.trainer.undo(chosen)
    if not undone:
        notice = Notice("problem", "There was nothing left to undo.")
        return visit.redirect(visit.own_path("back", "/lessons"), notice)
    which = " ".join(f"{name}={value}" for name, value in _given(chosen).items())
    visit.record("undo", counted(undone, "vote"), which)
    advice = "To free held mail that now passes, run: nbmilter quarantine rescore --release"
    notice = Notice("done", f"Undid {counted(undone, 'vote')}. {advice}")
    return visit.redirect(visit.own_path("back", "/lessons"), notice)


def _chosen(visit: Visit) -> VoteFilter:
    return VoteFilter(
        user=visit.text("user") or None,
        source=visit.text("source") or None,
        label=visit.choice("label", list(Label)),
        since=visit.number("since") or visit.period_start(),
        until=visit.number("until"),
        lesson=visit.count("lesson"),
    )


def _narrowed(visit: Visit) -> VoteFilter:
    chosen = _chosen(visit)
    if replace(chosen, until=None) == VoteFilter():
        raise InputError("Say which lessons to undo: a user, a source, a label or a period.")
    return chosen


def _given(chosen: VoteFilter) -> dict[str, object]:
    return {name: value for name, value in asdict(chosen).items() if value is not None}


ROUTES = [
    Route("GET", "/lessons", show_list),
    Route("GET", "/lessons/undo", confirm_undo),
    Route("POST", "/lessons/undo", undo),
]
