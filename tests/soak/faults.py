"""What goes wrong while the mail flows. Each fault ends before it returns."""

import errno
import os
import time
from contextlib import suppress

import psutil

from tests.servers.ports import wait_for

_OUTAGE_SECONDS = 1


class Faults:
    def __init__(self, site, postfix):
        self._site = site
        self._postfix = postfix

    def all(self):
        return [getattr(self, name) for name in vars(Faults) if name != "all" and name[0] != "_"]

    def kill_a_worker(self):
        wait_for(self._site.workers)[0].kill()

    def reload(self):
        self._site.reload()

    def kill_the_supervisor(self):
        self._site.process.kill()
        self._site.process.wait()
        time.sleep(_OUTAGE_SECONDS / 2)
        self._site.kill()  # As systemd does, before it starts the service again.
        self._site.start()

    def kill_everything(self):
        self._site.kill()
        time.sleep(0.1)
        self._site.start()

    def fill_the_disk(self):
        filler = self._site.state_dir / "filler"
        with filler.open("wb", buffering=0) as file:
            try:
                while True:
                    file.write(bytes(1 << 20))
            except OSError as error:
                assert error.errno == errno.ENOSPC
        self.kill_a_worker()
        time.sleep(2 * _OUTAGE_SECONDS)
        filler.unlink()

    def stall_the_next_hop(self):
        servers = self._next_hop_servers()
        self._signal(servers, psutil.Process.suspend)
        time.sleep(self._site.settings.smtp.next_hop_seconds + _OUTAGE_SECONDS / 2)
        self._signal(servers, psutil.Process.resume)

    def drop_the_next_hop(self):
        self._signal(self._next_hop_servers(), psutil.Process.kill)

    def scramble_the_index(self):
        self._harm_the_index(lambda file: (file.seek(8192), file.write(os.urandom(1 << 22))))

    def truncate_the_index(self):
        self._harm_the_index(lambda file: file.truncate(4096))

    def _harm_the_index(self, harm):
        (index,) = self._site.state_dir.glob("index-*")
        with index.open("r+b", buffering=0) as file:
            harm(file)
            wait_for(lambda: index.stat().st_ino != os.fstat(file.fileno()).st_ino, "a rebuild")

    def _next_hop_servers(self):
        found = []
        for process in self._postfix.processes():
            with suppress(psutil.NoSuchProcess):
                found += [process] * (
                    f"127.0.0.1:{self._postfix.ports[10026]}" in process.cmdline()
                )
        return found

    def _signal(self, processes, send):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                send(process)
