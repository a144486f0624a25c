"""A loopback relay to the test's Dovecot, which shows and disturbs the conversation."""

import re
import select
import socket
import threading
from contextlib import suppress


class Relay:
    def __init__(self, target_port):
        self._target = ("127.0.0.1", target_port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.commands = b""
        self.connections = 0
        self.most_at_once = 0
        self.cut_at = None
        """A connection is cut when the server is about to send these bytes."""
        self.rewrite = lambda reply: reply
        self.refuse = None
        """A pattern, and the reply that commands which match it get in the server's place."""
        self._clients = set()
        threading.Thread(target=self._accept, daemon=True).start()

    def cut_all(self):
        for client in list(self._clients):
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut_all()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                self._clients.add(client)
                self.connections += 1
                self.most_at_once = max(self.most_at_once, len(self._clients))
                threading.Thread(target=self._carry, args=(client,), daemon=True).start()

    def _carry(self, client):
        with client, socket.create_connection(self._target) as server, suppress(OSError):
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := (source := select.select([client, server], [], [])[0][0]).recv(1 << 20):
                if source is client:
                    self.commands += data
                    if data.endswith(b"LOGOUT\r\n"):
                        self._clients.discard(client)
                    if self.refuse and re.search(self.refuse[0], data):
                        client.sendall(b"%b %b\r\n" % (data.split()[0], self.refuse[1]))
                    else:
                        server.sendall(data)
                elif self.cut_at and self.cut_at in data:
                    client.sendall(data.partition(self.cut_at)[0])
                    break
                else:
                    client.sendall(self.rewrite(data))
        self._clients.discard(client)
