"""Who taught what, and taking it back."""

import time

from aiohttp import web
from msgspec.structs import asdict, replace

from nbmilter.errors import InputError
from nbmilter.operations import lessons
from nbmilter.operations.privacy import with_private_captions
from nbmilter.records import Label
from nbmilter.store.ledger.queries import ListedVote, VoteFilter
from nbmilter.store.web.figures import count_votes
from nbmilter.text import counted
from nbmilter.web.notices import Notice
from nbmilter.web.paging import page_of
from nbmilter.web.request import PageRequest, Route


def show_list(request: PageRequest) -> web.Response:
    site, chosen = request.site, _chosen(request)

    def fetch(limit: int, skip: int) -> list[ListedVote]:
        votes = site.trainer.queries.votes(chosen, limit, skip)
        return with_private_captions(site.settings.web, site.database, votes)

    page = page_of(request, fetch)
    return request.render("lessons.html", page=page, is_filtered=chosen != VoteFilter())


def confirm_undo(request: PageRequest) -> web.Response:
    # The period's end is fixed now, so that votes cast before the confirmation are not undone.
    chosen, now = _narrowed(request), time.time()
    chosen = replace(chosen, until=min(chosen.until or now, now))
    votes = count_votes(request.site.database, chosen)
    return request.render("confirm_undo.html", chosen=chosen, fields=asdict(chosen), votes=votes)


def undo(request: PageRequest) -> web.Response:
    notice = Notice("problem", "There was nothing left to undo.")
    if undone := lessons.undo(request.actor, request.site.trainer, _narrowed(request)):
        advice = "To free held mail that now passes, run: nbmilter quarantine rescore --release"
        notice = Notice("done", f"Undid {counted(undone, 'vote')}. {advice}")
    return request.redirect(request.own_path("back", "/lessons"), notice)


def _chosen(request: PageRequest) -> VoteFilter:
    return VoteFilter(
        user=request.text("user") or None,
        source=request.text("source") or None,
        label=request.choice("label", list(Label)),
        since=request.number("since") or request.period_start(),
        until=request.number("until"),
        lesson=request.count("lesson"),
    )


def _narrowed(request: PageRequest) -> VoteFilter:
    chosen = _chosen(request)
    if replace(chosen, until=None) == VoteFilter():
        raise InputError("Say which lessons to undo: a user, a source, a label or a period.")
    return chosen


ROUTES = [
    Route("GET", "/lessons", show_list),
    Route("GET", "/lessons/undo", confirm_undo),
    Route("POST", "/lessons/undo", undo),
]
