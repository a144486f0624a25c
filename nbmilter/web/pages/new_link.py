"""The way back in for a recipient whose link no longer works: a new one, by mail."""

import logging

from aiohttp import web

from nbmilter.config.web import PLAIN_ADDRESS
from nbmilter.errors import NbmilterError
from nbmilter.operations.links import answer_request
from nbmilter.people.aliases import mailboxes_of
from nbmilter.quarantine.digests.links import (
    LINK_PATH,
    BadLinkError,
    ExpiredLinkError,
    claimed_reader,
    page_is_locked,
    reader_of,
)
from nbmilter.store.web.rations import Ration, RationStore
from nbmilter.store.web.secret import signing_key
from nbmilter.web.accounts import _network_of
from nbmilter.web.notices import Notice
from nbmilter.web.request import Access, PageRequest, Route
from nbmilter.web.site import WebServices

log = logging.getLogger(__name__)

_PATH = f"{LINK_PATH}/"
_BY_CLIENT = Ration("requests for links from a client", 20, 3600)
_BY_ALL = Ration("requests for links", 500, 3600)


def refuse_link(request: PageRequest) -> web.Response | None:
    """Say why a link opens nothing, or note on `request` which mailboxes it opens."""
    site, token = request.site, request.http.match_info["token"]
    address = claimed_reader(token)
    request.speak_to(address)
    if page_is_locked(site.database):
        return None
    _ = request.language.gettext
    try:
        reader = reader_of(signing_key(site.database), token)
    except ExpiredLinkError:
        return _form(request, 403, address, _("This link has expired"))
    except BadLinkError:
        return _form(request, 403, address, _("This link no longer works, or is incomplete"))
    request.mailboxes = mailboxes_of(site.settings.digest, site.database, reader)
    if request.mailboxes:
        return None
    explanation = _(
        "It no longer opens the mail of %(address)s, though some may be held. Ask your postmaster.",
        address=reader,
    )
    return request.render(
        "problem.html", 403, title=_("This link is closed"), explanation=explanation
    )


def show_form(request: PageRequest) -> web.Response:
    request.speak_to(address := request.text("address"))
    return _form(request, 200, address)


def ask(request: PageRequest) -> web.Response:
    """The answer, and the time that it takes, do not tell whether there is such a mailbox."""
    request.speak_to(address := request.text("address"))
    site, _ = request.site, request.language.gettext
    if not PLAIN_ADDRESS.fullmatch(address):
        return _form(request, 400, address, problem=_("That is not an email address."))
    rations = RationStore(site.database)
    if not (rations.take(_BY_CLIENT, _network_of(request.client)) and rations.take(_BY_ALL, "")):
        problem = _("Too many links have been asked for. Try again in an hour.")
        return _form(request, 429, address, problem=problem)
    site.errands.submit(_send, site, address, request.client)
    text = _(
        "If %(address)s is a mailbox here, a link is on its way to it. If you have asked "
        "several times today, use the last one that came.",
        address=address,
    )
    return request.redirect(request.here(address=address), Notice("done", text))


def _send(site: WebServices, address: str, client: str) -> None:
    try:
        answer_request(site.settings, site.database, site.deliver, address, client)
    except NbmilterError as error:
        log.warning("no link was sent to %s: %s", address, error)
    except Exception:
        log.exception("no link was sent to %s", address)


def _form(
    request: PageRequest, status: int, address: str, title: str = "", problem: str = ""
) -> web.Response:
    return request.render("new_link.html", status, address=address, title=title, problem=problem)


ROUTES = [Route("GET", _PATH, show_form, Access.ANYONE), Route("POST", _PATH, ask, Access.ANYONE)]
