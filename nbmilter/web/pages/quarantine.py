"""The operator's view of held mail: the list, one message, and what can be done to them."""

from aiohttp import web
from msgspec.structs import replace

from nbmilter.mail.addresses import header_addresses, mailbox_of
from nbmilter.mail.extract import extract_message
from nbmilter.store.held import Held, HeldFilter, Order
from nbmilter.web.held_mail import Deed, carry_out, open_message
from nbmilter.web.notices import Notice
from nbmilter.web.paging import page_of
from nbmilter.web.reading import headers_of, read
from nbmilter.web.visit import Route, Visit

ORDERS: dict[Order, str] = {
    "newest": "Newest first",
    "lowest": "Lowest score first",
    "highest": "Highest score first",
}


def show_list(visit: Visit) -> web.Response:
    store = visit.site.quarantine.store
    chosen = HeldFilter(
        visit.text("q"),
        _mailboxes(visit),
        visit.period_start(),
        visit.number("min"),
        visit.number("max"),
    )
    order = visit.choice("order", ORDERS) or "newest"
    page = page_of(visit, lambda limit, skip: store.find(chosen, order, limit, skip))
    if page.number > 1 and not page.rows:
        return visit.redirect(visit.here(page=None))
    # Counting a search's matches would take as long again as the search.
    is_exact = not (page.has_more and chosen.words)
    total = store.count(chosen) if page.has_more and is_exact else page.last_row
    return visit.render(
        "quarantine.html",
        page=page,
        total=total,
        is_exact=is_exact,
        orders=ORDERS,
        is_filtered=chosen != HeldFilter(),
    )


def act_on_selected(visit: Visit) -> web.Response:
    deed, ids = visit.required_choice("action", list(Deed)), visit.texts("id")
    messages = visit.site.quarantine.store.get_many(ids, _mailboxes(visit))
    if deed is not Deed.RELEASE and len(messages) > 1 and not visit.text("confirmed"):
        return visit.render("confirm_delete.html", deed=deed, messages=messages)
    notices = carry_out(visit, deed, messages, len(ids))
    return visit.redirect(visit.own_path("back", "/quarantine"), *notices)


def show_message(visit: Visit) -> web.Response:
    held, message = open_message(visit, "view", None)
    extract = extract_message(message)
    filter = visit.site.current_filter()
    return visit.render(
        "held.html",
        held=held,
        reading=read(extract, filter),
        headers=headers_of(message),
        now=filter.judge(extract).assessment,
        author=next(iter(header_addresses(extract.sender)), held.sender),
    )


def act_on_message(visit: Visit) -> web.Response:
    deed, ticked = visit.required_choice("action", list(Deed)), set(visit.texts("to"))
    held = visit.site.quarantine.store.get(visit.request.match_info["id"])
    if held and visit.text("everyone"):
        ticked = set(held.recipients)
    if held and not ticked:
        notice = Notice("problem", "No recipient was selected, so nothing was changed.")
        return visit.redirect(visit.path, notice)
    copies: list[Held] = []
    if held and (recipients := [to for to in held.recipients if to in ticked]):
        copies.append(replace(held, recipients=recipients))
    return visit.redirect(visit.own_path("back", "/quarantine"), *carry_out(visit, deed, copies, 1))


def download(visit: Visit) -> web.Response:
    held, message = open_message(visit, "download", None)
    # Not message/rfc822, which some browsers would render.
    headers = {"Content-Disposition": f'attachment; filename="{held.id}.eml"'}
    return web.Response(body=message, content_type="application/octet-stream", headers=headers)


def _mailboxes(visit: Visit) -> list[str] | None:
    recipient = visit.text("recipient")
    return [mailbox_of(recipient)] if recipient else None


ROUTES = [
    Route("GET", "/quarantine", show_list),
    Route("POST", "/quarantine", act_on_selected),
    Route("GET", "/held/{id}", show_message),
    Route("POST", "/held/{id}", act_on_message),
    Route("GET", "/held/{id}/download", download),
]
