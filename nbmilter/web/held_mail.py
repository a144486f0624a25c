"""Releasing and deleting held mail, for an operator or a recipient, and saying how it went."""

import logging
import time
from collections.abc import Sequence
from enum import StrEnum

from aiohttp import web
from msgspec.structs import replace

from nbmilter.errors import DeliveryError, InputError, UnconfirmedError
from nbmilter.operations import held_mail
from nbmilter.store.held import Held
from nbmilter.web.notices import MOST_NOTICES, Notice
from nbmilter.web.outcomes import name_some, what_and_whom
from nbmilter.web.request import NotFoundError, PageRequest

log = logging.getLogger(__name__)

# Proxies give up on a page after about a minute.
_BULK_SECONDS = 40
_UNDOS_OFFERED = 2


class HeldAction(StrEnum):
    """What a button does to held mail."""

    RELEASE = "release"
    SPAM = "spam"
    DELETE = "delete"


def open_message(
    request: PageRequest, mailboxes: Sequence[str] | None, download: bool = False
) -> tuple[Held, bytes]:
    """Fetch the message whose id is in the path."""
    quarantine = request.site.quarantine
    try:
        held = quarantine.get(request.http.match_info["id"], mailboxes)
        return held, held_mail.read(request.actor, quarantine, held, download=download)
    except InputError:
        raise NotFoundError(gone(request, 1)) from None


def gone(request: PageRequest, count: int) -> str:
    return request.language.ngettext(
        "This message is no longer held. It has been released or deleted, or has expired.",
        "%(num)s messages are no longer held. They have been released or deleted, or have expired.",
        count,
    )


def shown_until(request: PageRequest) -> float:
    """Return when the list was shown. "All that match" must not take in what has come since."""
    if (until := request.number("until")) is None:
        raise InputError("until: expected the time at which the list was shown.")
    return until


def question(
    request: PageRequest, action: HeldAction, messages: list[Held], back: str, *, is_many: bool
) -> web.Response | None:
    """Ask before acting on many, and before a release that may be the second."""
    store = request.site.quarantine.store
    doubtful = store.may_have_arrived(messages) if action is HeldAction.RELEASE else []
    if (is_many and not request.text("confirmed")) or (doubtful and not request.text("again")):
        return request.render(
            "confirm_held.html", action=action, messages=messages, doubtful=doubtful, back=back
        )
    return None


def carry_out(
    request: PageRequest, action: HeldAction, messages: list[Held], asked_for: int
) -> list[Notice]:
    """One message that fails does not stop the others."""
    language = request.language
    if not asked_for:
        return [
            Notice("problem", language.gettext("Nothing was selected, so nothing was changed."))
        ]
    if action is HeldAction.RELEASE:
        notices = _release_all(request, messages)
    else:
        notices = _delete_all(request, messages, as_spam=action is HeldAction.SPAM)
    if missing := asked_for - len(messages):
        notices.append(Notice("problem", gone(request, missing)))
    room = MOST_NOTICES - 2  # One says how many are left out, and the caller may add one.
    if len(notices) > room + 1:
        text = language.gettext("%(num)s more failed too.", num=len(notices) - room)
        notices[room:] = [Notice("problem", text)]
    return notices


def undo_deletion(request: PageRequest) -> Notice:
    _ = request.language.gettext
    if restored := request.site.deletions.undo(request.actor, request.text("deletion")):
        named = what_and_whom(request.language, restored)
        return Notice("done", _("Restored %(what)s for %(whom)s.", **named))
    return Notice("problem", _("Nothing was restored. It is too late, or was undone already."))


def undoable(request: PageRequest) -> list[tuple[str, int]]:
    """List the latest deletions, so that their undo outlives a reload."""
    return request.site.deletions.undoable(request.actor)[:_UNDOS_OFFERED]


