"""Resolvers on loopback: dnsmasq with given records, one that knows no name, and a silent one."""

import re
import socket
import socketserver
import subprocess
import threading
from contextlib import contextmanager
from functools import cache

import dns.message
import dns.rcode

from tests.servers.ports import free_port, is_listening, wait_for
from tests.servers.programs import require


class NoSuchName(socketserver.BaseRequestHandler):
    def handle(self):
        query, listener = self.request
        answer = dns.message.make_response(dns.message.from_wire(query))
        answer.set_rcode(dns.rcode.NXDOMAIN)
        listener.sendto(answer.to_wire(), self.client_address)


@cache
def empty_resolver():
    """Return the address that every installation under test has, unless it is given another."""
    server = socketserver.UDPServer(("127.0.0.1", 0), NoSuchName)
    threading.Thread(target=server.serve_forever, args=(None,), daemon=True).start()
    return f"127.0.0.1:{server.server_address[1]}"


@contextmanager
def silent_resolver():
    """Yield an address that takes questions and never answers, and its socket."""
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{listener.getsockname()[1]}", listener


class Dnsmasq:
    """Serves TXT records, and whatever `options` add. It has no upstream server."""

    def __init__(self, folder, texts, options=()):
        port = free_port()
        self.address, self._log = f"127.0.0.1:{port}", folder / "dnsmasq.log"
        lines = [f"port={port}", "listen-address=127.0.0.1", "bind-interfaces", "no-resolv"]
        lines += ["no-hosts", "local=/#/", "local-ttl=300", "log-queries", "log-facility=-"]
        for name, text in texts.items():
            pieces = ",".join(f'"{text[at : at + 250]}"' for at in range(0, len(text), 250))
            lines.append(f"txt-record={name},{pieces}")
        (folder / "dnsmasq.conf").write_text("\n".join([*lines, *options, ""]))
        command = [require("dnsmasq"), "--no-daemon", f"--conf-file={folder}/dnsmasq.conf"]
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(command, stderr=log)
        wait_for(lambda: is_listening(port), "dnsmasq to start")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._process.kill()
        self._process.wait()

    def questions(self):
        return re.findall(r"query\[\w+\] (\S+)", self._log.read_text())
