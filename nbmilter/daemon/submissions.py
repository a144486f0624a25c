"""The maintenance process's part in mail from logged-in users: their reports and their counts."""

import logging
import threading
import time

from nbmilter.errors import NbmilterError
from nbmilter.metrics import WORST_LOGIN_SPAM
from nbmilter.quarantine.reports import ReportReader
from nbmilter.store.logins import LoginTrafficStore

log = logging.getLogger(__name__)

_LOOK_SECONDS = 1


def look_after_submissions(
    reports: ReportReader, traffic: LoginTrafficStore, stop: threading.Event
) -> None:
    complaint = None
    while not stop.wait(_LOOK_SECONDS):
        try:
            WORST_LOGIN_SPAM.set(max(traffic.spam_by_login(time.time()).values(), default=0))
            reports.read_all()
            traffic.expire(time.time())
            complaint = None
        except Exception as error:
            if str(error) != complaint:
                is_bug = not isinstance(error, NbmilterError)
                log.error("reports and logins: %s", error, exc_info=is_bug)
            complaint = str(error)
