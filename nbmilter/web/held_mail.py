"""Releasing and deleting held mail, for an operator or a recipient, with a record of each."""

import logging
import time
from collections.abc import Sequence
from enum import StrEnum

from nbmilter.errors import DeliveryError, InputError
from nbmilter.records import Label
from nbmilter.store.audit import listed
from nbmilter.store.held import Held
from nbmilter.text import counted
from nbmilter.web.notices import MOST_NOTICES, Notice
from nbmilter.web.request import NotFoundError, PageRequest

log = logging.getLogger(__name__)

GONE = "This message is no longer held. It has been released or deleted, or has expired."
# Proxies give up on a page after about a minute.
_BULK_SECONDS = 40


class Deed(StrEnum):
    RELEASE = "release"
    SPAM = "spam"
    DELETE = "delete"


_DONE = {
    Deed.RELEASE: "Released {}.",
    Deed.SPAM: "Confirmed {} as spam.",
    Deed.DELETE: "Deleted {}.",
}


def open_message(
    request: PageRequest, action: str, mailboxes: Sequence[str] | None
) -> tuple[Held, bytes]:
    """Fetch the message in the path. It is not handed over until the record has been written."""
    store = request.site.quarantine.store
    held = store.get(request.http.match_info["id"], mailboxes)
    content = store.content(held.id) if held else None
    if held is None or content is None:
        raise NotFoundError(GONE)
    request.record(action, held.id)
    return held, content[1]


def carry_out(
    request: PageRequest, deed: Deed, messages: list[Held], asked_for: int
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
            problem = (
                _release(request, held) if deed is Deed.RELEASE else _delete(request, held, deed)
            )
        except InputError:
            problem = "someone else is dealing with it, or just has."
        if problem:
            problems.append(f"“{held.subject[:60] or held.id}”: {problem}")
        else:
            done += 1
    room = MOST_NOTICES - 2
    if len(problems) > room + 1:
        problems[room:] = [f"{len(problems) - room} more failed too."]
    notices = [Notice("done", _DONE[deed].format(counted(done, "message")))] if done else []
    return notices + [Notice("problem", problem) for problem in problems]


def _release(request: PageRequest, held: Held) -> str | None:
    try:
        release = request.site.quarantine.release(held, request.vote(Label.HAM, "release"))
    except DeliveryError as error:
        cause = str(error).removeprefix(f"{held.id}: still held: ")
    else:
        if release.delivered:
            request.record("release", held.id, listed(release.delivered))
        if not release.refused:
            return None
        cause = "; ".join(f"{to}: {reply}" for to, reply in release.refused.items())
    log.warning("%s: not released: %r", held.id, cause)
    # The server's words can name hosts, or the mailboxes behind an alias.
    return (
        f"still held: {cause}"
        if request.operator
        else "it could not be delivered, and is still held."
    )


def _delete(request: PageRequest, held: Held, deed: Deed) -> str | None:
    vote = request.vote(Label.SPAM, "quarantine") if deed is Deed.SPAM else None
    request.site.quarantine.delete(held, vote)
    request.record("confirm-spam" if vote else "delete", held.id, listed(held.recipients))
    return None
