"""Allow and block lists, and the thresholds that apply to whom."""

from aiohttp import web

from nbmilter.filtering.signals.sender_lists import configured_rules, make_rule, refresh_snapshot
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
    )


def add(request: PageRequest) -> web.Response:
    kind = request.required_choice("action", ("allow", "block"))
    unauthenticated = bool(request.text("unauthenticated"))
    try:
        rule = make_rule(
            request.text("sender"), request.text("recipient"), kind == "allow", unauthenticated
        )
    except ValueError as error:
        return show(request, 400, f"Nothing was added: {error}.")
    store = SenderRuleStore(request.site.database)
    store.put(rule)
    whom = f"for {rule.scope or 'everyone'}{', unauthenticated' if rule.unauthenticated else ''}"
    request.record(kind, rule.sender, whom)
    refresh_snapshot(store, request.site.settings.state_dir)
    return request.redirect("/senders", Notice("done", f"Added: {kind} {rule.sender} {whom}."))


def remove(request: PageRequest) -> web.Response:
    sender, scope = request.text("sender"), request.text("recipient")
    store = SenderRuleStore(request.site.database)
    if not store.remove(sender, scope):
        return request.redirect("/senders", Notice("problem", "That entry had already gone."))
    whom = f"for {scope or 'everyone'}"
    request.record("unlist", sender, whom)
    refresh_snapshot(store, request.site.settings.state_dir)
    return request.redirect("/senders", Notice("done", f"Removed {sender} {whom}."))


ROUTES = [
    Route("GET", "/senders", show),
    Route("POST", "/senders", add),
    Route("POST", "/senders/remove", remove),
]
