"""Keep the bytes of attachments away from every search and copy that reading a message takes.

A boundary has a hyphen, a header has a colon, and prose has spaces. So a stretch with none of them,
after an empty line, is encoded content of one part, and a short mark can stand in for it. Looking
for one byte is many times faster than any other search.
"""

import os
import re
from collections.abc import Iterator

from nbmilter.mail.wire import BLANK_LINE, to_lf

_SHORTEST_STRETCH = 4096
# Random, so that no sender can write it.
_MARK = os.urandom(12).hex().encode()
_MARKED = re.compile(_MARK + rb"(\d+)to(\d+)")


class Bulk:
    def __init__(self, message: bytes) -> None:
        self._message = message
        pieces, position = [], 0
        for start, end in _stretches(message):
            pieces += [message[position:start], b"%b%dto%d\n" % (_MARK, start, end)]
            position = end
        self._has_marks = bool(pieces)
        self.outline = b"".join([*pieces, message[position:]])
        """The message, with marks."""

    def restore(self, content: bytes, limit: int) -> bytes:
        """Return the first `limit` bytes of a piece of the outline, as the message has them."""

        def stretch(mark: re.Match[bytes]) -> bytes:
            start, end = int(mark[1]), int(mark[2])
            # Twice the limit, because line ends may shrink.
            return to_lf(self._message[start : min(end, start + 2 * limit + 2)]).removesuffix(b"\n")

        return (_MARKED.sub(stretch, content) if self._has_marks else content)[:limit]


def _stretches(message: bytes) -> Iterator[tuple[int, int]]:
    """Yield runs of whole lines. Some that are barely long enough fall between two probes."""
    probe = 0
    while probe + _SHORTEST_STRETCH <= len(message):
        end = message.find(b"-", probe)
        end = len(message) if end < 0 else end
        if end - probe >= _SHORTEST_STRETCH:
            start = message.rfind(b"-", 0, probe) + 1
            last_line = message.rfind(b"\n", start, end) + 1
            start = max(start, *(message.rfind(byte, start, last_line) for byte in b": "))
            blank = BLANK_LINE.search(message, start, last_line)
            if blank and last_line - blank.end() >= _SHORTEST_STRETCH:
                yield blank.end(), last_line
        probe = end + _SHORTEST_STRETCH
