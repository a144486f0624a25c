"""SMTP replies, kept as the bytes that they came as."""

import re

from msgspec import Struct

from nbmilter.errors import PeerError
from nbmilter.text import printable

_REPLY = re.compile(rb"(?>[2-5]\d\d-[^\n]*\n)*+([2-5]\d\d)(?: [^\n]*|\r?)\n")
_UNFINISHED = re.compile(rb"(?>[2-5]\d\d-[^\n]*\n)*+[^\n]*")
_LONGEST_REPLY = 64 * 1024


class Reply(Struct, frozen=True):
    """One reply, of one or more lines (RFC 5321, 4.2.1)."""

    code: int
    text: bytes  # Every line, with its code, and without the last line end.

    @property
    def accepts(self) -> bool:
        return 200 <= self.code < 300

    def extensions(self) -> dict[bytes, list[bytes]]:
        """Read an EHLO reply (RFC 5321, 4.1.1.1): each keyword, with its parameters."""
        lines = (line[4:].upper().split() for line in self.text.splitlines()[1:])
        return {words[0]: words[1:] for words in lines if words}

    def __str__(self) -> str:
        return printable(self.text.decode(errors="replace"))


def take_reply(buffer: bytearray) -> Reply | None:
    """Consume one reply, or return None until it is whole."""
    if found := _REPLY.match(buffer):
        reply = Reply(int(found[1]), bytes(found[0].rstrip(b"\r\n")))
        del buffer[: found.end()]
        return reply
    if len(buffer) > _LONGEST_REPLY or not _UNFINISHED.fullmatch(buffer):
        raise PeerError(f"it does not speak SMTP: {bytes(buffer[:60])!r}")
    return None
