"""What a digest's link opens: one person's held mail, with no sign of any other recipient."""

from aiohttp import web

from nbmilter.mail.extract import extract_message
from nbmilter.people.aliases import mailboxes_of
from nbmilter.quarantine.digests.links import LINK_PATH
from nbmilter.store.held import HeldFilter, HeldOrder
from nbmilter.web.held_mail import HeldAction, carry_out, open_message
from nbmilter.web.paging import page_of
from nbmilter.web.reading import read
from nbmilter.web.request import Access, PageRequest, Route

_ORDERS: dict[HeldOrder, str] = {"lowest": "Least spam-like", "newest": "Newest"}


def show_list(request: PageRequest) -> web.Response:
    chosen = HeldFilter(request.text("q"), _mailboxes(request))
    store = request.site.quarantine.store
    order = request.choice("order", _ORDERS) or "lowest"
    page = page_of(request, lambda limit, skip: store.find(chosen, order, limit, skip))
    return request.render("recipient_list.html", page=page, orders=_ORDERS, home=_home(request))


def show_message(request: PageRequest) -> web.Response:
    held, message = open_message(request, _mailboxes(request))
    reading = read(extract_message(message), None, message)
    return request.render("recipient_message.html", held=held, reading=reading, home=_home(request))


def act(request: PageRequest) -> web.Response:
    action, ids = (
        request.required_choice("action", (HeldAction.RELEASE, HeldAction.DELETE)),
        request.texts("id"),
    )
    messages = request.site.quarantine.store.get_many(ids, _mailboxes(request))
    return request.redirect(_home(request), *carry_out(request, action, messages, len(ids)))


def _mailboxes(request: PageRequest) -> list[str]:
    assert request.reader
    return mailboxes_of(request.site.settings.digest, request.site.database, request.reader)


def _home(request: PageRequest) -> str:
    return f"{LINK_PATH}/{request.http.match_info['token']}"


ROUTES = [
    Route("GET", LINK_PATH + "/{token}", show_list, Access.LINK),
    Route("POST", LINK_PATH + "/{token}", act, Access.LINK),
    Route("GET", LINK_PATH + "/{token}/{id}", show_message, Access.LINK),
]
