"""An SMTP client that sends exactly the bytes that it is given."""

import socket
import ssl
from typing import NamedTuple

from tests.samples import RECIPIENT, SENDER


class Reply(NamedTuple):
    code: int
    text: str


class SmtpClient:
    def __init__(self, port, source="127.0.0.1", hello=True):
        # A port that is bound by hand cannot be used again for a minute, and a benchmark runs out.
        bound = None if source == "127.0.0.1" else (source, 0)
        self.socket = socket.create_connection(("127.0.0.1", port), 60, bound)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._replies = self.socket.makefile("rb")
        self.greeting = self.reply()
        if hello and self.greeting.code == 220:
            self.hello()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def close(self):
        self._replies.close()
        self.socket.close()

    def reply(self):
        lines = [self._replies.readline()]
        while lines[-1][3:4] == b"-":
            lines.append(self._replies.readline())
        if not lines[-1]:
            raise ConnectionError("the server closed the connection")
        return Reply(int(lines[-1][:3]), "\n".join(it[4:].decode().strip() for it in lines))

    def command(self, line):
        self.socket.sendall((line.encode() if isinstance(line, str) else line) + b"\r\n")
        return self.reply()

    def hello(self, name="client.example.net"):
        self.extensions = self.command(f"EHLO {name}").text.splitlines()[1:]

    def wrap_in_tls(self):
        context = ssl.create_default_context()
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        self._replies.close()
        self.socket = context.wrap_socket(self.socket)
        self._replies = self.socket.makefile("rb")

    def begin(self, recipients=(RECIPIENT,), sender=SENDER):
        """Return the replies to MAIL and, if that is accepted, to each RCPT."""
        replies = [self.command(f"MAIL FROM:<{sender}>")]
        if replies[0].code == 250:
            replies += [self.command(f"RCPT TO:<{to}>") for to in recipients]
        return replies

    def data(self, message):
        reply = self.command("DATA")
        if reply.code != 354:
            return reply
        return self.command((b"\r\n" + message).replace(b"\r\n.", b"\r\n..")[2:] + b".")

    def send(self, message, recipients=(RECIPIENT,), sender=SENDER):
        """Return the reply that settles the message."""
        replies = self.begin(recipients, sender)
        if all(reply.code != 250 for reply in replies[1:]):
            return replies[-1]
        return self.data(message)


def send(port, message, recipients=(RECIPIENT,), sender=SENDER, source="127.0.0.1"):
    with SmtpClient(port, source) as client:
        if client.greeting.code != 220:
            return client.greeting
        return client.send(message, recipients, sender)
