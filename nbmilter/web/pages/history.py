"""Where is my mail? Recent verdicts, and teaching from them."""

from itertools import islice

from aiohttp import web

from nbmilter.learning.voting import Outcome
from nbmilter.mail.addresses import header_addresses
from nbmilter.mail.extract import Extract, unpack
from nbmilter.operations import lessons
from nbmilter.operations.domain_views import audited_within, message_within
from nbmilter.operations.explanation import reasons_in_history
from nbmilter.operations.fates import fate_in_words, outcome_in_words
from nbmilter.operations.privacy import may_show_text
from nbmilter.records import Label, Verdict
from nbmilter.store.domain_history import search_within, within
from nbmilter.store.fates import Fate, FateStore, RecipientFate
from nbmilter.store.history import HistoryEntry
from nbmilter.store.sql.search import has_words, search_words
from nbmilter.web.notices import Notice
from nbmilter.web.paging import page_of
from nbmilter.web.reading import Reading, read_for
from nbmilter.web.request import Access, NotFoundError, PageRequest, Route

_AUDIT_ENTRIES_SHOWN = 20
_VERDICTS = [("", "Any"), *((verdict, verdict.capitalize()) for verdict in Verdict)]


def show_list(request: PageRequest) -> web.Response:
    chosen = (request.text("q"), request.choice("verdict", list(Verdict)), request.period_start())
    found = search_within(request.domains, request.site.history, *chosen)
    page = page_of(request, lambda limit, skip: islice(found, skip, skip + limit))
    fates = FateStore(request.site.database).of_each(page.rows)
    return request.render(
        "history.html",
        page=page,
        outcomes={id: outcome_in_words(it) for id, it in fates.items()},
        verdicts=_VERDICTS,
        is_filtered=any(chosen),
    )


def show_entry(request: PageRequest) -> web.Response:
    site, domains, entry = request.site, request.domains, _entry(request)
    kept = site.history.extract_of(entry.id)
    extract = unpack(kept.packed) if kept else Extract()
    request.actor.record("view", entry.id)
    fates = FateStore(site.database).of(entry)
    held_for = [it.recipient for it in fates if it.fate is Fate.HELD]
    shows_text = may_show_text(site.settings.web, entry, is_held=bool(held_for))
    reading, recipient = read_for(request, extract), _recipient_sought(request, fates)
    audited = site.audit.about(entry.id, _AUDIT_ENTRIES_SHOWN)
    return request.render(
        "history_entry.html",
        entry=entry,
        fates=fates,
        outcome=outcome_in_words(fates),
        in_words=fate_in_words,
        held_for=held_for,
        recipient=recipient,
        reading=reading if shows_text else _without_text(reading),
        shows_text=shows_text,
        headers=message_within(domains, extract.headers.encode()).decode(),
        reasons=reasons_in_history(site.current_filter(), entry, extract, recipient, shows_text),
        audited=list(audited_within(domains, request.actor.name, site.database, audited)),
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


def _recipient_sought(request: PageRequest, fates: list[RecipientFate]) -> str | None:
    """Return the one who was clicked on, or else searched for, or else the first."""
    recipients = [it.recipient for it in fates]
    if request.text("to") in recipients:
        return request.text("to")
    for word in search_words(request.text("q")):
        recipients = [to for to in recipients if has_words(to, [word])] or recipients
    return next(iter(recipients), None)


def _without_text(reading: Reading) -> Reading:
    extract = Extract(subject=reading.extract.subject, sender=reading.extract.sender)
    return reading._replace(extract=extract, text=[])


def _entry(request: PageRequest) -> HistoryEntry:
    whole = request.site.history.get(request.http.match_info["id"])
    if not (entry := whole and within(request.domains, whole)):
        days = request.site.settings.history.keep_days
        raise NotFoundError(f"No message of the last {days:g} days has this id.")
    return entry


ROUTES = [
    Route("GET", "/history", show_list, Access.ANY_OPERATOR),
    Route("GET", "/history/{id}", show_entry, Access.ANY_OPERATOR),
    Route("POST", "/history/{id}", teach),
]
