"""This host's snapshot of whom our users have written to.

The newest facts have a small file of their own, so that a sent message does not rewrite the rest.
"""

from bisect import bisect_left
from pathlib import Path

import numpy as np

from nbmilter.config.settings import Settings
from nbmilter.files import file_lock
from nbmilter.memories.array_file import ArrayFile, Arrays
from nbmilter.store.clock import trusted_now
from nbmilter.store.correspondence import CorrespondenceStore, FactDigests, Horizon
from nbmilter.store.sql.database import Database

MOST_RECENT_FACTS = 2000

_LAYOUT = {"facts": "i8", "secret": "u1"}


class KnownFacts:
    """The facts as they stand for one message."""

    def __init__(self, secret: bytes, *sorted_facts: memoryview) -> None:
        self.digests = FactDigests(secret)
        self._sorted_facts = sorted_facts

    def __contains__(self, fact: int) -> bool:
        for facts in self._sorted_facts:
            at = bisect_left(facts, fact)
            if at < len(facts) and facts[at] == fact:
                return True
        return False


class CorrespondenceMemory:
    """The two files, for the filter to read and for `refresh_correspondence` to write."""

    def __init__(self, state_dir: Path) -> None:
        self.older = ArrayFile(state_dir / "correspondents", _LAYOUT)
        self.recent = ArrayFile(state_dir / "correspondents-recent", _LAYOUT)
        self._last: tuple[Arrays, Arrays, KnownFacts] | None = None

    def read(self) -> KnownFacts | None:
        # Facts move from the recent file to the older one, so this order misses none.
        recent = self.recent.read()[1]
        if not len(recent["secret"]):
            return None
        older, last = self.older.read()[1], self._last
        if not (last and last[0] is recent and last[1] is older):
            known = KnownFacts(
                recent["secret"].tobytes(), recent["facts"].data, older["facts"].data
            )
            last = self._last = recent, older, known
        return last[2]


def refresh_correspondence(settings: Settings, database: Database) -> None:
    store, memory = CorrespondenceStore(database), CorrespondenceMemory(settings.state_dir)
    if not (state := store.state()):
        memory.recent.path.unlink(missing_ok=True)
        memory.older.path.unlink(missing_ok=True)
        return
    horizon = Horizon.at(trusted_now(database), settings.correspondents.keep_days)
    basis = f"{state.epoch} {horizon.recipients}"
    is_current = memory.recent.read()[0] == f"{basis} {state.serial}"
    if is_current and memory.older.read()[0].startswith(f"{basis} "):
        return
    with file_lock(settings.state_dir / "correspondents-refresh.lock"), database.snapshot():
        if not (state := store.state()):
            return
        basis, secret = f"{state.epoch} {horizon.recipients}", np.frombuffer(state.secret, "u1")
        version = f"{basis} {state.serial}"

        def write(file: ArrayFile, facts: list[int]) -> None:
            file.write(version, {"facts": np.sort(np.array(facts, "i8")), "secret": secret})

        older_basis, _, older_serial = memory.older.read()[0].rpartition(" ")
        can_add = older_basis == basis and int(older_serial) <= state.serial
        recent = store.facts(horizon, int(older_serial)) if can_add else []
        if not can_add or len(recent) > MOST_RECENT_FACTS:
            write(memory.older, store.facts(horizon))
            recent = []
        write(memory.recent, recent)
