"""Who did what."""

from aiohttp import web

from nbmilter.web.paging import page_of
from nbmilter.web.request import PageRequest, Route


def show(request: PageRequest) -> web.Response:
    chosen = (request.text("q"), request.period_start())
    page = page_of(request, lambda limit, skip: request.site.audit.find(*chosen, limit, skip))
    return request.render("audit.html", page=page, is_filtered=any(chosen))


ROUTES = [Route("GET", "/audit", show)]
