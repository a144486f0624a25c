"""The programs that we are measured against, and a next hop that costs next to nothing."""

import json
import shutil
import subprocess
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection

import psutil

from tests.servers.ports import free_port, is_listening, wait_for
from tests.servers.programs import public_folder, require


@contextmanager
def running(command, port):
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        wait_for(lambda: is_listening(port) or process.poll() is not None, command[0], 120)
        assert process.poll() is None, f"{command[0]} did not start"
        yield psutil.Process(process.pid)
    finally:
        process.terminate()
        process.wait()


@contextmanager
def smtp_sink():
    port = free_port()
    command = [require("smtp-sink", as_root=True), "-u", "nobody", f"127.0.0.1:{port}", "1000"]
    with running(command, port):
        yield f"127.0.0.1:{port}"


class Rspamd:
    """Rspamd with its Bayes classifier and no module: its cheapest form."""

    def __enter__(self):
        self._stack = ExitStack()
        folder = public_folder("rspamd")
        self._stack.callback(shutil.rmtree, folder)
        shutil.chown(folder, "_rspamd")
        redis, self._controller, self.milter_port = free_port(), free_port(), free_port()
        (folder / "rspamd.conf").write_text(self._settings(folder, f"127.0.0.1:{redis}"))
        store = [require("redis-server"), "--port", str(redis), "--bind", "127.0.0.1", "--save", ""]
        scanner = [require("rspamd", as_root=True), "-f", "-c", folder / "rspamd.conf"]
        self._roots = [
            self._stack.enter_context(running([*store, "--dir", folder], redis)),
            self._stack.enter_context(
                running([*scanner, "-u", "_rspamd", "-g", "_rspamd"], self.milter_port)
            ),
        ]
        return self

    def __exit__(self, *exception):
        self._stack.close()

    def processes(self):
        return [it for root in self._roots for it in (root, *root.children(recursive=True))]

    def learn(self, label, message):
        """Return whether it took the lesson; it declines short messages and repeats."""
        return self._post(f"/learn{label}", message)[0] == 200

    def check(self, message):
        """Return its report, which has the `score` and the `action`."""
        return json.loads(self._post("/checkv2", message)[1])

    def _post(self, path, message):
        with closing(HTTPConnection("127.0.0.1", self._controller, timeout=120)) as connection:
            connection.request("POST", path, message)
            response = connection.getresponse()
            return response.status, response.read()

    def _settings(self, folder, redis):
        files = {"pidfile": "pid", "cache_file": "symbols", "tempdir": "", "hs_cache_dir": ""}
        sections = {
            "options": {
                **{name: str(folder / file) for name, file in files.items()},
                "control_socket": f"{folder}/control mode=0600",
                "url_tld": "${SHAREDIR}/effective_tld_names.dat",
                "filters": "",
                "check_all_filters": True,
                "allow_raw_input": True,
                "disable_monitoring": True,
                "words_decay": 600,
                "classify_headers": ["User-Agent", "X-Mailer", "Content-Type", "X-MimeOLE"],
                # Nothing listens there, so no query leaves the machine.
                "dns": {"nameserver": [f"127.0.0.1:{free_port()}"], "timeout": 0.01},
            },
            "logging": {"type": "file", "filename": f"{folder}/log", "level": "error"},
            "actions": {"add_header": 4, "reject": 15},
            "redis": {"servers": redis},
            'group "statistics"': {
                "symbols": {"BAYES_SPAM": {"weight": 5.1}, "BAYES_HAM": {"weight": -3.0}}
            },
            'classifier "bayes"': {
                "backend": "redis",
                "servers": redis,
                "new_schema": True,
                "tokenizer": {"name": "osb"},
                "cache": {},
                "min_tokens": 11,
                "min_learns": 1,
                "statfile": {"BAYES_HAM": {"spam": False}, "BAYES_SPAM": {"spam": True}},
            },
            'worker "controller"': {
                "bind_socket": f"127.0.0.1:{self._controller}",
                "secure_ip": "127.0.0.1",
                "count": 1,
            },
            'worker "rspamd_proxy"': {
                "bind_socket": f"127.0.0.1:{self.milter_port}",
                "milter": True,
                "count": 1,
                "upstream": {"local": {"default": True, "self_scan": True}},
            },
        }
        return "".join(f"{name} {json.dumps(body)}\n" for name, body in sections.items())


def bogofilter(folder, *options, paths):
    """Run it once in bulk mode, and return what it printed."""
    folder.mkdir(exist_ok=True)
    names = "".join(f"{path}\n" for path in paths).encode()
    command = [require("bogofilter"), "-C", "-d", folder, "-b", *options]
    done = subprocess.run(command, input=names, capture_output=True)
    assert done.returncode < 3, done.stderr
    return done.stdout
