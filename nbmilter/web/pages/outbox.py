"""The separate copies that wait for the release route, or that it has refused."""

from aiohttp import web

from nbmilter.operations import outbox
from nbmilter.store.outbox import OutboxStore
from nbmilter.web.notices import Notice
from nbmilter.web.paging import page_of
from nbmilter.web.request import PageRequest, Route


def show(request: PageRequest) -> web.Response:
    page = page_of(request, OutboxStore(request.site.database).find)
    return request.render("outbox.html", page=page)


def act(request: PageRequest) -> web.Response:
    site, id = request.site, request.text("id")
    action = request.required_choice("action", ("retry", "delete"))
    entry = OutboxStore(site.database).get(id)
    if entry is None:
        return request.redirect("/outbox", Notice("problem", "That message has left the outbox."))
    if action == "retry":
        outbox.retry(request.actor, site.settings, site.database, id)
        return request.redirect("/outbox", Notice("done", "It will be tried again now."))
    if not request.text("confirmed"):
        return request.render("confirm_delete_copies.html", entry=entry)
    outbox.delete(request.actor, site.settings, site.database, id)
    return request.redirect("/outbox", Notice("done", "Deleted."))


ROUTES = [Route("GET", "/outbox", show), Route("POST", "/outbox", act)]
