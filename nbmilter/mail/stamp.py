"""The X-Spam headers: ours go on, everyone else's come off, and no other byte changes.

The one exception is a subject tag, if the operator has set one.
"""

import re

from msgspec import Struct

from nbmilter import __version__
from nbmilter.mail.subject_tag import TAG_HEADER, tag_subject, with_subject
from nbmilter.mail.wire import CRLF, FIELD_VALUE, header_length, header_slices
from nbmilter.records import Verdict

Header = tuple[bytes, bytes]
Pieces = list[bytes | memoryview]

DIGEST_HEADER = "X-Nbmilter-Digest"
SPAM_HEADER_NAME = re.compile(rb"x-spam(?:-[!-9;-~]*)?(?=[ \t]*(?::|\Z))", re.IGNORECASE)
_SPAM_HEADER = re.compile(rb"\n" + SPAM_HEADER_NAME.pattern + FIELD_VALUE, re.IGNORECASE)
_MBOX_LINES = re.compile(rb"(?>>*From (?![ \t]*:)[^\n]*\n)*+")
_OUR_VERDICT = re.compile(
    rb"\nX-(?:Spam-Status: (?:Yes|No),|Nbmilter-Observed:) score=\S+ required=\S+"
    rb"\s+verdict=(ham|unsure|spam|untrained|error)\b"
)
_MOST_STARS = 50


class Stamp(Struct, frozen=True):
    """What the headers say about one message."""

    id: str
    verdict: Verdict
    score: float
    required: float
    probability: float
    reason: str = ""
    subject_tag: str = ""

    def summary(self) -> str:
        score = self.shown_score()
        return (
            f"score={score:.1f} required={self.required:.1f} verdict={self.verdict} "
            f"probability={self.probability:.4f}{self.reason and ' reason='}{self.reason}"
        )

    def shown_score(self) -> float:
        """Round to one decimal, but never up to the line: rules compare the two numbers."""
        shown = round(self.score, 1) + 0.0  # Adding zero turns -0.0 into 0.0.
        return shown - 0.1 if self.score < self.required <= shown else shown

    def headers(self, host: str) -> list[Header]:
        is_spam = self.verdict is Verdict.SPAM
        score = self.shown_score()
        headers = [
            (b"X-Spam-Status", f"{'Yes' if is_spam else 'No'}, {self.summary()}".encode()),
            (b"X-Spam-Score", b"%.1f" % score),
            (b"X-Spam-Level", b"*" * min(int(score), _MOST_STARS)),
            (b"X-Spam-Checker-Version", f"nbmilter {__version__} on {host}".encode()),
            (b"X-Spam-Id", self.id.encode()),
        ]
        if self.subject_tag:
            headers.append((TAG_HEADER, self.subject_tag.encode()))
        return [(b"X-Spam-Flag", b"YES"), *headers] if is_spam else headers

    def observation(self) -> list[Header]:
        return [(b"X-Nbmilter-Observed", f"{self.summary()} id={self.id}".encode())]


def stamp_message(message: bytes, headers: list[Header], *, strip: bool = True) -> Pieces:
    """Return a CRLF message with `headers` on top, in pieces so that its body is not copied."""
    body_start = header_length(message)
    block = message[:body_start]
    if strip and b"x-spam" in block.lower():
        block = b"".join([_SPAM_HEADER.sub(b"", it)[1:] for it in header_slices(block, body_start)])
    headers, subject = tag_subject(block, headers)
    if subject is not None:
        block = with_subject(block, subject)
    ours = b"".join([b"%b: %b\r\n" % header for header in headers])
    # Postfix accepts an mbox "From " line only at the very top; lower down it ends the headers.
    top = _MBOX_LINES.match(block).end()  # type: ignore[union-attr]
    if ours and block[top : top + 1] in (b" ", b"\t"):
        ours += CRLF  # The sender's line would otherwise continue our last header.
    return [block[:top] + ours + block[top:], memoryview(message)[body_start:]]


def stamped_verdict(message: bytes) -> Verdict | None:
    """Return what we said about a delivered message, if it passed through this filter."""
    found = _OUR_VERDICT.search(b"\n" + message[: header_length(message)])
    return Verdict(found[1].decode()) if found else None
