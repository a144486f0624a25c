"""Run a library on a stranger's file in a child process, within a bound on time and memory.

None of these libraries can be told to stop, and one is native code that could crash. The child
hands over each piece as it finds it, so what came before a limit or a fault is kept.
"""

import gc
import logging
import os
import resource
import select
import signal
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NoReturn

import msgspec

MAX_FILES = 3
CPU_SECONDS = 0.04
"""For all the files of one message, besides `CPU_SECONDS_A_BYTE` for their size."""
CPU_SECONDS_A_BYTE = 20e-9
MORE_MEMORY_BYTES = 256 << 20
# Only for a child that hangs without using the processor.
_LONGEST_WAIT_SECONDS = 2
_LENGTH_BYTES = 4


class Piece(msgspec.Struct, array_like=True):
    """Something found in a file. If it is a text, it is in UTF-8 or in an unknown charset."""

    content_type: str
    content: bytes
    filename: str = ""

    def decoded(self, limit: int | None = None) -> bytes:
        return self.content[:limit]


class Confinement:
    """Opens the files of one message, within limits that they share."""

    def __init__(self) -> None:
        self._files_left = MAX_FILES
        self._seconds_left = CPU_SECONDS

    def run(
        self, read: Callable[[], Iterator[Piece]], size: int, seconds_spent: float = 0
    ) -> tuple[list[Piece], bool]:
        """Return what `read` yields for a file of `size` bytes, and whether it got to the end.

        What has been spent on the rest of the message comes off the time allowed.
        """
        if not self._files_left or self._seconds_left <= seconds_spent:
            return [], False
        self._files_left -= 1
        self._seconds_left += size * CPU_SECONDS_A_BYTE
        try:
            output, is_finished = self._output_of(read, size, self._seconds_left - seconds_spent)
        except OSError:  # No process or pipe is to be had; the message is scored without the file.
            return [], False
        return list(_pieces_in(memoryview(output))), is_finished

    def _output_of(
        self, read: Callable[[], Iterator[Piece]], size: int, seconds: float
    ) -> tuple[bytearray, bool]:
        from_child, to_parent = os.pipe()
        with os.fdopen(from_child, "rb", 0) as source:
            with os.fdopen(to_parent, "wb") as sink, warnings.catch_warnings():
                # Python warns that another thread may hold a lock. The longest wait covers that.
                warnings.simplefilter("ignore", DeprecationWarning)
                if not (child := os.fork()):
                    _serve(read, sink, seconds, MORE_MEMORY_BYTES + 4 * size)
            output = bytearray()
            try:
                poll, deadline = select.poll(), time.monotonic() + _LONGEST_WAIT_SECONDS
                poll.register(source, select.POLLIN)
                while poll.poll(max(deadline - time.monotonic(), 0) * 1000):
                    if not (data := source.read(1 << 16)):
                        break
                    output += data
            finally:
                os.kill(child, signal.SIGKILL)
                _, status, usage = os.wait4(child, 0)
        self._seconds_left -= usage.ru_utime + usage.ru_stime
        return output, status == 0


def _serve(
    read: Callable[[], Iterator[Piece]], sink: BinaryIO, seconds: float, memory: int
) -> NoReturn:
    status = 1
    try:
        gc.disable()  # Collecting would copy the parent's memory, and finalise its objects.
        logging.disable()
        signal.set_wakeup_fd(-1)
        _close_all_but(sink.fileno())
        signal.signal(signal.SIGPROF, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_PROF, seconds)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(OSError, ValueError):  # There is no /proc, or the limit is lower already.
            pages = int(Path("/proc/self/statm").read_bytes().split()[0])
            resource.setrlimit(resource.RLIMIT_AS, (pages * resource.getpagesize() + memory,) * 2)
        for piece in read():
            record = msgspec.msgpack.encode(piece)
            sink.write(len(record).to_bytes(_LENGTH_BYTES) + record)
            sink.flush()
        status = 0
    finally:
        os._exit(status)


def _close_all_but(kept: int) -> None:
    """The parent's sockets, locks and databases must close when it closes them."""
    # The limit on open files may be a billion, which some systems would close one by one.
    with suppress(OSError):
        highest = max(int(it.name) for it in Path("/dev/fd").iterdir())
        os.closerange(0, kept)
        os.closerange(kept + 1, highest + 1)


def _pieces_in(output: memoryview) -> Iterator[Piece]:
    while len(output) >= (end := _LENGTH_BYTES + int.from_bytes(output[:_LENGTH_BYTES])):
        yield msgspec.msgpack.decode(output[_LENGTH_BYTES:end], type=Piece)
        output = output[end:]
