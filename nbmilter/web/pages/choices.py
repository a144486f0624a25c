"""The operator's view of what everyone has chosen about senders."""

from aiohttp import web

from nbmilter.operations.preferences import Preference, preferences_of
from nbmilter.people.aliases import person_of
from nbmilter.store.sql.search import names_with
from nbmilter.web.preferences import remove_selected, render_list
from nbmilter.web.request import Access, PageRequest, Route


def show(request: PageRequest) -> web.Response:
    return render_list(request, "choices.html", _preferences(request))


def remove(request: PageRequest) -> web.Response:
    return request.redirect("/choices", remove_selected(request, _preferences(request)))


def _preferences(request: PageRequest) -> list[Preference]:
    settings, name = request.site.settings, request.text("recipient")
    person = person_of(settings.digest, name) if name else None
    # A person's own list has those of their bare login too, and a login belongs to the site.
    is_limited = request.domains.is_limited
    found = preferences_of(settings, request.site.database, None if is_limited else person)
    if name and is_limited:
        found = [it for it in found if it.person == person]
    if name and not found:
        everyones = preferences_of(settings, request.site.database, None)
        people = set(names_with(name, {it.person for it in everyones}))
        found = [it for it in everyones if it.person in people]
    return [it for it in found if request.domains.covers(it.person)]


ROUTES = [Route("GET", "/choices", show, Access.ANY_OPERATOR), Route("POST", "/choices", remove)]
