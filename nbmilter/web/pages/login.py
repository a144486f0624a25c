"""Logging in and out."""

import logging

from aiohttp import web

from nbmilter.web.accounts import ATTEMPT_SECONDS, DEFAULT_ACCOUNT, TooManyAttemptsError
from nbmilter.web.notices import Notice
from nbmilter.web.visit import SESSION_COOKIE, Access, Route, Visit

log = logging.getLogger(__name__)


def show_form(visit: Visit, status: int = 200, problem: str = "") -> web.Response:
    asks_name = visit.site.accounts.store.names() != [DEFAULT_ACCOUNT]
    return visit.render("login.html", status, asks_name=asks_name, problem=problem)


def log_in(visit: Visit) -> web.Response:
    name = visit.text("username").lower() or DEFAULT_ACCOUNT
    seconds = visit.site.settings.web.session_hours * 3600
    try:
        session = visit.site.accounts.log_in(name, visit.raw("password"), visit.client, seconds)
    except TooManyAttemptsError as error:
        response = show_form(visit, 429, str(error))
        response.headers["Retry-After"] = str(ATTEMPT_SECONDS)
        return response
    if session is None:
        # The name is left out: it is often a password typed into the wrong field.
        log.warning("failed login from %s", visit.client)
        visit.site.audit.record("", visit.client, "failed-login")
        return show_form(visit, 403, "That is the wrong password, or the wrong name.")
    visit.operator = name
    visit.record("login")
    response = visit.redirect(visit.own_path("next", "/"))
    visit.set_cookie(response, SESSION_COOKIE, session, seconds)
    return response


def log_out(visit: Visit) -> web.Response:
    visit.site.accounts.log_out(visit.session)
    visit.record("logout")
    response = visit.redirect("/login", Notice("done", "You have logged out."))
    visit.set_cookie(response, SESSION_COOKIE, "", 0)
    return response


ROUTES = [
    Route("GET", "/login", show_form, Access.ANYONE),
    Route("POST", "/login", log_in, Access.ANYONE),
    Route("POST", "/logout", log_out),
]
