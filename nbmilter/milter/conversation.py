"""Postfix's side of a milter connection, turned into whole messages. No I/O happens here."""

import re
from collections import Counter

from msgspec import Struct

from nbmilter.errors import PeerError
from nbmilter.mail.addresses import envelope_path
from nbmilter.mail.stamp import SPAM_HEADER_NAME
from nbmilter.mail.wire import CRLF, to_lf
from nbmilter.milter import packets
from nbmilter.records import Envelope
from nbmilter.text import printable

_HEADER, _MACROS = b"LD"
_SPAM_FIELD = re.compile(rb"\n(%b)" % SPAM_HEADER_NAME.pattern, re.IGNORECASE)
_MACRO_NAMES = (b"i", b"{auth_authen}", b"{client_addr}")
_NO_SENDER = envelope_path(b"<>")


class Arrival(Struct):
    """A message that waits for our answer."""

    message: bytes
    envelope: Envelope
    spam_headers: dict[bytes, int]  # How many there are of each name.
    is_whole: bool


class Conversation:
    def __init__(self, max_message_bytes: int) -> None:
        self.has_quit = False
        self.in_transaction = False
        self.header_space = b""
        """What must go before the value of a header that we add."""
        self._limit = max_message_bytes
        self._answered = frozenset(packets.NO_REPLY_FLAGS)
        self._unread = b""
        self._helo = ""
        self._macros: dict[bytes, bytes] = {}
        self._forget_message()

    def feed(self, data: bytes) -> tuple[bytes, Arrival | None]:
        """Return the answers that are due at once, and a message if one has ended.

        Reading stops after a message; feed no bytes to go on.
        """
        data = self._unread + data if self._unread else data
        answers, arrival = b"", None
        position, size = 0, len(data)
        read_length = packets.LENGTH.unpack_from
        while position + 5 <= size:
            (length,) = read_length(data, position)
            start = position + 4
            if not 0 < length <= packets.MAX_PACKET_BYTES:
                raise PeerError(f"packet length {length} is outside 1..{packets.MAX_PACKET_BYTES}")
            if start + length > size:
                break
            position = start + length
            command = data[start]
            # Headers, and the macros that go before each, are nine packets in ten.
            if command == _HEADER:
                self._size += length
                if self._size <= self._limit:
                    self._fields.append(data[start + 1 : position - 1])
                if b"L" in self._answered:
                    answers += packets.CONTINUE
            elif command == _MACROS:
                if length > 1 and data[start + 1] in b"ME":
                    words = data[start + 2 : position].split(b"\0")
                    self._note_macros(dict(zip(words[::2], words[1::2], strict=False)))
            else:
                code, payload = data[start : start + 1], data[start + 1 : position]
                if code == b"E":
                    arrival = self._end_message(payload)
                    break
                answers += self._event(code, payload)
        self._unread = data[position:]
        return answers, arrival

    def _note_macros(self, macros: dict[bytes, bytes]) -> None:
        for name in _MACRO_NAMES:
            if value := macros.get(name):
                self._macros[name] = value

    def _event(self, code: bytes, payload: bytes) -> bytes:
        if code == b"B":
            self._add_body(payload)
        elif code in b"MR":
            wire, *parameters = payload.removesuffix(b"\0").split(b"\0")
            path = envelope_path(wire, tuple(parameters))
            if code == b"R":
                self._envelope.recipients.append(path)
            else:
                self._forget_message()
                self._envelope.sender, self.in_transaction = path, True
        elif code in b"AKQ":
            self._forget_message()
            self._macros, self.has_quit = {}, code == b"Q"
            self._helo = self._helo if code == b"A" else ""
        elif code == b"H":
            self._helo = _text(payload.removesuffix(b"\0"))
        elif code == b"O":
            flags, answer = packets.negotiate(payload)
            self._answered = frozenset(
                event for event, flag in packets.NO_REPLY_FLAGS.items() if not flags & flag
            )
            self.header_space = b" " if flags & packets.SMFIP_HDR_LEADSPC else b""
            return answer
        elif code not in packets.NO_REPLY_FLAGS:
            raise PeerError(f"unknown command {code!r}")
        return packets.CONTINUE if code in self._answered else b""

    def _add_body(self, chunk: bytes) -> None:
        if self._size <= self._limit:
            self._body.append(chunk)
        self._size += len(chunk)

    def _end_message(self, last_chunk: bytes) -> Arrival:
        self._add_body(last_chunk)
        envelope, macros, fields = self._envelope, self._macros, self._fields
        envelope.queue_id, envelope.login, envelope.client = (
            _text(macros.get(name, b"")) for name in _MACRO_NAMES
        )
        envelope.helo = self._helo
        # Where the space after the colon is not sent to us, it is implied.
        block = b"\n".join([b"", *fields, b""]).replace(b"\0", b":" if self.header_space else b": ")
        forged = _SPAM_FIELD.findall(block)
        spam_headers = Counter(map(bytes.lower, forged)) if forged else {}
        is_whole = self._size <= self._limit
        # A stray CR ends no header in the copy that Postfix delivers, so it must not in ours.
        head = to_lf(block[1:]).replace(b"\r", b" ").replace(b"\n", CRLF)
        message = b"".join([head, CRLF, *self._body])
        self._forget_message()
        self._macros = {}
        return Arrival(message, envelope, spam_headers, is_whole)

    def _forget_message(self) -> None:
        self._envelope = Envelope(_NO_SENDER)
        self._fields: list[bytes] = []
        self._body: list[bytes] = []
        self._size = 0
        self.in_transaction = False


def _text(value: bytes) -> str:
    return printable(value.decode(errors="replace"))
