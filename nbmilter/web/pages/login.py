"""Logging in and out."""

import logging

from aiohttp import web

from nbmilter.web.accounts import ATTEMPT_SECONDS, DEFAULT_ACCOUNT, TooManyAttemptsError
from nbmilter.web.notices import Notice
from nbmilter.web.request import SESSION_COOKIE, Access, PageRequest, Route

log = logging.getLogger(__name__)


def show_form(request: PageRequest, status: int = 200, problem: str = "") -> web.Response:
    asks_name = request.site.accounts.store.names() != [DEFAULT_ACCOUNT]
    return request.render("login.html", status, asks_name=asks_name, problem=problem)


def log_in(request: PageRequest) -> web.Response:
    name = request.text("username").lower() or DEFAULT_ACCOUNT
    seconds = request.site.settings.web.session_hours * 3600
    try:
        session = request.site.accounts.log_in(
            name, request.raw("password"), request.client, seconds
        )
    except TooManyAttemptsError as error:
        response = show_form(request, 429, str(error))
        response.headers["Retry-After"] = str(ATTEMPT_SECONDS)
        return response
    if session is None:
        # The name is left out: it is often a password typed into the wrong field.
        log.warning("failed login from %s", request.client)
        request.site.audit.record("", request.client, "failed-login")
        return show_form(request, 403, "That is the wrong password, or the wrong name.")
    request.operator = name
    request.actor.record("login")
    response = request.redirect(request.own_path("next", "/"))
    request.set_cookie(response, SESSION_COOKIE, session, seconds)
    return response


def log_out(request: PageRequest) -> web.Response:
    request.site.accounts.log_out(request.session)
    request.actor.record("logout")
    response = request.redirect("/login", Notice("done", "You have logged out."))
    request.set_cookie(response, SESSION_COOKIE, "", 0)
    return response


ROUTES = [
    Route("GET", "/login", show_form, Access.ANYONE),
    Route("POST", "/login", log_in, Access.ANYONE),
    Route("POST", "/logout", log_out, Access.ANY_OPERATOR),
]
