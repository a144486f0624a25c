"""A private PostgreSQL server."""

import itertools
import os
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg

from tests.servers.ports import free_port, wait_for
from tests.servers.programs import public_folder, require


class PostgresServer:
    """The user `nbmilter` needs no password; any other does."""

    def __init__(self, durable=False):
        versions = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        self._programs = Path(require("initdb", also_in=versions)).resolve().parent
        self._user = "postgres" if os.geteuid() == 0 else None
        self._options = [] if durable else ["-F"]
        self._names = itertools.count()
        self.folder = public_folder("postgres")
        self.port = free_port()
        if self._user:
            shutil.chown(self.folder, self._user)
        initdb = [self._programs / "initdb", "-N", "-E", "UTF8", "--no-locale", "-U", "nbmilter"]
        subprocess.run(
            [*initdb, "data"], cwd=self.folder, user=self._user, check=True, capture_output=True
        )
        (self.folder / "data/pg_hba.conf").write_text(
            "host all nbmilter 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
        )

    def start(self):
        command = [self._programs / "postgres", "-D", "data", "-p", str(self.port), "-k", ""]
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                [*command, "-h", "127.0.0.1", *self._options],
                cwd=self.folder,
                user=self._user,
                stderr=log,
            )
        wait_for(self._answers, "PostgreSQL to start")
        return self

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        self.process.wait()

    def remove(self):
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()
        shutil.rmtree(self.folder)

    @contextmanager
    def frozen(self):
        """The server keeps its connections, and answers nothing."""
        server = psutil.Process(self.process.pid)
        server.suspend()
        everyone = [server, *server.children()]
        try:
            for process in everyone:
                with suppress(psutil.NoSuchProcess):
                    process.suspend()
            yield
        finally:
            for process in everyone:
                with suppress(psutil.NoSuchProcess):
                    process.resume()

    def url(self, database, user="nbmilter"):
        return f"postgresql://{user}@127.0.0.1:{self.port}/{database}"

    def administer(self, sql):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(sql)

    def new_database(self):
        name = f"site{next(self._names)}"
        self.administer(f"CREATE DATABASE {name}")
        return self.url(name)

    def _answers(self):
        with suppress(psycopg.OperationalError):
            self.administer("SELECT 1")
            return True
        return False
