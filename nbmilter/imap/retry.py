"""What the daemon does about a failure: count it, log it, and wait longer each time."""

import logging

from nbmilter.errors import StoreError
from nbmilter.imap.failures import Cause, ImapError
from nbmilter.metrics import IMAP_ERRORS

log = logging.getLogger(__name__)

_FIRST_WAIT_SECONDS = 5.0
_LONGEST_WAIT_SECONDS = 900
# Retrying a wrong password often gets an account locked, or our address banned.
_FIRST_LOGIN_WAIT_SECONDS = 300
_LONGEST_LOGIN_WAIT_SECONDS = 3600


def report(subject: object, error: Exception) -> Cause:
    if isinstance(error, ImapError | StoreError):
        kind = error.kind if isinstance(error, ImapError) else Cause.STORE
        log.warning("imap: %s: %s", subject, error)
    else:
        kind = Cause.INTERNAL
        log.error("imap: %s: internal error", subject, exc_info=error)
    IMAP_ERRORS.labels(kind).inc()
    return kind


def next_wait(kind: Cause, last_wait: float) -> float:
    """`last_wait` is 0 if the attempt before this one succeeded."""
    if kind is Cause.LOGIN:
        return min(max(2 * last_wait, _FIRST_LOGIN_WAIT_SECONDS), _LONGEST_LOGIN_WAIT_SECONDS)
    if kind is Cause.STORE:
        return _FIRST_WAIT_SECONDS
    return min(max(2 * last_wait, _FIRST_WAIT_SECONDS), _LONGEST_WAIT_SECONDS)
