"""Allow and block lists, and the thresholds that apply to whom."""

from aiohttp import web

from nbmilter.engine.senders import configured_rules, make_rule, refresh_snapshot
from nbmilter.store.sender_rules import SenderRuleStore
from nbmilter.web.notices import Notice
from nbmilter.web.paging import page_of
from nbmilter.web.visit import Route, Visit


def show(visit: Visit, status: int = 200, problem: str = "") -> web.Response:
    settings, wanted = visit.site.settings, visit.text("q").lower()
    entries = [(rule, True) for rule in SenderRuleStore(visit.site.database).all()]
    entries += [(rule, False) for rule in configured_rules(settings)]
    found = [entry for entry in entries if wanted in f"{entry[0].sender} {entry[0].scope}"]
    return visit.render(
        "senders.html",
        status,
        page=page_of(visit, lambda limit, skip: found[skip : skip + limit]),
        thresholds=settings.policy.thresholds_by_scope(),
        problem=problem,
    )


def add(visit: Visit) -> web.Response:
    kind = visit.required_choice("action", ("allow", "block"))
    unauthenticated = bool(visit.text("unauthenticated"))
    try:
        rule = make_rule(
            visit.text("sender"), visit.text("recipient"), kind == "allow", unauthenticated
        )
    except ValueError as error:
        return show(visit, 400, f"Nothing was added: {error}.")
    store = SenderRuleStore(visit.site.database)
    store.put(rule)
    whom = f"for {rule.scope or 'everyone'}{', unauthenticated' if rule.unauthenticated else ''}"
    visit.record(kind, rule.sender, whom)
    refresh_snapshot(store, visit.site.settings.state_dir)
    return visit.redirect("/senders", Notice("done", f"Added: {kind} {rule.sender} {whom}."))


def remove(visit: Visit) -> web.Response:
    sender, scope = visit.text("sender"), visit.text("recipient")
    store = SenderRuleStore(visit.site.database)
    if not store.remove(sender, scope):
        return visit.redirect("/senders", Notice("problem", "That entry had already gone."))
    whom = f"for {scope or 'everyone'}"
    visit.record("unlist", sender, whom)
    refresh_snapshot(store, visit.site.settings.state_dir)
    return visit.redirect("/senders", Notice("done", f"Removed {sender} {whom}."))


ROUTES = [
    Route("GET", "/senders", show),
    Route("POST", "/senders", add),
    Route("POST", "/senders/remove", remove),
]
