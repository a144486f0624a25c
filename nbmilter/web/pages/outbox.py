"""The separate copies that wait for the release route, or that it has refused."""

from aiohttp import web

from nbmilter.mail.addresses import mailbox_of
from nbmilter.operations import outbox
from nbmilter.operations.domain_views import outbox_within
from nbmilter.store.outbox import OutboxEntry, OutboxStore
from nbmilter.web.notices import Notice
from nbmilter.web.paging import page_of
from nbmilter.web.request import Access, PageRequest, Route


def show(request: PageRequest) -> web.Response:
    store, domains = OutboxStore(request.site.database), request.domains

    def fetch(limit: int, skip: int) -> list[OutboxEntry]:
        if not domains.is_limited:
            return store.find(limit, skip)
        theirs = [it for entry in store.find() if (it := outbox_within(domains, entry))]
        return theirs[skip : skip + limit]

    return request.render("outbox.html", page=page_of(request, fetch))


def act(request: PageRequest) -> web.Response:
    site, id = request.site, request.text("id")
    action = request.required_choice("action", ("retry", "delete"))
    whole = OutboxStore(site.database).get(id)
    entry = whole and outbox_within(request.domains, whole)
    if not entry:
        return request.redirect("/outbox", Notice("problem", "That message has left the outbox."))
    if action == "retry" and entry != whole:  # All copies of a message are tried together.
        refusal = "Only the site's operators can have this message tried again."
        return request.redirect("/outbox", Notice("problem", refusal))
    if action == "retry":
        outbox.retry(request.actor, site.settings, site.database, id)
        return request.redirect("/outbox", Notice("done", "It will be tried again now."))
    if not request.text("confirmed"):
        return request.render("confirm_delete_copies.html", entry=entry)
    mailboxes = dict.fromkeys(mailbox_of(copy.recipient) for copy in entry.copies)
    for mailbox in mailboxes if request.domains.is_limited else [None]:
        outbox.delete(request.actor, site.settings, site.database, id, mailbox)
    return request.redirect("/outbox", Notice("done", "Deleted."))


ROUTES = [
    Route("GET", "/outbox", show, Access.ANY_OPERATOR),
    Route("POST", "/outbox", act, Access.ANY_OPERATOR),
]
