"""The operator's view of held mail: the list, one message, and what can be done to them."""

from aiohttp import web
from msgspec.structs import replace

from nbmilter.mail.addresses import header_addresses, mailbox_of
from nbmilter.mail.extract import extract_message
from nbmilter.store.held import Held, HeldFilter, HeldOrder
from nbmilter.web.held_mail import HeldAction, carry_out, open_message
from nbmilter.web.notices import Notice
from nbmilter.web.paging import page_of
from nbmilter.web.reading import headers_of, read
from nbmilter.web.request import PageRequest, Route

ORDERS: dict[HeldOrder, str] = {
    "newest": "Newest first",
    "lowest": "Lowest score first",
    "highest": "Highest score first",
}
_MOST_TICK_BOXES = 200  # A form cannot carry thousands of fields.


def show_list(request: PageRequest) -> web.Response:
    store = request.site.quarantine.store
    chosen = HeldFilter(
        request.text("q"),
        _mailboxes(request),
        request.period_start(),
        request.number("min"),
        request.number("max"),
    )
    order = request.choice("order", ORDERS) or "newest"
    page = page_of(request, lambda limit, skip: store.find(chosen, order, limit, skip))
    if page.number > 1 and not page.rows:
        return request.redirect(request.here(page=None))
    # Counting a search's matches would take as long again as the search.
    is_exact = not (page.has_more and chosen.words)
    total = store.count(chosen) if page.has_more and is_exact else page.last_row
    return request.render(
        "quarantine.html",
        page=page,
        total=total,
        is_exact=is_exact,
        orders=ORDERS,
        is_filtered=chosen != HeldFilter(),
    )


def act_on_selected(request: PageRequest) -> web.Response:
    action, ids = request.required_choice("action", list(HeldAction)), request.texts("id")
    messages = request.site.quarantine.store.get_many(ids, _mailboxes(request))
    copies = sum(len(held.recipients) for held in messages)
    if action is not HeldAction.RELEASE and copies > 1 and not request.text("confirmed"):
        return request.render("confirm_delete.html", action=action, messages=messages)
    notices = carry_out(request, action, messages, len(ids))
    return request.redirect(request.own_path("back", "/quarantine"), *notices)


def show_message(request: PageRequest) -> web.Response:
    held, message = open_message(request, None)
    extract = extract_message(message)
    filter = request.site.current_filter()
    ticked = _recipients_sought(request, held.recipients)
    return request.render(
        "held.html",
        held=held,
        ticked=ticked,
        offered=_tick_boxes(held.recipients, ticked),
        reading=read(extract, filter, message),
        headers=headers_of(message),
        now=filter.judge(extract).assessment,
        author=next(iter(header_addresses(extract.sender)), held.sender),
    )


def act_on_message(request: PageRequest) -> web.Response:
    action, ticked = request.required_choice("action", list(HeldAction)), set(request.texts("to"))
    held = request.site.quarantine.store.get(request.http.match_info["id"])
    if held and request.text("everyone"):
        ticked = set(held.recipients)
    if held and not ticked:
        notice = Notice("problem", "No recipient was selected, so nothing was changed.")
        return request.redirect(request.here(), notice)
    copies: list[Held] = []
    if held and (recipients := [to for to in held.recipients if to in ticked]):
        copies.append(replace(held, recipients=recipients))
    return request.redirect(
        request.own_path("back", "/quarantine"), *carry_out(request, action, copies, 1)
    )


def download(request: PageRequest) -> web.Response:
    held, message = open_message(request, None, download=True)
    # Not message/rfc822, which some browsers would render.
    headers = {"Content-Disposition": f'attachment; filename="{held.id}.eml"'}
    return web.Response(body=message, content_type="application/octet-stream", headers=headers)


def _recipients_sought(request: PageRequest, recipients: list[str]) -> list[str]:
    """Return those whom the list was filtered or searched for, or else all of them."""
    if mailboxes := _mailboxes(request):
        return [to for to in recipients if mailbox_of(to) in mailboxes]
    for word in request.text("q").lower().split():
        recipients = [to for to in recipients if word in to.lower()] or recipients
    return recipients


def _tick_boxes(recipients: list[str], ticked: list[str]) -> list[str]:
    """Return the recipients who get a box. With none, the buttons act for everyone."""
    if ticked == recipients and not 1 < len(recipients) <= _MOST_TICK_BOXES:
        return []
    if len(recipients) <= _MOST_TICK_BOXES:
        return recipients
    return (ticked or recipients)[:_MOST_TICK_BOXES]


def _mailboxes(request: PageRequest) -> list[str] | None:
    recipient = request.text("recipient")
    return [mailbox_of(recipient)] if recipient else None


ROUTES = [
    Route("GET", "/quarantine", show_list),
    Route("POST", "/quarantine", act_on_selected),
    Route("GET", "/held/{id}", show_message),
    Route("POST", "/held/{id}", act_on_message),
    Route("GET", "/held/{id}/download", download),
]
