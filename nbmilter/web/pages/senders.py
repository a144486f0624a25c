"""Allow and block lists, and the thresholds that apply to whom."""

from aiohttp import web

from nbmilter.errors import InputError
from nbmilter.memories.sender_rules import configured_rules, make_rule
from nbmilter.operations.senders import add_rule, fault_of, reach_of, remove_rule
from nbmilter.store.sender_rules import SenderRuleStore
from nbmilter.store.sql.search import has_words, search_words
from nbmilter.web.notices import Notice
from nbmilter.web.paging import page_of
from nbmilter.web.request import Access, PageRequest, Route


def show(request: PageRequest, status: int = 200, problem: str = "") -> web.Response:
    settings, wanted = request.site.settings, search_words(request.text("q"))
    entries = [(rule, True) for rule in SenderRuleStore(request.site.database).all()]
    entries += [(rule, False) for rule in configured_rules(settings)]
    found = [
        (rule, is_stored)
        for rule, is_stored in entries
        if _concerns(request, rule.scope) and has_words(f"{rule.sender} {rule.scope}", wanted)
    ]
    thresholds = settings.policy.thresholds_by_scope()
    return request.render(
        "senders.html",
        status,
        page=page_of(request, lambda limit, skip: found[skip : skip + limit]),
        thresholds={scope: it for scope, it in thresholds.items() if _concerns(request, scope)},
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
        if not request.domains.covers_scope(rule.scope):
            raise InputError(
                f"it must be for {' or '.join(request.domains.names)}, or an address there"
            )
    except InputError as error:
        return show(request, 400, f"Nothing was added: {error}.")
    said = add_rule(request.actor, SenderRuleStore(request.site.database), settings, rule)
    return request.redirect("/senders", *(Notice("done", sentence) for sentence in said))


def remove(request: PageRequest) -> web.Response:
    if request.domains.is_limited and not _names_own_entry(request):
        return request.redirect("/senders", Notice("problem", "Your domains have no such entry."))
    site, sender, recipient = request.site, request.text("sender"), request.text("recipient")
    store = SenderRuleStore(site.database)
    if rule := remove_rule(request.actor, store, site.settings, sender, recipient):
        return request.redirect(
            "/senders", Notice("done", f"Removed {rule.sender} {reach_of(rule)}.")
        )
    return request.redirect("/senders", Notice("problem", "That entry had already gone."))


def _names_own_entry(request: PageRequest) -> bool:
    named = request.text("sender"), request.text("recipient")
    stored = {(it.sender, it.scope) for it in SenderRuleStore(request.site.database).all()}
    return named in stored and request.domains.covers_scope(named[1])


def _concerns(request: PageRequest, scope: str) -> bool:
    """What is set for everyone applies to each domain's mail too."""
    return not scope or request.domains.covers_scope(scope)


ROUTES = [
    Route("GET", "/senders", show, Access.ANY_OPERATOR),
    Route("POST", "/senders", add, Access.ANY_OPERATOR),
    Route("POST", "/senders/remove", remove, Access.ANY_OPERATOR),
]
