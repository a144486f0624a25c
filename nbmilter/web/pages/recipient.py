"""What a digest's link opens: one person's held mail, with no sign of any other recipient."""

from aiohttp import web

from nbmilter.engine.digests.links import LINK_PATH
from nbmilter.engine.digests.readers import mailboxes_of
from nbmilter.mail.extract import extract_message
from nbmilter.store.held import HeldFilter, Order
from nbmilter.web.held_mail import Deed, carry_out, open_message
from nbmilter.web.paging import page_of
from nbmilter.web.reading import read
from nbmilter.web.visit import Access, Route, Visit

_ORDERS: dict[Order, str] = {"lowest": "Least spam-like", "newest": "Newest"}


def show_list(visit: Visit) -> web.Response:
    chosen = HeldFilter(visit.text("q"), _mailboxes(visit))
    store = visit.site.quarantine.store
    order = visit.choice("order", _ORDERS) or "lowest"
    page = page_of(visit, lambda limit, skip: store.find(chosen, order, limit, skip))
    return visit.render("recipient_list.html", page=page, orders=_ORDERS, home=_home(visit))


def show_message(visit: Visit) -> web.Response:
    held, message = open_message(visit, "view", _mailboxes(visit))
    reading = read(extract_message(message), None)
    return visit.render("recipient_message.html", held=held, reading=reading, home=_home(visit))


def act(visit: Visit) -> web.Response:
    deed, ids = visit.required_choice("action", (Deed.RELEASE, Deed.DELETE)), visit.texts("id")
    messages = visit.site.quarantine.store.get_many(ids, _mailboxes(visit))
    return visit.redirect(_home(visit), *carry_out(visit, deed, messages, len(ids)))


def _mailboxes(visit: Visit) -> list[str]:
    assert visit.reader
    return mailboxes_of(visit.site.settings.digest, visit.site.database, visit.reader)


def _home(visit: Visit) -> str:
    return f"{LINK_PATH}/{visit.request.match_info['token']}"


ROUTES = [
    Route("GET", LINK_PATH + "/{token}", show_list, Access.LINK),
    Route("POST", LINK_PATH + "/{token}", act, Access.LINK),
    Route("GET", LINK_PATH + "/{token}/{id}", show_message, Access.LINK),
]
