"""DATA in bulk, both ways, with no loop over lines and no I/O.

Only CRLF.CRLF ends a message (RFC 5321, 4.1.1.4). Stray line ends become CRLF before dots are
stuffed again, so no server behind us can find an end where we saw none.
"""

import re
from collections.abc import Iterator

import numpy as np

from nbmilter.filtering.buffers import MessageBuffer
from nbmilter.mail.stamp import Pieces
from nbmilter.mail.wire import CRLF, to_crlf

_END = b"\r\n.\r\n"
# These skip from one line feed to the next, at twice the speed of bytes.replace.
_STUFFED_DOT = re.compile(rb"\n\.(?<=\r\n\.)")
_LEADING_DOT = re.compile(rb"\n\.")
_SLICE_BYTES = 256 * 1024
_SEARCHED_AFTER_A_DOT = 8192


class DataReader:
    """Undoes dot-stuffing (RFC 5321, 4.5.2), and passes the message on to `buffer`."""

    def __init__(self, limit: int, buffer: MessageBuffer | None = None) -> None:
        self.size = 0
        self._limit = limit
        self._buffer = buffer or MessageBuffer()
        # The DATA command's own line end lets the first line be treated like any other.
        self._unread = CRLF
        self._to_skip = len(CRLF)

    @property
    def is_too_large(self) -> bool:
        return self.size > self._limit

    def feed(self, chunk: bytes) -> bytes | None:
        """Return None until the message has ended, and then whatever followed it."""
        data = self._unread + chunk
        end = data.find(_END, max(_first_dot_line(data) - len(CRLF), 0))
        if end >= 0:
            self._take(data[: end + len(CRLF)])
            return data[end + len(_END) :]
        # Keep back what may be the start of the end, and never part CR, LF and a dot.
        cut = max(len(data) - (len(_END) - 1), 0)
        cut -= 1 if data.endswith(b"\r", 0, cut) else 2 * data.endswith(CRLF, 0, cut)
        self._unread = data[cut:]
        self._take(data[:cut])
        return None

    def message(self) -> bytes:
        return self._buffer.content()

    def _take(self, data: bytes) -> None:
        if not data:
            return
        if _first_dot_line(data) < len(data):
            data = _STUFFED_DOT.sub(b"\n", data)
        piece = (to_crlf(data) if _has_stray_line_end(data) else data)[self._to_skip :]
        self._to_skip = 0
        self.size += len(piece)
        if self.is_too_large:
            self._buffer.discard()
        else:
            self._buffer.append(piece)


def transmission(message: Pieces) -> Iterator[bytes]:
    """Yield a CRLF message as DATA: stuffed, ended, and in one write if it is small."""
    ready, at_line_start = b"", True
    for piece in message:
        for start in range(0, len(piece), _SLICE_BYTES):
            if len(ready) >= _SLICE_BYTES:
                yield ready
                ready = b""
            part = bytes(piece[start : start + _SLICE_BYTES])
            if at_line_start and part.startswith(b"."):
                ready += b"."
            ready += _LEADING_DOT.sub(b"\n..", part) if _first_dot_line(part) < len(part) else part
            at_line_start = part.endswith(b"\n")
    yield ready + (b".\r\n" if at_line_start else _END)


def _has_stray_line_end(data: bytes) -> bool:
    """Few messages have one, and looking takes a fraction of the time that mending does."""
    codes = np.frombuffer(data, np.uint8)
    is_unpaired = (codes[:-1] == ord("\r")) != (codes[1:] == ord("\n"))
    return data.startswith(b"\n") or data.endswith(b"\r") or bool(np.count_nonzero(is_unpaired))


def _first_dot_line(data: bytes) -> int:
    """Return where a dot first follows a line feed, or the length.

    Attachments have no dots, and looking for one byte crosses them many times as fast as for two.
    """
    searched = 1
    while (dot := data.find(b".", searched)) >= 0:
        searched = dot + _SEARCHED_AFTER_A_DOT
        if found := _LEADING_DOT.search(data, dot - 1, searched):
            return found.end() - 1
    return len(data)
