"""What a digest's link opens: one person's held mail, with no sign of any other recipient."""

import time

from aiohttp import web

from nbmilter.errors import InputError
from nbmilter.mail.addresses import mailbox_of
from nbmilter.mail.extract import extract_message
from nbmilter.memories.sender_rules import make_rule
from nbmilter.operations.preferences import Preference, preferences_of
from nbmilter.operations.senders import add_rule
from nbmilter.quarantine.blocked import BlockedMail
from nbmilter.quarantine.digests.links import LINK_PATH
from nbmilter.store.held import Held, HeldFilter, HeldOrder
from nbmilter.store.sender_rules import SenderRuleStore
from nbmilter.web.held_mail import (
    HeldAction,
    carry_out,
    gone,
    open_message,
    question,
    shown_until,
    undo_deletion,
    undoable,
)
from nbmilter.web.notices import Notice
from nbmilter.web.paging import page_of, past_the_end
from nbmilter.web.preferences import remove_selected, render_list
from nbmilter.web.reading import read
from nbmilter.web.request import Access, PageRequest, Route

_ORDERS: tuple[HeldOrder, ...] = ("lowest", "newest")
# Every worker keeps all entries in memory.
_MOST_ENTRIES = 1000


def show_list(request: PageRequest) -> web.Response:
    now = time.time()
    found, blocked = _matching(request, None)
    page = page_of(request, lambda limit, skip: found[skip : skip + limit])
    if (redirect := past_the_end(request, page, len(found))) is not None:
        return redirect
    return request.render(
        "recipient_list.html",
        page=page,
        total=len(found),
        blocked=blocked,
        until=now,
        doubtful={it.id for it in request.site.quarantine.store.may_have_arrived(page.rows)},
        undoable=undoable(request),
    )


def show_message(request: PageRequest) -> web.Response:
    held, message = open_message(request, request.mailboxes)
    return request.render(
        "recipient_message.html",
        held=held,
        reading=read(extract_message(message), None, message),
        back=_back(request),
        can_be_listed=_can_be_listed(request, held),
        doubtful=request.site.quarantine.store.may_have_arrived([held]),
    )


def act(request: PageRequest) -> web.Response:
    action, ids = request.required_choice("action", list(HeldAction)), request.texts("id")
    if request.text("everything"):
        messages, _ = _matching(request, shown_until(request))
        ids = [held.id for held in messages]
    else:
        messages = request.site.quarantine.store.get_many(ids, request.mailboxes)
    back = _back(request)
    if (asking := question(request, action, messages, back, is_many=len(messages) > 1)) is not None:
        return asking
    return request.redirect(back, *carry_out(request, action, messages, len(ids)))


def undo(request: PageRequest) -> web.Response:
    return request.redirect(_back(request), undo_deletion(request))


def decide_about_sender(request: PageRequest) -> web.Response:
    """The sender is taken from a held message, so a link cannot list just anyone."""
    site, _, back = request.site, request.language.gettext, _back(request)
    allow = request.required_choice("wish", ("allow", "block")) == "allow"
    held = site.quarantine.store.get(request.text("id"), request.mailboxes)
    if held is None:
        return request.redirect(back, Notice("problem", gone(request, 1)))
    if not _can_be_listed(request, held):
        raise InputError(_("This message has no sender that you can decide about."))
    rules = SenderRuleStore(site.database)
    rule = make_rule(held.author_address, request.reader, allow)
    theirs = {it.sender: it.allow for it in rules.all() if it.scope == rule.scope}
    if len(theirs) >= _MOST_ENTRIES and rule.sender not in theirs:
        raise InputError(_("Your list of senders is full. Remove some of your choices first."))
    if theirs.get(rule.sender) is not allow:
        add_rule(request.actor, rules, site.settings, rule)
    named = {"sender": rule.sender, "whom": rule.scope}
    if not allow:
        text = _(
            "Mail from %(sender)s to %(whom)s is now kept out of your list and your digest.",
            **named,
        )
        return request.redirect(back, Notice("done", text))
    text = _(
        "Mail from %(sender)s to %(whom)s is now always delivered, "
        "if it can be shown to come from there.",
        **named,
    )
    # What may have arrived is not sent again without asking.
    is_doubtful = site.quarantine.store.may_have_arrived([held])
    released = [] if is_doubtful else carry_out(request, HeldAction.RELEASE, [held], 1)
    return request.redirect(back, Notice("done", text), *released)


def show_choices(request: PageRequest) -> web.Response:
    return render_list(request, "recipient_choices.html", _preferences(request))


def remove_choices(request: PageRequest) -> web.Response:
    return request.redirect(request.path, remove_selected(request, _preferences(request)))


def _matching(request: PageRequest, until: float | None) -> tuple[list[Held], int]:
    """Return what the list has on all its pages, and how many messages are left out as blocked."""
    assert request.reader
    site, order = request.site, request.choice("order", _ORDERS) or "lowest"
    chosen = HeldFilter(request.text("q"), request.mailboxes, until=until)
    found = list(site.quarantine.store.find(chosen, order))
    blocked = BlockedMail(site.settings, site.database)
    shown = [held for held in found if not blocked.is_hidden_from(request.reader, held)]
    return shown, len(found) - len(shown)


def _can_be_listed(request: PageRequest, held: Held) -> bool:
    """Spam often claims to be from its recipient, who must not block their own mail for that."""
    try:
        sender = make_rule(held.author_address, request.reader).sender
    except InputError:
        return False
    return "@" in sender and mailbox_of(sender) not in (request.reader, *request.mailboxes)


def _preferences(request: PageRequest) -> list[Preference]:
    site = request.site
    return preferences_of(site.settings, site.database, request.reader, request.mailboxes)


def _back(request: PageRequest) -> str:
    back = request.own_path("back", request.home)
    return back if back.partition("?")[0] == request.home else request.home


ROUTES = [
    Route("GET", LINK_PATH + "/{token}", show_list, Access.LINK),
    Route("POST", LINK_PATH + "/{token}", act, Access.LINK),
    Route("POST", LINK_PATH + "/{token}/undo", undo, Access.LINK),
    Route("POST", LINK_PATH + "/{token}/sender", decide_about_sender, Access.LINK),
    Route("GET", LINK_PATH + "/{token}/choices", show_choices, Access.LINK),
    Route("POST", LINK_PATH + "/{token}/choices", remove_choices, Access.LINK),
    Route("GET", LINK_PATH + "/{token}/{id}", show_message, Access.LINK),
]
