"""A form that is sent twice is carried out once, and both requests get the first one's answer.

Two forms are the same if they come from the same showing of a page and have the same fields.
"""

import hashlib
import logging
from collections.abc import Callable

from aiohttp import web
from msgspec import msgpack

from nbmilter.errors import StoreError, StoreUnreachableError
from nbmilter.store.web.submissions import SubmissionStore
from nbmilter.web.notices import Notice
from nbmilter.web.request import PageRequest

log = logging.getLogger(__name__)


def submit_once(
    page: Callable[[PageRequest], web.Response], request: PageRequest
) -> web.Response | None:
    """Return None while an earlier request with this form is still at work."""
    if not request.raw("page_id"):
        return page(request)
    store, digest = SubmissionStore(request.site.database), _digest(request)
    if result := store.result(digest):
        path, notices = msgpack.decode(result, type=tuple[str, list[Notice]])
        return request.redirect(path, *notices)
    try:
        if not store.claim(digest):
            return None
    except StoreUnreachableError:
        raise
    except StoreError as error:  # On a full disk, deleting mail must still be tried.
        log.warning("a form cannot be guarded against repeats: %s", error)
        return page(request)
    try:
        return page(request)
    finally:
        # Every change ends in a redirect. A question or an error is simply shown again.
        result = msgpack.encode(request.redirected) if request.redirected else None
        try:
            store.finish(digest, result)
        except StoreError as error:  # The change itself was made, and is reported.
            log.warning("a form's result was not kept: %s", error)


def _digest(request: PageRequest) -> str:
    fields = sorted((name, it) for name, it in request.fields.items() if isinstance(it, str))
    return hashlib.sha256(ascii((request.session, request.path, fields)).encode()).hexdigest()
