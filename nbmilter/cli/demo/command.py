"""`demo`: the real daemon and the real commands, on free loopback ports and in a scratch folder."""

import json
import smtplib
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from email import message_from_bytes
from email.message import Message
from http.client import HTTPConnection
from pathlib import Path

import click
from aiosmtpd.controller import Controller
from aiosmtpd.handlers import Message as MessageHandler

from nbmilter.cli.demo import mail
from nbmilter.errors import NbmilterError

_LESSONS_A_CLASS = 400
_LOOPBACK = "127.0.0.1"
_START_SECONDS = 60


class _Inbox(MessageHandler):
    def __init__(self) -> None:
        super().__init__()
        self.messages: list[Message] = []

    def handle_message(self, message: Message) -> None:
        self.messages.append(message)


class _Demo:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.inbox = _Inbox()
        self.smtp_port, self.next_hop_port, self.metrics_port = _free_ports(3)
        settings = {
            "state_dir": "state",
            "workers": 1,
            "smtp": {
                "listen": f"{_LOOPBACK}:{self.smtp_port}",
                "next_hop": f"{_LOOPBACK}:{self.next_hop_port}",
            },
            "metrics": {"listen": f"{_LOOPBACK}:{self.metrics_port}"},
            "policy": {"quarantine_at": 5},
            # Nothing answers there. The demo must not ask the system's resolver.
            "dns": {"resolver": f"{_LOOPBACK}:{self.next_hop_port}"},
        }
        (folder / "nbmilter.yaml").write_text(json.dumps(settings))
        self._command = [sys.executable, "-m", "nbmilter", "--config", "nbmilter.yaml"]

    def run(self, *arguments: str, shown: bool = True) -> str:
        done = subprocess.run(
            [*self._command, *arguments], cwd=self.folder, capture_output=True, text=True
        )
        if done.returncode:
            raise NbmilterError(f"`nbmilter {' '.join(arguments)}` failed: {done.stderr}")
        if shown:
            _show(f"$ nbmilter {' '.join(arguments)}\n{done.stdout}")
        return done.stdout

    @contextmanager
    def serving(self) -> Iterator[None]:
        next_hop = Controller(self.inbox, _LOOPBACK, self.next_hop_port, server_hostname="inbox")
        log = self.folder / "daemon.log"
        with ExitStack() as running:
            next_hop.start()
            running.callback(next_hop.stop)
            stderr = running.enter_context(log.open("w"))
            daemon = subprocess.Popen([*self._command, "serve"], cwd=self.folder, stderr=stderr)
            running.enter_context(daemon)
            running.callback(daemon.terminate)
            deadline = time.monotonic() + _START_SECONDS
            while "is serving" not in log.read_text():
                if daemon.poll() is not None or time.monotonic() > deadline:
                    raise NbmilterError(f"the daemon did not start: {log.read_text()}")
                time.sleep(0.05)
            yield

    def send(self, message: bytes) -> None:
        before = len(self.inbox.messages)
        with smtplib.SMTP(_LOOPBACK, self.smtp_port, "demo.example") as client:
            client.sendmail("sender@example.net", [mail.RECIPIENT], message)
        if len(self.inbox.messages) > before:
            self.show_last_delivery()
        else:
            _show(f"held       {message_from_bytes(message)['Subject']}")

    def show_last_delivery(self) -> None:
        delivered = self.inbox.messages[-1]
        _show(f"delivered  {delivered['Subject']}\n  X-Spam-Status: {delivered['X-Spam-Status']}")

    def counted_messages(self) -> list[str]:
        connection = HTTPConnection(_LOOPBACK, self.metrics_port)
        connection.request("GET", "/metrics")
        lines = connection.getresponse().read().decode().splitlines()
        return [it for it in lines if it.startswith("nbmilter_messages_") and it[-4:] != " 0.0"]


@click.command()
def demo() -> None:
    """Run the real daemon on sample mail: teach it, send it mail, and show the outcome."""
    with tempfile.TemporaryDirectory(prefix="nbmilter-demo-") as folder:
        site = _Demo(Path(folder))
        for label, write in (("spam", mail.spam), ("ham", mail.ham)):
            (site.folder / label).mkdir()
            for number in range(_LESSONS_A_CLASS):
                (site.folder / label / f"{number:03}.eml").write_bytes(write(number))
        with site.serving():
            _step(f"1. The daemon listens on port {site.smtp_port}. Untrained, it flags nothing.")
            site.send(mail.spam(1000))
            _step("2. Teach it while it runs.")
            site.run("learn", "--spam", "spam", "--ham", "ham")
            time.sleep(0.2)  # Workers look for a new index ten times a second.
            _step("3. Send mail that it has not seen. Here spam is held; by default it is tagged.")
            for number in (1001, 1002):
                site.send(mail.ham(number))
                site.send(mail.spam(number))
            _step("4. Look into the quarantine, and release a message.")
            site.run("quarantine", "list")
            for line in site.run("quarantine", "list", "--json", shown=False).splitlines()[:1]:
                site.run("quarantine", "release", "--no-learn", json.loads(line)["id"])
                site.show_last_delivery()
            _step("5. Ask why a message scores as it does.")
            (site.folder / "offer.eml").write_bytes(mail.spam(1003))
            site.run("check", "--explain", "offer.eml")
            _step("6. Prometheus would see:")
            _show("\n".join(site.counted_messages()))


def _free_ports(number: int) -> list[int]:
    with ExitStack() as holding:
        sockets = [
            holding.enter_context(socket.create_server((_LOOPBACK, 0))) for _ in range(number)
        ]
        return [bound.getsockname()[1] for bound in sockets]


def _step(text: str) -> None:
    click.secho(f"\n{text}", bold=True)


def _show(text: str) -> None:
    click.echo("\n".join(f"   {line}" for line in text.splitlines()))
