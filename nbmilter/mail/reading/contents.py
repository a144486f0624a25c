"""Sort a message's parts into those that a mail reader shows and those that it attaches."""

from collections.abc import Callable
from typing import NamedTuple

from nbmilter.mail.reading.formats.recognition import Format, is_text_type, named_format
from nbmilter.mail.reading.parts import MAX_DEPTH, Part

MAX_NAMED_PARTS = 100
MAX_ATTACHED_MESSAGES = 100
MAX_ENCODED_MESSAGE_BYTES = 2 << 20

_SHORTEST_SURELY_FILLED = 1000
_NEVER_READ = ("image/", "audio/", "video/", "message/")


class Content(NamedTuple):
    """A part, or a file found inside one, that has not been decoded and may never need to be."""

    format: Format | None
    """None until its first bytes have been looked at."""
    is_shown: bool
    decoded: Callable[[int | None], bytes]
    size: int
    part: Part | None = None


class Contents:
    """What a message holds, attached messages included."""

    def __init__(self, message: Part) -> None:
        self.message = message
        self.types: list[str] = []
        """The type of each part, with the charset and the encoding of a text."""
        self.filenames: list[str] = []
        self.part_count = 0
        self.is_cut = False
        self._messages_left = MAX_ATTACHED_MESSAGES
        self._decoded_bytes_left = MAX_ENCODED_MESSAGE_BYTES
        self.all = self._contents_of(message, 0)

    def add_filename(self, name: str) -> None:
        if name and len(self.filenames) < MAX_NAMED_PARTS:
            self.filenames.append(name)

    def of_message(self, content: Content) -> list[Content]:
        """Open a message that was found in an attachment."""
        if content.part:
            return self._of_attached(content.part, 0)
        self._messages_left -= 1
        if self._messages_left < 0:
            return []
        return self._contents_of(self.message.read_enclosed(content.decoded(None)), 0)

    def _contents_of(self, part: Part, depth: int) -> list[Content]:
        self.part_count += 1
        kind, filename = part.content_type, part.filename
        is_text = is_text_type(kind)
        self.add_filename(filename)
        if len(self.types) < MAX_NAMED_PARTS:
            self.types.append(
                f"{kind} {part.charset} {part.encoding}".rstrip() if is_text else kind
            )
        if part.children:
            inside = [it for child in part.children for it in self._contents_of(child, depth + 1)]
            return _shown_version(inside) if kind == "multipart/alternative" else inside
        size = part.end - part.body_start
        if size < _SHORTEST_SURELY_FILLED and not part.message[part.body_start : part.end].strip():
            return []
        # A multipart whose boundary is nowhere to be found is shown as it is.
        is_prose = kind.startswith(("text/plain", "text/html", "multipart")) or "/" not in kind
        if is_prose and part.disposition != "attachment":
            format = Format.HTML if kind == "text/html" else Format.TEXT
            return [Content(format, True, part.decoded, size, part)]
        if part.is_message:
            return self._of_attached(part, depth)
        named = named_format(kind, filename)
        if not named and kind.startswith(_NEVER_READ):
            return []
        if named is Format.SMIME and "enveloped" in part.parameters.get("smime-type", "").lower():
            return []
        return [Content(named, named in (Format.CALENDAR, Format.SMIME), part.decoded, size, part)]

    def _of_attached(self, part: Part, depth: int) -> list[Content]:
        self._messages_left -= 1
        if self._messages_left < 0 or depth >= MAX_DEPTH:
            self.is_cut = True
            return [Content(Format.TEXT, True, part.decoded, part.end - part.body_start, part)]
        attached = part.attached_message(self._decoded_bytes_left)
        if attached.message is not part.message:
            self._decoded_bytes_left -= len(attached.message)
            self.is_cut |= not self._decoded_bytes_left
        return self._contents_of(attached, depth + 1)


def _shown_version(versions: list[Content]) -> list[Content]:
    """Beside HTML, the plain version is not shown, and is the cheapest place for padding."""
    if any(it.format is Format.HTML and it.is_shown for it in versions):
        return [it for it in versions if not (it.format is Format.TEXT and it.is_shown)]
    return versions
