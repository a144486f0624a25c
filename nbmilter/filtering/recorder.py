"""Carries verdicts to the history in batches, off the message path. On overflow it drops them."""

import logging
import threading
from collections import deque

from nbmilter.errors import StoreError
from nbmilter.metrics import HISTORY_DROPPED
from nbmilter.store.history import HistoryEntry, HistoryStore, KeptExtract
from nbmilter.store.sql.database import ROWS_AT_ONCE, Database
from nbmilter.store.traffic import count_traffic

log = logging.getLogger(__name__)

_MOST_WAITING = 5000
_FLUSH_SECONDS = 0.5
_LAST_FLUSH_SECONDS = 3


class Recorder:
    """One worker's thread that writes the history."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._store = HistoryStore(database)
        self._waiting: deque[tuple[HistoryEntry, KeptExtract | None]] = deque()
        self._stopping = threading.Event()
        self._failing = False
        self._thread = threading.Thread(target=self._run, name="history", daemon=True)
        self._thread.start()

    def record(self, entry: HistoryEntry, extract: KeptExtract | None) -> None:
        """Without an extract, the entry is only counted."""
        if len(self._waiting) < _MOST_WAITING:
            self._waiting.append((entry, extract))
        else:
            HISTORY_DROPPED.inc()

    def close(self) -> None:
        self._stopping.set()
        self._thread.join(_LAST_FLUSH_SECONDS)

    def _run(self) -> None:
        while not self._stopping.wait(_FLUSH_SECONDS):
            self._flush()
        self._flush()

    def _flush(self) -> None:
        remaining = len(self._waiting)
        while remaining:
            batch = [self._waiting.popleft() for _ in range(min(remaining, ROWS_AT_ONCE))]
            remaining -= len(batch)
            kept = [(entry, extract) for entry, extract in batch if extract]
            try:
                if kept:
                    self._database.require_room(0)
                with self._database.transaction():
                    self._store.add([entry for entry, _ in kept], [it for _, it in kept])
                    count_traffic(self._database, [entry for entry, _ in batch])
                self._failing = False
            except StoreError as error:
                HISTORY_DROPPED.inc(len(batch))
                if not self._failing:
                    log.error("verdicts are not being recorded: %s", error)
                self._failing = True
