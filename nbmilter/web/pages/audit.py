"""Who did what."""

from aiohttp import web

from nbmilter.web.paging import page_of
from nbmilter.web.visit import Route, Visit


def show(visit: Visit) -> web.Response:
    chosen = (visit.text("q"), visit.period_start())
    page = page_of(visit, lambda limit, skip: visit.site.audit.find(*chosen, limit, skip))
    return visit.render("audit.html", page=page, is_filtered=any(chosen))


ROUTES = [Route("GET", "/audit", show)]
