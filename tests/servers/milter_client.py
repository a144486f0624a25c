"""Postfix's side of the milter protocol, for what real Postfix is too slow or polite to send."""

import re
import socket
import struct
from contextlib import suppress

from tests.samples import RECIPIENT, SENDER

ALL_ACTIONS, ALL_FLAGS = 0x1FF, 0x1FFFFF
_LEADING_SPACE = 0x100000
# By event: the flag that leaves it out, and the flag that says it gets no reply.
_FLAGS = {
    b"C": (0x1, 0x1000),
    b"H": (0x2, 0x2000),
    b"M": (0x4, 0x4000),
    b"R": (0x8, 0x8000),
    b"T": (0x200, 0x10000),
    b"L": (0x20, 0x80),
    b"N": (0x40, 0x40000),
    b"B": (0x10, 0x80000),
    b"E": (0, 0),
}
_FIELD = re.compile(rb"([!-9;-~]+)[ \t]*:(.*(?:\n[ \t].*)*)\n")
_BODY_CHUNK = 65_535
_FINAL = b"acdrty"


def packet(command, payload=b""):
    return struct.pack(">I", len(payload) + 1) + command + payload


def script(events, flags):
    """Turn events into writes: each but the last ends in an event that must be answered."""
    writes = [bytearray()]
    for code, payload, macros in events:
        skipped, unanswered = (flags & flag for flag in _FLAGS[code])
        if code != b"B":
            writes[-1] += packet(b"D", code + macros)
        if not skipped:
            writes[-1] += packet(code, payload)
            writes += [] if unanswered else [bytearray()]
    return writes


def greeting_events():
    return [
        (b"C", b"mx.example.net\x004\x04\x01192.0.2.1\0", b"j\0mx.example.test\0"),
        (b"H", b"mx.example.net\0", b""),
    ]


def message_events(message, flags, recipients=(RECIPIENT,), login=""):
    queue_id = b"i\x004XYZ123\0"
    events = [(b"M", f"<{SENDER}>\0".encode(), f"{{auth_authen}}\0{login}\0".encode())]
    events += [(b"R", f"<{to}>\0".encode(), b"") for to in recipients]
    events.append((b"T", b"", queue_id))
    position = 0
    while field := _FIELD.match(message, position):
        value = field[2].replace(b"\r", b"").replace(b"\0", b"")
        value = value if flags & _LEADING_SPACE else value.removeprefix(b" ")
        events.append((b"L", b"%b\0%b\0" % (field[1], value[:60_000]), queue_id))
        position = field.end()
    body = message[position:].removeprefix(b"\r\n")
    events.append((b"N", b"", queue_id))
    events += [(b"B", body[at : at + _BODY_CHUNK], b"") for at in range(0, len(body), _BODY_CHUNK)]
    return [*events, (b"E", b"", queue_id)]


class MilterClient:
    def __init__(self, address, offered_flags=ALL_FLAGS, version=6):
        if isinstance(address, int):
            self.socket = socket.create_connection(("127.0.0.1", address), 60)
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        else:
            self.socket = socket.socket(socket.AF_UNIX)
            self.socket.connect(str(address))
        self._replies = self.socket.makefile("rb")
        self.socket.sendall(packet(b"O", struct.pack(">III", version, ALL_ACTIONS, offered_flags)))
        self.flags = struct.unpack_from(">III", self.reply()[1])[2]
        self.play(script(greeting_events(), self.flags))

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        with suppress(OSError):
            self.socket.sendall(packet(b"Q"))
        self._replies.close()
        self.socket.close()

    def reply(self):
        length = self._replies.read(4)
        if not length:
            raise ConnectionError("the milter closed the connection")
        frame = self._replies.read(int.from_bytes(length))
        return frame[:1], frame[1:]

    def play(self, writes):
        """Return the packets of the last answer."""
        answer = []
        for write in writes[:-1]:
            self.socket.sendall(write)
            answer = [self.reply()]
            while answer[-1][0] not in _FINAL:
                answer.append(self.reply())
        if writes[-1]:
            self.socket.sendall(writes[-1])
        return answer

    def prepare(self, message, **envelope):
        writes = script(message_events(message, self.flags, **envelope), self.flags)
        return [*writes[:-1], packet(b"A")]

    def send(self, message, **envelope):
        return self.play(self.prepare(message, **envelope))


def added_headers(answer):
    fields = (payload[4:].split(b"\0") for code, payload in answer if code == b"i")
    return {name.decode(): value.decode() for name, value, _ in fields}
