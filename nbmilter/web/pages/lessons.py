"""Who taught what, and taking it back."""

import time

from aiohttp import web
from msgspec.structs import replace

from nbmilter.errors import InputError
from nbmilter.operations import lessons
from nbmilter.operations.lesson_search import lessons_with, voters_like
from nbmilter.operations.privacy import with_private_captions
from nbmilter.records import Label
from nbmilter.store.ledger.queries import ListedVote, VoteFilter
from nbmilter.store.web.figures import count_votes
from nbmilter.text import counted
from nbmilter.web.notices import Notice
from nbmilter.web.paging import page_of
from nbmilter.web.request import Access, PageRequest, Route

_FILTERS = ("q", "user", "source", "label", "period", "since", "until", "lesson")


def show_list(request: PageRequest) -> web.Response:
    site, chosen = request.site, _chosen(request)

    def fetch(limit: int, skip: int) -> list[ListedVote]:
        votes = site.trainer.queries.votes(chosen, limit, skip)
        return with_private_captions(site.settings.web, site.database, votes)

    page = page_of(request, fetch)
    return request.render("lessons.html", page=page, filters=_filters(request))


def confirm_undo(request: PageRequest) -> web.Response:
    # The period's end is fixed now, so that votes cast before the confirmation are not undone.
    chosen, now = _narrowed(request), time.time()
    chosen = replace(chosen, until=min(chosen.until or now, now))
    votes = count_votes(request.site.database, chosen)
    fields = _filters(request) | {"since": chosen.since, "until": chosen.until, "period": None}
    return request.render("confirm_undo.html", chosen=chosen, fields=fields, votes=votes)


def undo(request: PageRequest) -> web.Response:
    notice = Notice("problem", "There was nothing left to undo.")
    if undone := lessons.undo(request.actor, request.site.trainer, _narrowed(request)):
        advice = "To free held mail that now passes, run: nbmilter quarantine rescore --release"
        notice = Notice("done", f"Undid {counted(undone, 'vote')}. {advice}")
    return request.redirect(request.own_path("back", "/lessons"), notice)


def _filters(request: PageRequest) -> dict[str, object]:
    return {name: request.text(name) for name in _FILTERS if request.text(name)}


def _chosen(request: PageRequest) -> VoteFilter:
    site, user, lesson = request.site, request.text("user"), request.count("lesson")
    # A row's own Undo names its lesson, and means that user and no other.
    is_one_vote = bool(lesson and user)
    return VoteFilter(
        user=user if is_one_vote else None,
        users=voters_like(site.database, "" if is_one_vote else user, request.domains),
        by_operators=not request.domains.is_limited,
        lessons=lessons_with(site.settings.web, site.database, request.text("q")),
        source=request.text("source") or None,
        label=request.choice("label", list(Label)),
        since=request.number("since") or request.period_start(),
        until=request.number("until"),
        lesson=lesson,
    )


def _narrowed(request: PageRequest) -> VoteFilter:
    chosen = _chosen(request)
    if replace(chosen, until=None) == VoteFilter():
        raise InputError("Say which lessons to undo: words, a user, a source, a label or a period.")
    return chosen


ROUTES = [
    Route("GET", "/lessons", show_list, Access.ANY_OPERATOR),
    Route("GET", "/lessons/undo", confirm_undo),
    Route("POST", "/lessons/undo", undo),
]
