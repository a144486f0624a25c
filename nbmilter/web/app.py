"""From HTTP to the pages: routing, the hop to a thread, failures, and the headers on everything."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future
from functools import partial
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlencode

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler

from nbmilter.errors import InputError, NbmilterError, StoreError
from nbmilter.web.admission import refuse_forgery, refuse_stranger
from nbmilter.web.notices import Notice
from nbmilter.web.pages import (
    audit,
    choices,
    explain,
    history,
    lessons,
    login,
    new_link,
    outbox,
    overview,
    quarantine,
    recipient,
    senders,
)
from nbmilter.web.repeats import submit_once
from nbmilter.web.request import Access, NotFoundError, PageRequest, Route
from nbmilter.web.site import WebServices

log = logging.getLogger(__name__)

T = TypeVar("T")

ROUTES = [
    route
    for page in (
        login,
        overview,
        quarantine,
        outbox,
        history,
        lessons,
        senders,
        choices,
        explain,
        audit,
        new_link,
        recipient,
    )
    for route in page.ROUTES
]
_STATIC = Path(__file__).parent / "static"
_READ_SECONDS = 30
_LARGEST_FORM_OF_A_STRANGER = 64 << 10
# Proxies give up on a page after about a minute.
_REPEAT_SECONDS = 50
_REPEAT_POLL_SECONDS = 0.2
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; "
    "img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "Server": "nbmilter",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "X-Robots-Tag": "noindex, nofollow",
}


def make_app(site: WebServices, threads: Executor) -> web.Application:
    app = web.Application()
    app.on_response_prepare.append(_add_headers)
    # Some proxies pass the prefix on and some take it off, so both spellings are served.
    for prefix in dict.fromkeys((site.settings.web.path_prefix, "")):
        app.router.add_static(f"{prefix}/static", _STATIC)
        for route in ROUTES:
            add = app.router.add_get if route.method == "GET" else app.router.add_post
            add(prefix + route.path, _handler(site, threads, route))
    elsewhere = Route("GET", "/{path:.*}", _no_such_page, Access.ANY_OPERATOR)
    app.router.add_get(elsewhere.path, _handler(site, threads, elsewhere))
    return app


def _no_such_page(request: PageRequest) -> web.Response:
    if request.path == request.site.settings.web.path_prefix:
        return request.redirect("/")
    raise NotFoundError("There is no such page.")


def _handler(site: WebServices, threads: Executor, route: Route) -> Handler:
    async def handle(http: web.Request) -> web.StreamResponse:
        request = PageRequest(site, http)
        try:
            return await _answer(request, threads, route)
        except NbmilterError as error:
            status, title, explanation = _described(request, error)
        except Exception:
            log.exception("%s failed", route.path)
            _ = request.language.gettext
            status, title, explanation = 500, _("Something went wrong"), _("The log has the cause.")
        return request.render("problem.html", status, title=title, explanation=explanation)

    return handle


async def _answer(request: PageRequest, threads: Executor, route: Route) -> web.Response:
    # A stranger is turned away before a form of any size is read.
    refusal = await _result(
        threads.submit(_run, partial(_refusal, access=route.access), request), _READ_SECONDS
    )
    if refusal is not None:
        is_small = 0 < (request.http.content_length or 0) <= _LARGEST_FORM_OF_A_STRANGER
        if not (route.method == "POST" and request.redirected and is_small):
            return refusal
        await _read_form(request, _LARGEST_FORM_OF_A_STRANGER)
        return await _result(threads.submit(_run, _log_in_and_return, request), _READ_SECONDS)
    if route.method == "GET":
        return await _result(threads.submit(_run, route.page, request), _READ_SECONDS)
    await _read_form(request, route.largest_form)
    if (refusal := refuse_forgery(request)) is not None:
        return refusal
    if route.access is Access.ANYONE:
        return await _result(threads.submit(_run, route.page, request), None)
    submit, deadline = partial(submit_once, route.page), time.monotonic() + _REPEAT_SECONDS
    # A change is waited for: giving up would leave it unknown whether it was made.
    while (response := await _result(threads.submit(_run, submit, request), None)) is None:
        if time.monotonic() > deadline:
            _ = request.language.gettext
            explanation = _("This form was sent twice, and the first is still being carried out.")
            return request.render(
                "problem.html", 202, title=_("Not done yet"), explanation=explanation
            )
        await asyncio.sleep(_REPEAT_POLL_SECONDS)
    return response


def _refusal(request: PageRequest, access: Access) -> web.Response | None:
    if access is Access.LINK and (refusal := new_link.refuse_link(request)) is not None:
        return refusal
    return refuse_stranger(request, access)


def _log_in_and_return(request: PageRequest) -> web.Response:
    """Answer a form whose session has ended."""
    wanted = request.came_from
    login = "/login" if wanted == "/" else f"/login?{urlencode({'next': wanted})}"
    return request.redirect(
        login, Notice("problem", "You were logged out, so nothing was changed.")
    )


async def _read_form(request: PageRequest, largest: int) -> None:
    try:
        request.fields = await request.http.clone(client_max_size=largest).post()
    except web.HTTPRequestEntityTooLarge:
        raise InputError(f"That is too much. This form takes {largest >> 20} MB.") from None
    except (ValueError, LookupError, HttpProcessingError, ConnectionError):
        raise InputError(request.language.gettext("The form could not be read.")) from None


def _run(step: Callable[[PageRequest], T], request: PageRequest) -> T:
    # Beginning a transaction replaces this thread's connection if it idled through a restart.
    with request.site.database.snapshot():
        pass
    return step(request)


async def _result(work: Future[T], patience: float | None) -> T:
    try:
        return await asyncio.wait_for(asyncio.wrap_future(work), patience)
    except TimeoutError:
        raise StoreError(f"no answer in {patience} seconds") from None


def _described(request: PageRequest, error: NbmilterError) -> tuple[int, str, str]:
    _ = request.language.gettext
    if isinstance(error, NotFoundError):
        return 404, _("Not here"), str(error)
    if isinstance(error, InputError):
        return 400, _("That cannot be done"), str(error)
    log.error("a page cannot be shown: %s", error)
    title = (
        _("The database is not answering") if isinstance(error, StoreError) else _("Not available")
    )
    # The cause names hosts and files, which are not for recipients or strangers.
    cause = f" {error}" if request.operator else ""
    return 503, title, _("Held mail is safe. Try again in a moment.") + cause


async def _add_headers(http: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
    is_static = isinstance(response, web.FileResponse)
    response.headers["Cache-Control"] = "no-cache" if is_static else "no-store"
