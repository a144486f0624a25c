"""Carries what our users send to the store, off the message path. On overflow it drops it."""

import logging
import threading
import time
from collections import deque

from nbmilter.errors import StoreError
from nbmilter.mail.outgoing import ListPost, SentHeader, SentMessage
from nbmilter.metrics import SENT_NOTED
from nbmilter.records import Envelope
from nbmilter.store.correspondence import CorrespondenceStore
from nbmilter.store.sql.database import Database

log = logging.getLogger(__name__)

_MOST_WAITING = 5000
_MOST_AT_ONCE = 200
_PAUSE_SECONDS = 0.2
_LAST_FLUSH_SECONDS = 3


class OutgoingRecorder:
    """One worker's thread that notes correspondents. While the database fails, notes wait."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: deque[SentMessage | ListPost] = deque()
        self._stopping = threading.Event()
        self._failing = False
        self._thread = threading.Thread(target=self._run, name="outgoing", daemon=True)
        self._thread.start()

    def note_sent(self, head: bytes, envelope: Envelope) -> None:
        recipients = (path.address for path in envelope.recipients)
        sender = envelope.sender.address
        if sent := SentHeader(head).sent_by(envelope.login, sender, recipients, time.time()):
            self._queue(sent)

    def note_list_post(self, post: ListPost) -> None:
        self._queue(post)

    def close(self) -> None:
        self._stopping.set()
        self._thread.join(_LAST_FLUSH_SECONDS)

    def _queue(self, note: SentMessage | ListPost) -> None:
        if len(self._waiting) < _MOST_WAITING:
            self._waiting.append(note)
        else:
            SENT_NOTED.labels("dropped").inc()

    def _run(self) -> None:
        while not self._stopping.wait(_PAUSE_SECONDS):
            self._flush()
        self._flush()

    def _flush(self) -> None:
        while count := min(len(self._waiting), _MOST_AT_ONCE):
            batch = [self._waiting.popleft() for _ in range(count)]
            sent = [it for it in batch if isinstance(it, SentMessage)]
            try:
                self._database.require_room(0)
                posts = [it for it in batch if isinstance(it, ListPost)]
                CorrespondenceStore(self._database).add(sent, posts)
            except StoreError as error:
                self._waiting.extendleft(reversed(batch))
                if not self._failing:
                    log.error("correspondents are not being noted: %s", error)
                self._failing = True
                return
            self._failing = False
            SENT_NOTED.labels("stored").inc(len(sent))
