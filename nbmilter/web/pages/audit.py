"""Who did what."""

from collections.abc import Iterable
from itertools import islice

from aiohttp import web

from nbmilter.operations.domain_views import audit_within
from nbmilter.store.audit import AuditEntry
from nbmilter.web.paging import page_of
from nbmilter.web.request import Access, PageRequest, Route


def show(request: PageRequest) -> web.Response:
    site, chosen = request.site, (request.text("q"), request.period_start())

    def fetch(limit: int, skip: int) -> Iterable[AuditEntry]:
        if not request.domains.is_limited:
            return site.audit.find(*chosen, limit, skip)
        entries = audit_within(request.domains, request.actor.name, site.database, *chosen)
        return islice(entries, skip, skip + limit)

    return request.render("audit.html", page=page_of(request, fetch), is_filtered=any(chosen))


ROUTES = [Route("GET", "/audit", show, Access.ANY_OPERATOR)]
