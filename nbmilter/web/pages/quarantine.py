"""The operator's view of held mail: the list, one message, and what can be done to them."""

import time

from aiohttp import web
from msgspec.structs import replace

from nbmilter.mail.addresses import mailbox_of
from nbmilter.mail.extract import extract_message
from nbmilter.operations.domain_views import message_within
from nbmilter.operations.explanation import reasons_for_holding
from nbmilter.store.held import Held, HeldFilter, HeldOrder
from nbmilter.store.sql.search import has_words, names_with, search_words
from nbmilter.web.held_mail import (
    HeldAction,
    carry_out,
    open_message,
    question,
    shown_until,
    undo_deletion,
    undoable,
)
from nbmilter.web.notices import Notice
from nbmilter.web.paging import page_of, past_the_end
from nbmilter.web.reading import headers_of, read_for
from nbmilter.web.request import Access, PageRequest, Route

ORDERS: dict[HeldOrder, str] = {
    "newest": "Newest first",
    "lowest": "Lowest score first",
    "highest": "Highest score first",
}
_MOST_TICK_BOXES = 200  # A form cannot carry thousands of fields.


def show_list(request: PageRequest) -> web.Response:
    store, chosen, now = request.site.quarantine.store, _filter(request), time.time()
    order = request.choice("order", ORDERS) or "newest"
    page = page_of(request, lambda limit, skip: store.find(chosen, order, limit, skip))
    is_last = not page.has_more and (page.rows or page.number == 1)
    total = page.last_row if is_last else store.count(chosen)
    if (redirect := past_the_end(request, page, total)) is not None:
        return redirect
    return request.render(
        "quarantine.html",
        page=page,
        total=total,
        until=now,
        orders=ORDERS,
        is_filtered=bool(request.text("recipient"))
        or replace(chosen, mailboxes=None) != HeldFilter(),
        doubtful={held.id for held in store.may_have_arrived(page.rows)},
        undoable=undoable(request),
    )


def act_on_selected(request: PageRequest) -> web.Response:
    action, ids = request.required_choice("action", list(HeldAction)), request.texts("id")
    store, back = request.site.quarantine.store, request.own_path("back", "/quarantine")
    if request.text("everything"):
        messages = list(store.find(replace(_filter(request), until=shown_until(request))))
        ids = [held.id for held in messages]
    else:
        messages = store.get_many(ids, _mailboxes(request))
    copies = sum(len(held.recipients) for held in messages)
    if (asking := question(request, action, messages, back, is_many=copies > 1)) is not None:
        return asking
    return request.redirect(back, *carry_out(request, action, messages, len(ids)))


def undo(request: PageRequest) -> web.Response:
    return request.redirect(request.own_path("back", "/quarantine"), undo_deletion(request))


def show_message(request: PageRequest) -> web.Response:
    held, message = open_message(request, _own_mailboxes(request))
    extract = extract_message(message)
    filter = request.site.current_filter()
    ticked = _recipients_sought(request, held.recipients)
    explained = (ticked or held.recipients)[0]
    return request.render(
        "held.html",
        held=held,
        ticked=ticked,
        offered=_tick_boxes(held.recipients, ticked),
        reading=read_for(request, extract, message),
        headers=headers_of(message_within(request.domains, message)),
        explained=explained,
        reasons=reasons_for_holding(filter, request.site.database, held, extract, explained),
        author=held.author_address or held.sender,
        doubtful=request.site.quarantine.store.may_have_arrived([held]),
    )


def act_on_message(request: PageRequest) -> web.Response:
    action, ticked = request.required_choice("action", list(HeldAction)), set(request.texts("to"))
    held = request.site.quarantine.store.get(request.http.match_info["id"], _own_mailboxes(request))
    if held and request.text("everyone"):
        ticked = set(held.recipients)
    if held and not ticked:
        notice = Notice("problem", "No recipient was selected, so nothing was changed.")
        return request.redirect(request.here(), notice)
    copies: list[Held] = []
    if held and (recipients := [to for to in held.recipients if to in ticked]):
        copies.append(replace(held, recipients=recipients))
    back = request.own_path("back", "/quarantine")
    if (asking := question(request, action, copies, back, is_many=False)) is not None:
        return asking
    return request.redirect(back, *carry_out(request, action, copies, 1))


def download(request: PageRequest) -> web.Response:
    held, message = open_message(request, _own_mailboxes(request), download=True)
    message = message_within(request.domains, message)
    # Not message/rfc822, which some browsers would render.
    headers = {"Content-Disposition": f'attachment; filename="{held.id}.eml"'}
    return web.Response(body=message, content_type="application/octet-stream", headers=headers)


def _filter(request: PageRequest) -> HeldFilter:
    return HeldFilter(
        request.text("q"),
        _mailboxes(request),
        request.period_start(),
        request.number("min"),
        request.number("max"),
    )


def _recipients_sought(request: PageRequest, recipients: list[str]) -> list[str]:
    """Return those whom the list was filtered or searched for, or else all of them."""
    if request.text("recipient"):
        mailboxes = set(_mailboxes(request) or ())
        return [to for to in recipients if mailbox_of(to) in mailboxes]
    for word in search_words(request.text("q")):
        recipients = [to for to in recipients if has_words(to, [word])] or recipients
    return recipients


def _tick_boxes(recipients: list[str], ticked: list[str]) -> list[str]:
    """Return the recipients who get a box. With none, the buttons act for everyone."""
    if ticked == recipients and not 1 < len(recipients) <= _MOST_TICK_BOXES:
        return []
    if len(recipients) <= _MOST_TICK_BOXES:
        return recipients
    return (ticked or recipients)[:_MOST_TICK_BOXES]


def _mailboxes(request: PageRequest) -> list[str] | None:
    """Return those of the operator's own that the Recipient filter picks. None is all there are."""
    if not (typed := request.text("recipient").strip("<>\"'")):
        return _own_mailboxes(request)
    own = request.site.quarantine.store.mailboxes_in(request.domains)
    return names_with(mailbox_of(typed) if "+" in typed else typed, own)


def _own_mailboxes(request: PageRequest) -> list[str] | None:
    store, domains = request.site.quarantine.store, request.domains
    return store.mailboxes_in(domains) if domains.is_limited else None


ROUTES = [
    Route("GET", "/quarantine", show_list, Access.ANY_OPERATOR),
    Route("POST", "/quarantine", act_on_selected, Access.ANY_OPERATOR),
    Route("POST", "/quarantine/undo", undo, Access.ANY_OPERATOR),
    Route("GET", "/held/{id}", show_message, Access.ANY_OPERATOR),
    Route("POST", "/held/{id}", act_on_message, Access.ANY_OPERATOR),
    Route("GET", "/held/{id}/download", download, Access.ANY_OPERATOR),
]
