"""Listing and removing what people have chosen about senders, on both pages."""

from aiohttp import web

from nbmilter.operations.preferences import Preference, remove_preferences
from nbmilter.store.sql.search import has_words, search_words
from nbmilter.store.web.rations import Ration, RationStore
from nbmilter.web.notices import Notice
from nbmilter.web.outcomes import name_some
from nbmilter.web.paging import page_of, past_the_end
from nbmilter.web.request import PageRequest

# Each removal of choices, however many, makes the daemon weigh every lesson again.
_REMOVALS = Ration("removal of choices", 6, 3600)


def render_list(request: PageRequest, template: str, preferences: list[Preference]) -> web.Response:
    words = search_words(request.text("q"))
    found = [it for it in preferences if has_words(_searchable(it), words)]
    page = page_of(request, lambda limit, skip: found[skip : skip + limit])
    if (redirect := past_the_end(request, page, len(found))) is not None:
        return redirect
    return request.render(template, page=page, total=len(found))


def remove_selected(request: PageRequest, preferences: list[Preference]) -> Notice:
    site, _, ids = request.site, request.language.gettext, set(request.texts("id"))
    if not ids:
        return Notice("problem", _("Nothing was selected, so nothing was changed."))
    chosen = [it for it in preferences if it.is_removable and it.id in ids]
    if not chosen:
        return Notice("problem", _("That had already been removed."))
    needs_refit = any(it.choice for it in chosen)
    reader = request.reader
    if reader and needs_refit and not RationStore(site.database).take(_REMOVALS, reader):
        text = _(
            "Nothing was removed, since you have removed many in the last hour. "
            "Try again later. You can tick several at once."
        )
        return Notice("problem", text)
    remove_preferences(request.actor, site.settings, site.trainer, chosen)
    senders = name_some(request.language, sorted({it.sender for it in chosen}))
    whom = name_some(request.language, sorted({it.person for it in chosen}))
    text = request.language.ngettext(
        "Removed the choice about %(senders)s for %(whom)s.",
        "Removed %(num)s choices about %(senders)s for %(whom)s.",
        len(chosen),
        senders=senders,
        whom=whom,
    )
    return Notice("done", text)


def _searchable(it: Preference) -> str:
    return f"{it.person} {it.sender} {it.choice.list_id if it.choice else ''}"
