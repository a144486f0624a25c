"""A next hop that records what it gets, and misbehaves on request."""

import socket
import socketserver
import threading
from contextlib import suppress
from dataclasses import dataclass, field

from tests.servers.ports import free_port

EXTENSIONS = (
    "PIPELINING",
    "SIZE 104857600",
    "8BITMIME",
    "SMTPUTF8",
    "DSN",
    "ENHANCEDSTATUSCODES",
    "XFORWARD NAME ADDR PROTO HELO",
    "CHUNKING",
)
HANG_UP, STALL = "hang up", "stall"


@dataclass
class Delivery:
    mail: bytes = b""
    rcpts: list[bytes] = field(default_factory=list)
    xforward: list[bytes] = field(default_factory=list)
    data: bytes = b""

    @property
    def recipients(self):
        return [line.partition(b"<")[2].rpartition(b">")[0].decode() for line in self.rcpts]


class NextHop:
    def __init__(self):
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self._connections = set()
        self._server = None
        self.reset()

    def reset(self):
        self.deliveries: list[Delivery] = []
        self.extensions = EXTENSIONS
        self.answers: dict[str, str] = {}
        """By the start of a command, or by "." for the message: a reply, HANG_UP or STALL."""
        self.drop_connections()
        if self._server is None:
            self.start()

    def start(self):
        self._server = _Server(("127.0.0.1", self.port), _Handler)
        self._server.hop = self
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None
        self.drop_connections()

    def drop_connections(self):
        for connection in list(self._connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 256


class _Handler(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        hop = self.server.hop
        hop._connections.add(self.connection)
        with suppress(OSError):
            self._converse(hop)
        hop._connections.discard(self.connection)

    def _converse(self, hop):
        self._answer(b"(greeting)", "220 next.example.test")
        delivery = Delivery()
        while line := self.rfile.readline().removesuffix(b"\r\n"):
            verb = line.partition(b" ")[0].upper()
            if verb == b"EHLO":
                offer = "".join(f"250-{it}\r\n" for it in ("next.example.test", *hop.extensions))
                self._answer(line, offer + "250 HELP")
            elif verb == b"DATA":
                if self._answer(line, "354 Go on") and self._read_data(delivery):
                    if "." not in hop.answers:
                        hop.deliveries.append(delivery)
                    self._answer(b".", "250 2.0.0 Queued by the next hop")
                    delivery = Delivery()
            elif verb == b"QUIT":
                return
            elif verb not in (b"MAIL", b"RCPT", b"XFORWARD", b"RSET"):
                self._answer(line, "502 5.5.2 Unknown command")
            elif self._answer(line, "250 2.0.0 Fine"):
                if verb == b"MAIL":
                    delivery.mail = line
                elif verb == b"RSET":
                    delivery = Delivery()
                else:
                    (delivery.rcpts if verb == b"RCPT" else delivery.xforward).append(line)

    def _read_data(self, delivery):
        lines = []
        # Like a lax server, this one also takes a dot between bare line feeds for the end.
        while (line := self.rfile.readline()) not in (b".\r\n", b".\n", b""):
            lines.append(line.removeprefix(b"."))
        delivery.data = b"".join(lines)
        return bool(line)

    def _answer(self, line, usual):
        answers = self.server.hop.answers.items()
        reply = next((it for start, it in answers if line.startswith(start.encode())), usual)
        if reply == STALL:
            self.rfile.read()
        if reply in (HANG_UP, STALL):
            raise ConnectionAbortedError
        self.wfile.write(reply.encode() + b"\r\n")
        return reply[0] in "23"
