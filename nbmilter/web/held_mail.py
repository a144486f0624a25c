"""Releasing and deleting held mail, for an operator or a recipient, and saying how it went."""

import logging
import time
from collections.abc import Sequence
from enum import StrEnum

from nbmilter.errors import DeliveryError, InputError
from nbmilter.operations import held_mail
from nbmilter.store.held import Held
from nbmilter.text import counted
from nbmilter.web.notices import MOST_NOTICES, Notice
from nbmilter.web.request import NotFoundError, PageRequest

log = logging.getLogger(__name__)

GONE = "This message is no longer held. It has been released or deleted, or has expired."
# Proxies give up on a page after about a minute.
_BULK_SECONDS = 40


class HeldAction(StrEnum):
    """What a button does to held mail."""

    RELEASE = "release"
    SPAM = "spam"
    DELETE = "delete"


_DONE = {
    HeldAction.RELEASE: "Released {}.",
    HeldAction.SPAM: "Confirmed {} as spam.",
    HeldAction.DELETE: "Deleted {}.",
}


def open_message(
    request: PageRequest, mailboxes: Sequence[str] | None, download: bool = False
) -> tuple[Held, bytes]:
    """Fetch the message whose id is in the path."""
    quarantine = request.site.quarantine
    try:
        held = quarantine.get(request.http.match_info["id"], mailboxes)
        return held, held_mail.read(request.actor, quarantine, held, download=download)
    except InputError:
        raise NotFoundError(GONE) from None


def carry_out(
    request: PageRequest, action: HeldAction, messages: list[Held], asked_for: int
) -> list[Notice]:
    """One message that fails does not stop the others."""
    if not asked_for:
        return [Notice("problem", "Nothing was selected, so nothing was changed.")]
    done, problems = 0, []
    if gone := asked_for - len(messages):
        problems.append(GONE if asked_for == 1 else f"{counted(gone, 'message')} had already gone.")
    deadline = time.monotonic() + _BULK_SECONDS
    for at, held in enumerate(messages):
        if time.monotonic() > deadline:
            problems.insert(0, f"Time ran out with {len(messages) - at} still held. Try again.")
            break
        try:
            problem = _act(request, action, held)
        except InputError:
            problem = "someone else is dealing with it, or just has."
        if problem:
            problems.append(f"“{held.subject[:60] or held.id}”: {problem}")
        else:
            done += 1
    room = MOST_NOTICES - 2
    if len(problems) > room + 1:
        problems[room:] = [f"{len(problems) - room} more failed too."]
    notices = [Notice("done", _DONE[action].format(counted(done, "message")))] if done else []
    return notices + [Notice("problem", problem) for problem in problems]


def _act(request: PageRequest, action: HeldAction, held: Held) -> str | None:
    """Return what went wrong, if anything did."""
    actor, quarantine = request.actor, request.site.quarantine
    if action is not HeldAction.RELEASE:
        held_mail.delete(actor, quarantine, held, as_spam=action is HeldAction.SPAM)
        return None
    try:
        release = held_mail.release(actor, quarantine, held)
    except DeliveryError as error:
        cause = str(error)
    else:
        if not release.refused:
            return None
        cause = "; ".join(f"{to}: {reply}" for to, reply in release.refused.items())
    log.warning("%s: not released: %r", held.id, cause)
    # The server's words can name hosts, or the mailboxes behind an alias.
    if actor.is_recipient:
        return "it could not be delivered, and is still held."
    return f"still held: {cause}"
