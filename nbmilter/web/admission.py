"""Who gets in. Every route passes through here before its page runs."""

import hmac
from urllib.parse import urlencode

from aiohttp import web

from nbmilter.engine.digests.links import BadLinkError, reader_of
from nbmilter.store.web_secret import signing_key
from nbmilter.web.accounts import form_token
from nbmilter.web.visit import Access, Visit


def turn_away(visit: Visit, access: Access) -> web.Response | None:
    """Return a refusal, or note on `visit` who has been admitted."""
    site, request = visit.site, visit.request
    if not site.accounts.store.names():
        return visit.render("locked.html", 403)
    is_post = request.method == "POST"
    if is_post and request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site"):
        return _refusal(visit, "Refused", "This form was sent from another site.")
    if access is Access.LINK:
        try:
            visit.reader = reader_of(signing_key(site.database), request.match_info["token"])
        except BadLinkError as error:
            return _refusal(visit, "This link does not work", str(error))
    elif access is Access.OPERATOR:
        visit.operator = site.accounts.account_of(visit.session)
        if visit.operator is None:
            wanted = "/" if is_post else visit.here()
            return visit.redirect(
                "/login" + ("" if wanted == "/" else f"?{urlencode({'next': wanted})}")
            )
    return None


def refuse_forgery(visit: Visit) -> web.Response | None:
    """Only a session needs this: a link's token is itself a secret that other sites lack."""
    sent = visit.raw("csrf").encode(errors="replace")
    if visit.operator and not hmac.compare_digest(sent, form_token(visit.session).encode()):
        explanation = "The form is out of date, so nothing was changed. Reload it and try again."
        return _refusal(visit, "Refused", explanation)
    return None


def _refusal(visit: Visit, title: str, explanation: str) -> web.Response:
    return visit.render("problem.html", 403, title=title, explanation=explanation)
