"""Where is my mail? Recent verdicts, and teaching from them."""

from aiohttp import web

from nbmilter.engine.history import teach_from_history
from nbmilter.engine.voting import Outcome
from nbmilter.mail.addresses import header_addresses
from nbmilter.mail.extract import Extract, unpack
from nbmilter.records import Label, Verdict
from nbmilter.store.history import Passage
from nbmilter.web.notices import Notice
from nbmilter.web.paging import page_of
from nbmilter.web.reading import read
from nbmilter.web.visit import NotFoundError, Route, Visit

_DEEDS_SHOWN = 20
_VERDICTS = [("", "Any"), *((verdict, verdict.capitalize()) for verdict in Verdict)]


def show_list(visit: Visit) -> web.Response:
    chosen = (visit.text("q"), visit.choice("verdict", list(Verdict)), visit.period_start())
    page = page_of(visit, lambda limit, skip: visit.site.history.find(*chosen, limit, skip))
    held = visit.site.quarantine.store.get_many([passage.id for passage in page.rows])
    return visit.render(
        "history.html",
        page=page,
        still_held={it.id for it in held},
        verdicts=_VERDICTS,
        is_filtered=any(chosen),
    )


def show_passage(visit: Visit) -> web.Response:
    site, passage = visit.site, _passage(visit)
    kept = site.history.extract_of(passage.id)
    extract = unpack(kept[2]) if kept else Extract()
    visit.record("view", passage.id)
    filter = site.current_filter()
    return visit.render(
        "passage.html",
        passage=passage,
        reading=read(extract, filter),
        now=filter.judge(extract).assessment,
        held=site.quarantine.store.get(passage.id),
        deeds=site.audit.about(passage.id, _DEEDS_SHOWN),
        author=next(iter(header_addresses(passage.author)), passage.sender),
    )


def teach(visit: Visit) -> web.Response:
    label, passage = visit.required_choice("label", list(Label)), _passage(visit)
    outcome = teach_from_history(visit.site.trainer, passage.id, visit.vote(label, "history"))
    visit.record("teach", passage.id, label)
    text = (
        f"It was already known as {label}." if outcome is Outcome.KNOWN else f"Taught as {label}."
    )
    return visit.redirect(visit.own_path("back", visit.path), Notice("done", text))


def _passage(visit: Visit) -> Passage:
    passage = visit.site.history.get(visit.request.match_info["id"])
    if passage is None:
        days = visit.site.settings.history.keep_days
        raise NotFoundError(f"No message of the last {days:g} days has this id.")
    return passage


ROUTES = [
    Route("GET", "/history", show_list),
    Route("GET", "/history/{id}", show_passage),
    Route("POST", "/history/{id}", teach),
]
