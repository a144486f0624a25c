"""Follows the ledger, refits, expires, sends digests and measures the state.

Each job has a thread, so that a long refit or a silent database holds up no other.
"""

import logging
import shutil
import threading
import time
from collections.abc import Callable

from nbmilter import metrics
from nbmilter.bayes.index import IndexReader
from nbmilter.config.values import DAY
from nbmilter.daemon.child import ProcessContext
from nbmilter.daemon.measuring import measure_state
from nbmilter.errors import NbmilterError
from nbmilter.files import room_above_reserve
from nbmilter.learning.trainer import Trainer
from nbmilter.memories.correspondence import refresh_correspondence
from nbmilter.memories.refresh import refresh_memories
from nbmilter.memories.sender_rules import refresh_snapshot
from nbmilter.quarantine.digests import send_due_digests
from nbmilter.smtp.delivery import deliverer
from nbmilter.store.audit import AuditLog
from nbmilter.store.clock import clock_leap, trusted_now
from nbmilter.store.correspondence import CorrespondenceStore, Horizon
from nbmilter.store.held import HeldStore
from nbmilter.store.history import HistoryStore
from nbmilter.store.sender_rules import SenderRuleStore
from nbmilter.store.sql.database import Database

log = logging.getLogger(__name__)

_DATABASE_SILENCE_SECONDS = 5
_STALE_INDEX_SECONDS = 7 * DAY
_RETRY_SECONDS = 1


class Maintenance:
    """The process that looks after the stored state."""

    def __init__(self, context: ProcessContext, database: Database) -> None:
        self._context = context
        self._settings = context.settings
        self._database = database
        self._trainer = Trainer(context.settings, database)
        self._index = IndexReader(self._trainer.indexer.path)
        self._answered_at = float("-inf")
        self._verified_version: object = None
        self._doubts_clock = False

    def run(self) -> None:
        settings = self._settings
        self._every(0.2, self._follow, then=self._context.report_alive)
        self._every(0.1, self._remember, at_most_busy=0.5)
        self._every(0.2, lambda: refresh_correspondence(settings, self._database), at_most_busy=0.5)
        self._every(1, self._probe)
        self._every(1, self._watch_clock)
        self._every(2, self._database.shrink)
        self._every(10, self._database.verify, at_most_busy=0.01, longest_pause=DAY)
        self._every(1, lambda: measure_state(self._database, self._trainer), at_most_busy=0.02)
        self._every(2, self._verify_index)
        self._every(1, self._refit)
        shortest_life = min(settings.quarantine.keep_days, settings.history.keep_days or 1) * DAY
        self._every(min(max(shortest_life / 2, 1), 60), self._expire)
        if settings.digest.is_used:
            deliver = deliverer(settings)
            self._every(5, lambda: send_due_digests(settings, self._database, deliver))
        while not self._context.stop.wait(0.25):
            self._measure_this_host()

    def _every(
        self,
        seconds: float,
        job: Callable[[], None],
        then: Callable[[], None] = lambda: None,
        at_most_busy: float = 1,
        longest_pause: float = 60,
    ) -> None:
        def repeat() -> None:
            complaint = None
            while True:
                started = time.monotonic()
                try:
                    job()
                    complaint = None
                except Exception as error:
                    if str(error) != complaint:
                        is_bug = not isinstance(error, NbmilterError | OSError)
                        log.error("%s", error, exc_info=is_bug)
                    complaint = str(error)
                then()
                rest = (time.monotonic() - started) * (1 / at_most_busy - 1)
                pause = max(seconds, _RETRY_SECONDS if complaint else 0, rest)
                if self._context.stop.wait(min(pause, longest_pause)):
                    return

        threading.Thread(target=repeat, daemon=True).start()

    def _follow(self) -> None:
        refresh_snapshot(SenderRuleStore(self._database), self._settings.state_dir)
        metrics.LEDGER_POSITION.set(self._trainer.indexer.catch_up().position)

    def _remember(self) -> None:
        refresh_memories(self._settings, self._database, self._trainer.model)

    def _probe(self) -> None:
        self._database.probe()
        self._answered_at = time.monotonic()

    def _watch_clock(self) -> None:
        leap = clock_leap(self._database, time.time())
        if leap and not self._doubts_clock:
            log.warning("the clock has leapt by %+.1f days; expiry does not follow it", leap / DAY)
        self._doubts_clock = bool(leap)
        metrics.CLOCK_LEAP.set(leap)

    def _verify_index(self) -> None:
        indexer = self._trainer.indexer
        hour = time.monotonic() // 3600  # A failing disk leaves the time of change alone.
        version = (indexer.path.stat().st_mtime_ns, hour) if indexer.path.exists() else None
        if version != self._verified_version:
            indexer.verify()
            self._verified_version = version

    def _refit(self) -> None:
        started = time.monotonic()
        if self._trainer.refit_if_due():
            log.info("refitted the model in %.1f s", time.monotonic() - started)

    def _expire(self) -> None:
        settings, now = self._settings, trusted_now(self._database)
        with self._database.exclusive("expiry") as alone:
            if alone:
                held = HeldStore(self._database)
                if count := held.expire(now - settings.quarantine.keep_days * DAY):
                    log.info("deleted %d held messages that had expired", count)
                HistoryStore(self._database).expire(now - settings.history.keep_days * DAY)
                AuditLog(self._database).expire(now - settings.web.audit_keep_days * DAY)
                horizon = Horizon.at(now, settings.correspondents.keep_days)
                CorrespondenceStore(self._database).expire(horizon)
        state_dir, fingerprint = settings.state_dir, self._trainer.model.fingerprint
        for file in (*state_dir.glob("index-*"), *state_dir.glob("memory-*")):
            is_stale = file.stat().st_mtime < now - _STALE_INDEX_SECONDS
            if is_stale and fingerprint not in file.name:
                file.unlink()

    def _measure_this_host(self) -> None:
        metrics.DATABASE_UP.set(time.monotonic() - self._answered_at < _DATABASE_SILENCE_SECONDS)
        metrics.MODEL_READY.set(not self._trainer.model.lacks(self._index.view()[1]))
        metrics.STATE_ROOM_BYTES.set(room_above_reserve(self._settings.state_dir))
        metrics.STATE_FREE_BYTES.set(shutil.disk_usage(self._settings.state_dir).free)
