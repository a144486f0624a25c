"""Things that go wrong around a daemon: its clock, its disk, its database's lock, its memory."""

import signal
import struct
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil

from tests.servers.daemon import CHECKOUT
from tests.servers.ports import wait_for
from tests.servers.programs import require

_SUSPENDED_IN_A_LESSON = """
import os, signal, sys
from pathlib import Path
from nbmilter.config.loading import load_settings
from nbmilter.learning.revision import revise
from nbmilter.learning.trainer import Trainer
from nbmilter.store.sql.opening import open_database

settings = load_settings(Path(sys.argv[1]))
with revise(Trainer(settings, open_database(settings)).indexer):
    os.kill(os.getpid(), signal.SIGSTOP)
"""


class LeapingClock:
    """Make it before the site is started."""

    def __init__(self, site):
        self._file = site.folder / "clock-offset"
        self._file.write_bytes(bytes(8))
        site.environment |= {
            "PYTHONPATH": str(Path(__file__).with_name("clock")),
            "CLOCK_OFFSET_FILE": str(self._file),
        }

    @contextmanager
    def ahead(self, days):
        with self._file.open("r+b", buffering=0) as file:
            file.write(struct.pack("d", days * 86_400))
            try:
                yield
            finally:
                file.seek(0)
                file.write(bytes(8))


@contextmanager
def small_disk(folder, megabytes):
    require("mount", as_root=True)
    folder.mkdir()
    subprocess.run(
        ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", folder], check=True
    )
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder])


@contextmanager
def filled_up(folder):
    filler = folder / "filler"
    try:
        with filler.open("wb", buffering=0) as file:
            while True:
                file.write(bytes(1 << 20))
    except OSError:
        yield
    finally:
        filler.unlink()


@contextmanager
def suspended_writer(site):
    """A command that was stopped, as by Ctrl-Z, while it had the index's and the write lock."""
    command = [sys.executable, "-c", _SUSPENDED_IN_A_LESSON, site.config]
    with subprocess.Popen(command, cwd=CHECKOUT) as writer:
        try:
            wait_for(lambda: psutil.Process(writer.pid).status() == psutil.STATUS_STOPPED)
            yield writer
        finally:
            writer.send_signal(signal.SIGCONT)


def cap_memory(worker, spare_bytes):
    limit = worker.memory_info().vms + spare_bytes
    worker.rlimit(psutil.RLIMIT_AS, (limit, limit))
