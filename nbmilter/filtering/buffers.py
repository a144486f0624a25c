"""Where a worker keeps messages in flight: in memory within a budget, and past it on the disk.

A spooled message waits at its end for its turn in memory. If there is no room on the disk either,
or the turn does not come, its sender is asked to try again.
"""

import asyncio
import ctypes
import math
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from nbmilter.files import room_above_reserve
from nbmilter.metrics import REFUSALS

NO_ROOM = b"452 4.3.1 Too much mail at once, try again later"
# Mail above this size leaves a quarter of the budget to the rest, which then never waits for it.
_SMALL_BYTES = 1 << 20
_SHARE_FOR_LARGE = 0.75
# With the time for holding, this stays within the 100 seconds that Postfix gives a proxy filter.
_TURN_SECONDS = 45
_WORTH_RETURNING_BYTES = 8 << 20


class MemoryBudget:
    """The bytes of mail that one worker may have in memory. Use it from its event loop only."""

    def __init__(self, limit: float = math.inf, spool_dir: Path | None = None) -> None:
        self.limit = limit
        self.spool_dir = spool_dir
        self.used = 0
        self.loaded = 0
        """How many messages have come back from the spool and are not yet done with."""
        self.waiting: list[asyncio.Future[None]] = []
        self._peak = 0

    def fits(self, more: int, message_size: int) -> bool:
        share = 1 if message_size <= _SMALL_BYTES else _SHARE_FOR_LARGE
        return self.used + more <= self.limit * share

    def release(self, size: int) -> None:
        self._peak = max(self._peak, self.used)
        self.used -= size
        while self.waiting:
            if not (turn := self.waiting.pop(0)).done():
                turn.set_result(None)

    def return_freed_memory(self) -> None:
        """After a burst, glibc would keep the freed blocks that lie between live ones."""
        if self._peak - self.used > _WORTH_RETURNING_BYTES:
            self._peak = 0
            with suppress(AttributeError):  # Other C libraries have no such call.
                ctypes.CDLL(None).malloc_trim(0)


@dataclass(slots=True)
class MessageBuffer:
    """One message, as it arrives. Its owner must `discard` it, however the message ends."""

    budget: MemoryBudget = field(default_factory=MemoryBudget, compare=False)
    size: int = 0
    is_lost: bool = False
    """There was no room for it. What is added from now on is only counted."""
    _pieces: list[bytes] = field(default_factory=list)
    _spool: BinaryIO | None = None
    _charged: int = 0
    _was_loaded: bool = False

    @property
    def is_in_memory(self) -> bool:
        return not (self._spool or self.is_lost)

    def append(self, piece: bytes) -> None:
        self.size += len(piece)
        if self.is_in_memory and self.budget.fits(len(piece), self.size):
            self._keep(piece)
        elif not self.is_lost:
            self._append_to_spool(piece)

    def content(self) -> bytes:
        """Return a message that is in memory."""
        if len(self._pieces) != 1:
            self._pieces = [b"".join(self._pieces)]
        return self._pieces[0]

    async def load(self) -> bool:
        """Bring the message into memory. False means that it must be deferred."""
        if self._spool:
            try:
                await asyncio.wait_for(self._take_turn(), _TURN_SECONDS)
                self._pieces = [await asyncio.to_thread(_read_and_close, self._spool)]
                self._spool = None
            except (OSError, MemoryError):
                self.discard()
        if self.is_lost:
            REFUSALS.labels("max_bytes_in_flight").inc()
        return not self.is_lost

    def discard(self) -> None:
        self.is_lost = True
        self.budget.loaded -= self._was_loaded
        self._was_loaded = False
        self._leave_memory()
        if spool := self._spool:
            self._spool = None
            with suppress(OSError):
                spool.close()

    async def _take_turn(self) -> None:
        budget = self.budget
        # One may always pass, or a few slow uploads could keep all others waiting.
        while budget.loaded and not budget.fits(self.size, self.size):
            budget.waiting.append(turn := asyncio.get_running_loop().create_future())
            await turn
        budget.loaded += 1
        budget.used += self.size
        self._was_loaded, self._charged = True, self.size

    def _append_to_spool(self, piece: bytes) -> None:
        folder = self.budget.spool_dir
        try:
            if folder and room_above_reserve(folder) > self.size:
                # It has no name, so a crash leaves nothing behind.
                self._spool = self._spool or tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
                self._spool.writelines([*self._pieces, piece])
                self._leave_memory()
                return
        except OSError:
            pass
        if not self._spool and self.budget.used == self._charged:
            self._keep(piece)  # It is alone, and trying again could never help it.
        else:
            self.discard()

    def _keep(self, piece: bytes) -> None:
        self._pieces.append(piece)
        self._charged += len(piece)
        self.budget.used += len(piece)

    def _leave_memory(self) -> None:
        self._pieces = []
        if self._charged:
            self.budget.release(self._charged)
            self._charged = 0


def _read_and_close(spool: BinaryIO) -> bytes:
    with spool:
        spool.seek(0)
        return spool.read()
