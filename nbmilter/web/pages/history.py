"""Where is my mail? Recent verdicts, and teaching from them."""

from aiohttp import web

from nbmilter.learning.voting import Outcome
from nbmilter.mail.addresses import header_addresses
from nbmilter.mail.extract import Extract, unpack
from nbmilter.operations import lessons
from nbmilter.operations.privacy import may_show_text, quotes_text
from nbmilter.records import Label, Verdict
from nbmilter.store.history import HistoryEntry
from nbmilter.web.notices import Notice
from nbmilter.web.paging import page_of
from nbmilter.web.reading import Reading, read
from nbmilter.web.request import NotFoundError, PageRequest, Route

_AUDIT_ENTRIES_SHOWN = 20
_VERDICTS = [("", "Any"), *((verdict, verdict.capitalize()) for verdict in Verdict)]


def show_list(request: PageRequest) -> web.Response:
    chosen = (request.text("q"), request.choice("verdict", list(Verdict)), request.period_start())
    page = page_of(request, lambda limit, skip: request.site.history.find(*chosen, limit, skip))
    held = request.site.quarantine.store.get_many([entry.id for entry in page.rows])
    return request.render(
        "history.html",
        page=page,
        still_held={it.id for it in held},
        verdicts=_VERDICTS,
        is_filtered=any(chosen),
    )


def show_entry(request: PageRequest) -> web.Response:
    site, entry = request.site, _entry(request)
    kept = site.history.extract_of(entry.id)
    extract = unpack(kept.packed) if kept else Extract()
    request.actor.record("view", entry.id)
    filter, held = site.current_filter(), site.quarantine.store.get(entry.id)
    reading = read(extract, filter)
    shows_text = may_show_text(site.settings.web, entry, is_held=held is not None)
    return request.render(
        "history_entry.html",
        entry=entry,
        reading=reading if shows_text else _without_text(reading),
        shows_text=shows_text,
        now=filter.judge(extract).assessment,
        held=held,
        audited=site.audit.about(entry.id, _AUDIT_ENTRIES_SHOWN),
        author=next(iter(header_addresses(entry.author)), entry.sender),
    )


def teach(request: PageRequest) -> web.Response:
    label, entry = request.required_choice("label", list(Label)), _entry(request)
    outcome = lessons.teach(
        request.actor, request.site.history, request.site.trainer, entry.id, label
    )
    text = (
        f"It was already known as {label}." if outcome is Outcome.KNOWN else f"Taught as {label}."
    )
    return request.redirect(request.own_path("back", request.path), Notice("done", text))


def _without_text(reading: Reading) -> Reading:
    extract = reading.extract
    return reading._replace(
        extract=Extract(subject=extract.subject, sender=extract.sender, headers=extract.headers),
        text=[],
        spam_clues=[it for it in reading.spam_clues if not quotes_text(it, extract)],
        ham_clues=[it for it in reading.ham_clues if not quotes_text(it, extract)],
    )


def _entry(request: PageRequest) -> HistoryEntry:
    entry = request.site.history.get(request.http.match_info["id"])
    if entry is None:
        days = request.site.settings.history.keep_days
        raise NotFoundError(f"No message of the last {days:g} days has this id.")
    return entry


ROUTES = [
    Route("GET", "/history", show_list),
    Route("GET", "/history/{id}", show_entry),
    Route("POST", "/history/{id}", teach),
]
