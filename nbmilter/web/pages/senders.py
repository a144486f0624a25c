"""Allow and block lists, and the thresholds that apply to whom."""

from aiohttp import web

from nbmilter.errors import InputError
from nbmilter.memories.sender_rules import configured_rules, make_rule
from nbmilter.operations.senders import add_rule, fault_of, reach_of, remove_rule
from nbmilter.store.sender_rules import SenderRuleStore
from nbmilter.web.notices import Notice
from nbmilter.web.paging import page_of
from nbmilter.web.request import PageRequest, Route


def show(request: PageRequest, status: int = 200, problem: str = "") -> web.Response:
    settings, wanted = request.site.settings, request.text("q").lower()
    entries = [(rule, True) for rule in SenderRuleStore(request.site.database).all()]
    entries += [(rule, False) for rule in configured_rules(settings)]
    found = [entry for entry in entries if wanted in f"{entry[0].sender} {entry[0].scope}"]
    return request.render(
        "senders.html",
        status,
        page=page_of(request, lambda limit, skip: found[skip : skip + limit]),
        thresholds=settings.policy.thresholds_by_scope(),
        problem=problem,
        fault_of=lambda rule: fault_of(rule, settings.own_domains),
    )


def add(request: PageRequest) -> web.Response:
    kind = request.required_choice("action", ("allow", "block"))
    unauthenticated = bool(request.text("unauthenticated"))
    sender, recipient = request.text("sender"), request.text("recipient")
    settings = request.site.settings
    try:
        rule = make_rule(sender, recipient, kind == "allow", unauthenticated, settings.own_domains)
    except InputError as error:
        return show(request, 400, f"Nothing was added: {error}.")
    said = add_rule(request.actor, SenderRuleStore(request.site.database), settings, rule)
    return request.redirect("/senders", *(Notice("done", sentence) for sentence in said))


def remove(request: PageRequest) -> web.Response:
    site, sender, recipient = request.site, request.text("sender"), request.text("recipient")
    store = SenderRuleStore(site.database)
    if rule := remove_rule(request.actor, store, site.settings, sender, recipient):
        return request.redirect(
            "/senders", Notice("done", f"Removed {rule.sender} {reach_of(rule)}.")
        )
    return request.redirect("/senders", Notice("problem", "That entry had already gone."))


ROUTES = [
    Route("GET", "/senders", show),
    Route("POST", "/senders", add),
    Route("POST", "/senders/remove", remove),
]
