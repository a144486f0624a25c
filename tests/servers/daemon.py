"""A real installation: a settings file, the `nbmilter` command and the daemon."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from http.client import HTTPConnection
from pathlib import Path

import psutil
import yaml
from prometheus_client.parser import text_string_to_metric_families

from nbmilter.config.loading import load_settings
from tests.servers.client import send
from tests.servers.dns import empty_resolver
from tests.servers.ports import free_port, wait_for

CHECKOUT = Path(__file__).parents[2]


def merged(base, changes):
    result = dict(base)
    for key, value in changes.items():
        is_section = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = merged(base[key], value) if is_section else value
    return result


class Site:
    """Settings are given as in the YAML file. All listeners default to free ports."""

    def __init__(self, folder, state=None, **settings):
        self.folder = Path(folder)
        self.folder.mkdir(exist_ok=True)
        self.state_dir = self.folder / "state"
        self.config = self.folder / "nbmilter.yaml"
        self.command = [sys.executable, "-m", "nbmilter", "--config", str(self.config)]
        self.process = None
        self.environment = {**os.environ, "RUNTIME_DIRECTORY": str(self.folder)}
        self._log = self.folder / "daemon.log"
        if state:
            shutil.copytree(state, self.state_dir)
        self.document = {
            "state_dir": str(self.state_dir),
            "workers": 1,
            "hostname": "filter.example.test",
            "smtp": {"listen": f"127.0.0.1:{free_port()}", "next_hop": f"127.0.0.1:{free_port()}"},
            "dns": {"resolver": empty_resolver()},
            "metrics": {"listen": f"127.0.0.1:{free_port()}"},
        }
        self.configure(**settings)

    def configure(self, **settings):
        self.document = merged(self.document, settings)
        self.config.write_text(yaml.safe_dump(self.document))

    @property
    def settings(self):
        return load_settings(self.config)

    def port(self, listener="smtp"):
        return int(self.document[listener]["listen"].rpartition(":")[2])

    def run(self, *arguments, input=None, check=True):
        done = subprocess.run(
            [*self.command, *map(str, arguments)], input=input, capture_output=True, cwd=CHECKOUT
        )
        assert not check or done.returncode == 0, done.stderr.decode()
        return done

    def json(self, *arguments, input=None):
        """Run a command with --json, and return the objects that it printed."""
        output = self.run(*arguments, "--json", input=input).stdout
        return [json.loads(line) for line in output.splitlines()]

    def held(self):
        return self.json("quarantine", "list")

    def launch(self, wrapper=(), **environment):
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(
                [*wrapper, *self.command, "serve"],
                stderr=log,
                cwd=CHECKOUT,
                env=self.environment | environment,
                start_new_session=True,
            )

    def start(self, wrapper=(), **environment):
        starts = self.log.count("is serving")
        self.launch(wrapper, **environment)
        wait_for(lambda: self.log.count("is serving") > starts or self.process.poll() is not None)
        assert self.process.poll() is None, self.log
        return self

    def reload(self, **settings):
        """Change the settings, send SIGHUP, and wait for the daemon to take or refuse them."""

        def answers():
            return self.log.count("is serving") + self.log.count("not reloaded")

        before = answers()
        if settings:
            self.configure(**settings)
        self.process.send_signal(signal.SIGHUP)
        wait_for(lambda: answers() > before, "the reload")

    def stop(self):
        self.process.terminate()
        return self.process.wait(100)

    def kill(self):
        """End the daemon and all its processes at once."""
        if self.process:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def processes(self):
        supervisor = psutil.Process(self.process.pid)
        return [supervisor, *supervisor.children()]

    def workers(self):
        """The processes that listen for mail, apart from the supervisor."""
        port = self.port("smtp" if self.document["smtp"] else "milter")
        found = []
        for child in self.processes()[1:]:
            with suppress(psutil.NoSuchProcess):
                listening = [it for it in child.net_connections() if it.status == "LISTEN"]
                found += [child] * any(it.laddr.port == port for it in listening)
        return found

    @property
    def log(self):
        return self._log.read_text() if self._log.exists() else ""

    def send(self, message, *arguments, **options):
        return send(self.port(), message, *arguments, **options)

    def get(self, path):
        connection = HTTPConnection("127.0.0.1", self.port("metrics"), timeout=30)
        try:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    def metric(self, name, **labels):
        """Sum the samples of `nbmilter_NAME` that have these labels."""
        return sum(
            sample.value
            for family in text_string_to_metric_families(self.get("/metrics")[1])
            for sample in family.samples
            if sample.name == f"nbmilter_{name}" and labels.items() <= sample.labels.items()
        )