def _delete_all(request: PageRequest, messages: list[Held], *, as_spam: bool) -> list[Notice]:
    language, _, notices = request.language, request.language.gettext, []
    doubtful = request.site.quarantine.store.may_have_arrived(messages)
    deletion, deleted = request.site.deletions.delete(request.actor, messages, as_spam=as_spam)
    if deleted:
        named = what_and_whom(language, deleted)
        if as_spam:
            text = _("Deleted %(what)s as spam for %(whom)s.", **named)
        else:
            text = _("Deleted %(what)s for %(whom)s.", **named)
        notices.append(Notice("done", text, deletion))
    if doubtful:
        named = what_and_whom(language, doubtful)
        text = _("An earlier release of %(what)s may have reached %(whom)s.", **named)
        notices.append(Notice("warning", text))
    if left := _without(messages, deleted):
        text = _(
            "Did not delete %(what)s for %(whom)s: a release or another delete came first.",
            **what_and_whom(language, left),
        )
        notices.append(Notice("problem", text))
    return notices


def _release_all(request: PageRequest, messages: list[Held]) -> list[Notice]:
    language, _ = request.language, request.language.gettext
    released, unconfirmed, problems = [], [], list[str]()
    deadline = time.monotonic() + _BULK_SECONDS
    for at, held in enumerate(messages):
        if time.monotonic() > deadline:
            named = what_and_whom(language, messages[at:])
            problems.insert(0, _("Time ran out before %(what)s for %(whom)s. Try again.", **named))
            break
        try:
            problem = _release(request, held)
        except UnconfirmedError as error:
            log.warning("%s: %r", held.id, str(error))
            unconfirmed.append(held)
            continue
        if problem:
            problems.append(problem)
        else:
            released.append(held)
    notices = []
    if released:
        text = _("Released %(what)s to %(whom)s.", **what_and_whom(language, released))
        notices.append(Notice("done", text))
    if unconfirmed:
        text = _(
            "Sent %(what)s to %(whom)s, but the mail server did not answer: it may have arrived. "
            "Check the inbox before you release it again.",
            **what_and_whom(language, unconfirmed),
        )
        notices.append(Notice("warning", text))
    return notices + [Notice("problem", problem) for problem in problems]


def _release(request: PageRequest, held: Held) -> str | None:
    """Return what is to be said, unless every recipient got it."""
    language, _ = request.language, request.language.gettext
    named = what_and_whom(language, [held])
    try:
        release = held_mail.release(request.actor, request.site.quarantine, held)
    except InputError:
        return _(
            "Did not release %(what)s to %(whom)s: another release or a delete came first.", **named
        )
    except UnconfirmedError:
        raise
    except DeliveryError as error:
        text = _("%(what)s could not be delivered, and is still held for %(whom)s.", **named)
        return _with_cause(request, held, text, str(error))
    if len(release.delivered) == len(held.recipients):
        return None
    text = _(
        "Released %(what)s to %(some)s of %(all)s recipients: %(whom)s.",
        some=language.number(len(release.delivered)),
        all=language.number(len(held.recipients)),
        **what_and_whom(language, [replace(held, recipients=sorted(release.delivered))]),
    )
    if taken := sorted(set(held.recipients).difference(release.delivered, release.refused)):
        whom = name_some(language, taken)
        text += " " + _("For %(whom)s, another release or a delete came first.", whom=whom)
    if not release.refused:
        return text
    text += " " + _("It is still held for %(whom)s.", whom=name_some(language, [*release.refused]))
    return _with_cause(request, held, text, "; ".join(dict.fromkeys(release.refused.values())))


def _with_cause(request: PageRequest, held: Held, text: str, cause: str) -> str:
    log.warning("%s: not released: %r", held.id, cause)
    # The server's words can name hosts, or the mailboxes behind an alias.
    return text if request.reader else f"{text} The cause: {cause}"


def _without(messages: list[Held], done: list[Held]) -> list[Held]:
    copies = {(held.id, to) for held in done for to in held.recipients}
    return [
        replace(held, recipients=left)
        for held in messages
        if (left := [to for to in held.recipients if (held.id, to) not in copies])
    ]
