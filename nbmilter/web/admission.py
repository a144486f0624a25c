"""Who gets in. Every route passes through here before its page runs."""

import hmac
from urllib.parse import urlencode

from aiohttp import web

from nbmilter.quarantine.digests.links import BadLinkError, reader_of
from nbmilter.store.web.secret import signing_key
from nbmilter.web.accounts import form_token
from nbmilter.web.request import Access, PageRequest


def refuse_stranger(request: PageRequest, access: Access) -> web.Response | None:
    """Return a refusal, or note on `request` who has been admitted."""
    site, http = request.site, request.http
    if not site.accounts.store.names():
        return request.render("locked.html", 403)
    is_post = http.method == "POST"
    if is_post and http.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site"):
        return _refusal(request, "Refused", "This form was sent from another site.")
    if access is Access.LINK:
        try:
            request.reader = reader_of(signing_key(site.database), http.match_info["token"])
        except BadLinkError as error:
            return _refusal(request, "This link does not work", str(error))
    elif access is not Access.ANYONE:
        return _refuse_unless_operator(request, access)
    return None


def _refuse_unless_operator(request: PageRequest, access: Access) -> web.Response | None:
    """A domain's operator gets only the routes that say that they keep to `request.domains`."""
    if not (account := request.site.accounts.account_of(request.session)):
        wanted = "/" if request.http.method == "POST" else request.here()
        return request.redirect(
            "/login" + ("" if wanted == "/" else f"?{urlencode({'next': wanted})}")
        )
    request.operator, request.domains = account
    if request.domains.is_limited and access is not Access.ANY_OPERATOR:
        explanation = "This would reach beyond your domains. Ask one of the site's operators."
        return _refusal(request, "Only for the site's operators", explanation)
    return None


def refuse_forgery(request: PageRequest) -> web.Response | None:
    """Only a session needs this: a link's token is itself a secret that other sites lack."""
    sent = request.raw("csrf").encode(errors="replace")
    if request.operator and not hmac.compare_digest(sent, form_token(request.session).encode()):
        explanation = "The form is out of date, so nothing was changed. Reload it and try again."
        return _refusal(request, "Refused", explanation)
    return None


def _refusal(request: PageRequest, title: str, explanation: str) -> web.Response:
    return request.render("problem.html", 403, title=title, explanation=explanation)
