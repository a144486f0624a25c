"""What goes wrong while the mail flows. Each fault ends before it returns."""

import os
import time
from contextlib import closing, contextmanager, suppress

import psutil

from nbmilter.files import file_lock
from nbmilter.store.sql.sqlite import FILE_NAME, Sqlite
from tests.samples import bulk
from tests.servers.client import SmtpClient
from tests.servers.faults import cap_memory, filled_up, suspended_writer
from tests.servers.ports import wait_for

_OUTAGE_SECONDS = 1


class Faults:
    def __init__(self, site, postfix, traffic, clock, collecting):
        """While the lock `collecting` is taken, held mail stays in the quarantine."""
        self._traffic = traffic
        self._clock = clock
        self._collecting = collecting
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
        with filled_up(self._site.state_dir):
            self.kill_a_worker()
            time.sleep(2 * _OUTAGE_SECONDS)

    def fill_the_quarantine(self):
        with self._collecting:
            failures = self._site.log.count("down to its reserve")
            while self._site.log.count("down to its reserve") == failures:
                self._traffic.send_large_spam(2)
        file = self._site.state_dir / FILE_NAME
        wait_for(lambda: file.stat().st_size < 20e6, "the space to come back", 120)

    def replace_the_database(self):
        with self._copy_of_the_database() as copy:
            copy.replace(copy.with_name(FILE_NAME))

    def swap_in_an_empty_database(self):
        with self._copy_of_the_database() as copy:
            copy.with_name("empty").touch()
            copy.with_name("empty").replace(copy.with_name(FILE_NAME))
        time.sleep(_OUTAGE_SECONDS)
        copy.replace(copy.with_name(FILE_NAME))

    def leap_the_clock(self):
        with self._collecting:
            self._traffic.send_large_spam(1)
            with self._clock.ahead(400):
                self._site.reload()  # Its new processes run the expiry at once.
                time.sleep(_OUTAGE_SECONDS)

    def suspend_a_writer(self):
        with suspended_writer(self._site):
            self._traffic.send_large_spam(1)

    def send_a_burst_of_large_spam(self):
        self._traffic.send_large_spam(10)

    def drop_large_uploads(self):
        for _ in range(10):
            with suppress(OSError), SmtpClient(self._site.port()) as client:
                client.begin()
                client.command("DATA")
                client.socket.sendall(bulk(4))

    def starve_a_worker(self):
        worker = wait_for(self._site.workers)[0]
        cap_memory(worker, 20_000_000)
        self._site.run("refit")  # The new index is larger than that.

        def is_replaced():
            self._traffic.send_large_spam(2)
            return not worker.is_running()

        wait_for(is_replaced, "a new worker")

    @contextmanager
    def _copy_of_the_database(self):
        """Nothing is written meanwhile, or the swap itself would be what loses mail."""
        copy = self._site.state_dir / "copy"
        with self._collecting, closing(Sqlite(self._site.state_dir)) as database:
            database.probe()
            with file_lock(copy.with_name("write.lock")):
                database.copy_to(copy)
                yield copy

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
