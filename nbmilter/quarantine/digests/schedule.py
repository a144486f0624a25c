"""Deciding when a round of digests is due, for all hosts together."""

import logging
import time
from collections.abc import Sequence
from datetime import datetime, timedelta

from nbmilter.config.settings import Settings
from nbmilter.errors import SettingsError
from nbmilter.metrics import DIGESTS
from nbmilter.quarantine.digests.sending import LOCK, DigestOutcome, DigestRun
from nbmilter.quarantine.release import Deliver
from nbmilter.store.marks import read_mark, write_mark
from nbmilter.store.sql.database import Database

log = logging.getLogger(__name__)

RETRY_SECONDS = 300
_CLOCKS_DIFFER_SECONDS = 3600
_FINISHED = "digests_finished"  # The scheduled time of the last round that left nothing to retry.
_FAILED = "digests_failed"  # When a round last did leave something.


def send_due_digests(settings: Settings, database: Database, deliver: Deliver) -> None:
    """Send the digests of the latest scheduled time, unless that is done or being done."""
    scheduled = latest_time(settings.digest.times, time.time())
    if not _is_due(database, scheduled):
        return
    with database.exclusive(LOCK) as alone:
        if not (alone and _is_due(database, scheduled)):
            return
        try:
            # Leaving later mail for the next round means that a retry is nobody's second digest.
            results = {it.result for it in DigestRun(settings, database, scheduled).send(deliver)}
        except SettingsError as error:
            log.error("no digests were sent: %s", error)
            DIGESTS.labels("failed").inc()
            results = {DigestOutcome.DEFERRED}
        if DigestOutcome.DEFERRED in results:
            write_mark(database, _FAILED, str(time.time()))
        else:
            write_mark(database, _FINISHED, str(scheduled))


def latest_time(times: Sequence[str], now: float) -> float:
    """Return the last moment, up to `now`, at which the local clock showed one of `times`."""
    today = datetime.fromtimestamp(now).replace(second=0, microsecond=0)
    moments = [
        day.replace(hour=int(hour), minute=int(minute), fold=0).timestamp()
        for day in (today - timedelta(days=1), today)
        for hour, minute in (text.split(":") for text in times)
    ]
    return max(moment for moment in moments if moment <= now)


def _is_due(database: Database, scheduled: float) -> bool:
    if _time_of(database, _FINISHED) >= scheduled:
        return False
    return time.time() >= _time_of(database, _FAILED) + RETRY_SECONDS


def _time_of(database: Database, mark: str) -> float:
    """A time that a leaping clock wrote must not stop the digests until it comes."""
    written = float(read_mark(database, mark) or 0)
    return written if written < time.time() + _CLOCKS_DIFFER_SECONDS else 0
