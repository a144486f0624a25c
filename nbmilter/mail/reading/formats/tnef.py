"""The body and the files inside Outlook's winmail.dat."""

from collections.abc import Iterator

import compressed_rtf  # noqa: F401 (tnefparse would import it anew in each child process.)
from striprtf.striprtf import rtf_to_text
from tnefparse import TNEF

from nbmilter.mail.reading.formats.confinement import Piece

MAX_FILES = 100


def read(data: bytes) -> Iterator[Piece]:
    tnef = TNEF(data, do_checksum=False)
    if tnef.htmlbody or tnef.body:
        body = tnef.htmlbody or tnef.body
        content = body.encode(errors="replace") if isinstance(body, str) else body
        yield Piece("text/html" if tnef.htmlbody else "text/plain", content.rstrip(b"\0"))
    for file in tnef.attachments[:MAX_FILES]:
        yield Piece("application/octet-stream", file.data, file.long_filename())
    # Last, because it is the slowest, and may use up the time.
    if not (tnef.htmlbody or tnef.body) and (rtf := tnef.rtfbody):
        text = rtf_to_text(rtf.decode("latin-1"), errors="replace")  # type: ignore[no-untyped-call]
        yield Piece("text/plain", text.strip("\0").encode(errors="replace"))
