"""Postfix's side of a milter connection, turned into whole messages. No socket is used here."""

import re

from msgspec import Struct

from nbmilter.errors import PeerError
from nbmilter.filtering.buffers import MemoryBudget, MessageBuffer
from nbmilter.mail.addresses import envelope_path
from nbmilter.mail.stamp import SPAM_HEADER_NAME
from nbmilter.mail.wire import CRLF, to_lf
from nbmilter.milter import packets
from nbmilter.records import Envelope
from nbmilter.text import printable

_HEADER, _MACROS = b"LD"
_SPAM_FIELD = re.compile(rb"\n(%b)" % SPAM_HEADER_NAME.pattern, re.IGNORECASE)
_MACRO_NAMES = (b"i", b"{auth_authen}", b"{client_addr}")
_FIELD_BYTES_AT_ONCE = 1 << 16
_NO_SENDER = envelope_path(b"<>")


class Arrival(Struct):
    """A message that waits for our answer."""

    buffer: MessageBuffer
    envelope: Envelope
    spam_headers: dict[bytes, int]  # How many there are of each name.
    is_whole: bool
    head: bytes  # The start of its header, which is at hand even if the buffer is spooled.


class Conversation:
    """The state of one connection. Whoever is given an arrival must discard its buffer."""

    def __init__(self, max_message_bytes: int, budget: MemoryBudget | None = None) -> None:
        self._budget = budget or MemoryBudget()
        self._buffer: MessageBuffer | None = None
        self.has_quit = False
        self.in_transaction = False
        self.header_space = b""
        """What must go before the value of a header that we add."""
        self._limit = max_message_bytes
        self._answered = frozenset(packets.NO_REPLY_FLAGS)
        self._unread = b""
        self._helo = ""
        self._macros: dict[bytes, bytes] = {}
        self.forget_message()

    def forget_message(self) -> None:
        if self._buffer:
            self._buffer.discard()
        self._buffer = None
        self._envelope = Envelope(_NO_SENDER)
        self._fields: list[bytes] = []
        self._head = b""
        self._spam_headers: dict[bytes, int] = {}
        self._size, self._store_fields_at = 0, _FIELD_BYTES_AT_ONCE
        self.in_transaction = self._in_body = False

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
                    if self._size > self._store_fields_at:
                        self._store_fields()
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
                self.forget_message()
                self._envelope.sender, self.in_transaction = path, True
        elif code in b"AKQ":
            self.forget_message()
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

    def _store_fields(self, ending: bytes = b"") -> MessageBuffer:
        # Where the space after the colon is not sent to us, it is implied.
        colon = b":" if self.header_space else b": "
        block = b"\n".join([b"", *self._fields, b""]).replace(b"\0", colon)
        for name in map(bytes.lower, _SPAM_FIELD.findall(block)):
            self._spam_headers[name] = self._spam_headers.get(name, 0) + 1
        buffer = self._buffer = self._buffer or MessageBuffer(self._budget)
        # A stray CR ends no header in the copy that Postfix delivers, so it must not in ours.
        fields = to_lf(block[1:]).replace(b"\r", b" ").replace(b"\n", CRLF) + ending
        buffer.append(fields)
        self._head = self._head or fields[:_FIELD_BYTES_AT_ONCE]
        self._fields, self._store_fields_at = [], self._size + _FIELD_BYTES_AT_ONCE
        return buffer

    def _add_body(self, chunk: bytes) -> MessageBuffer:
        buffer = self._buffer if self._in_body and self._buffer else self._store_fields(CRLF)
        self._in_body = True
        if chunk and self._size <= self._limit:
            buffer.append(chunk)
        self._size += len(chunk)
        return buffer

    def _end_message(self, last_chunk: bytes) -> Arrival:
        buffer, envelope = self._add_body(last_chunk), self._envelope
        envelope.queue_id, envelope.login, envelope.client = (
            _text(self._macros.get(name, b"")) for name in _MACRO_NAMES
        )
        envelope.helo, envelope.lacks_received = self._helo, True
        is_whole = self._size <= self._limit
        arrival = Arrival(buffer, envelope, self._spam_headers, is_whole, self._head)
        self._buffer, self._macros = None, {}
        self.forget_message()
        return arrival


def _text(value: bytes) -> str:
    return printable(value.decode(errors="replace"))
