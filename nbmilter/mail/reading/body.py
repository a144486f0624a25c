"""Work out what a reader of the message would see."""

import re
from collections.abc import Iterable
from functools import cached_property
from importlib import import_module
from typing import NamedTuple

from nbmilter.mail.reading.charsets import named_charset
from nbmilter.mail.reading.contents import Content, Contents
from nbmilter.mail.reading.formats import calendar
from nbmilter.mail.reading.formats.confinement import Confinement
from nbmilter.mail.reading.formats.recognition import Format, format_by_opening, named_format
from nbmilter.mail.reading.html.markup import PageReader
from nbmilter.mail.reading.lengths import MAX_TEXT_CHARS as MAX_TEXT_CHARS
from nbmilter.mail.reading.links import Links
from nbmilter.mail.reading.parts import MAX_NAME_CHARS
from nbmilter.mail.reading.plain import MAX_SPACE_BYTES, split_files, unflowed
from nbmilter.mail.wire import to_lf

MAX_DISPLAYED_CHARS = 100_000
MAX_HIDDEN_CHARS = 1000
SHORTEST_LETTER_CHARS = 100
# These hold for all the parts of a message together. The first is there for what is not text.
MAX_DECODED_BYTES = 32 << 20
MAX_PAGE_BYTES = 500_000
MAX_PLAIN_BYTES = 100_000
MAX_CONTENTS = 300

# What the costliest markup and parts take to read.
_SECONDS_A_PAGE_BYTE = 0.5e-6
_SECONDS_A_PART = 100e-6
_ANY_FILE = "application/octet-stream"
_CHARSET_WITHIN_BYTES = 2000
_SIGNATURE = re.compile(r"(?m)^[A-Za-z0-9+/]{60,76}\n(?>[A-Za-z0-9+/=]{1,76}\n)*+")
_BLANK_LINES = re.compile(r"\n{3,}+")


class Body(NamedTuple):
    """What is read of a message's body. `Extract` describes the fields."""

    text: str
    hidden: str
    links: list[str]
    pretended_links: list[str]
    is_cut: bool


def read_body(contents: Contents, *, keep_layout: bool = False) -> Body:
    reader = _BodyReader(contents, keep_layout)
    reader.read(contents.all)
    # Attachments are a cheap place for padding, but under a bare note they are the message.
    if reader.length < SHORTEST_LETTER_CHARS:
        reader.read_attachments()
    return reader.body()


class _BodyReader:
    def __init__(self, contents: Contents, keep_layout: bool) -> None:
        self.length = 0
        self._contents = contents
        self._keep_layout = keep_layout
        self._limit = MAX_DISPLAYED_CHARS if keep_layout else MAX_TEXT_CHARS
        self._links = Links()
        self._pages: PageReader | None = None
        self._confinement: Confinement | None = None
        self._texts: list[str] = []
        self._hidden: list[str] = []
        self._attached: list[Content] = []
        self._pdfs: list[Content] = []
        self._is_cut = False
        self._contents_left = MAX_CONTENTS
        self._decoded_bytes_left = MAX_DECODED_BYTES
        self._page_bytes_left = MAX_PAGE_BYTES
        self._plain_bytes_left = MAX_PLAIN_BYTES

    def read(self, contents: Iterable[Content]) -> None:
        """Read those that are shown, and put the others by."""
        for content in contents:
            if content.is_shown:
                self._read(content)
            else:
                self._attached.append(content)

    def read_attachments(self) -> None:
        for content in self._attached:  # Reading one may add those inside it.
            self._read(content)
        for content in self._pdfs:  # Last, because they get the time that the rest has left.
            self._read_file(content, Format.PDF)

    def body(self) -> Body:
        text = ("\n\n" if self._keep_layout else "\n").join(self._texts)
        hidden = " ".join(" ".join(self._hidden).split(None, MAX_HIDDEN_CHARS))
        is_cut = (
            self._is_cut
            or len(text) > self._limit
            or self._contents.is_cut
            or "too-many-parts" in self._contents.message.defects
            or bool(self._pages and self._pages.limits.is_exceeded)
        )
        links = self._links
        return Body(
            text[: self._limit], hidden[:MAX_HIDDEN_CHARS], links.hosts, links.pretended, is_cut
        )

    def _read(self, content: Content) -> None:
        self._contents_left -= 1
        if self._contents_left < 0:
            self._is_cut = True
            return
        match content.format or format_by_opening(content.decoded):
            case Format.TEXT:
                self._read_plain(content)
            case Format.HTML:
                self._read_page(self._bytes_of(content), _charset_of(content))
            case Format.CALENDAR:
                self._read_invitation(content)
            case Format.MESSAGE:
                self.read(self._contents.of_message(content))
            case Format.ADDRESSES:
                self._links.add(content.decoded(MAX_PLAIN_BYTES).decode(errors="replace").split())
            case Format.PDF:
                self._pdfs.append(content)
            case Format.SMIME | Format.TNEF as format:
                self._read_file(content, format)

    def _decode(self, data: bytes, charset: str) -> str:
        if not charset and not data.isascii():
            charset = self._first_charset
        return self._contents.message.decoder.decode(data, charset)

    @cached_property
    def _first_charset(self) -> str:
        return self._contents.message.first_charset

    def _bytes_of(self, content: Content) -> bytes:
        data = content.decoded(self._decoded_bytes_left)
        self._decoded_bytes_left -= len(data)
        self._is_cut |= not self._decoded_bytes_left
        return data

    def _read_plain(self, content: Content) -> None:
        whole = self._bytes_of(content)
        data, files = split_files(whole, self._plain_bytes_left)
        self._plain_bytes_left = max(self._plain_bytes_left - len(data), 0)
        text_size = len(whole) - sum(file.size for file in files)
        self._is_cut |= not self._plain_bytes_left or text_size > MAX_SPACE_BYTES
        text = self._decode(data, _charset_of(content))
        if content.part and content.part.is_flowed:
            delete_space = content.part.parameters.get("delsp", "").lower() == "yes"
            # Otherwise lines are only broken between words, which changes no token.
            if delete_space or self._keep_layout:
                text = unflowed(text, delete_space=delete_space)
        self._add(text)
        for file in files:
            name = self._decode(file.name, "").strip()[-MAX_NAME_CHARS:]
            self._contents.add_filename(name)
            self._attached.append(
                Content(named_format(_ANY_FILE, name), False, file.decoded, file.size)
            )

    def _read_page(self, data: bytes, charset: str) -> None:
        self._pages = self._pages or PageReader(self._links, keep_layout=self._keep_layout)
        data = self._pages.limits.without_bulk(to_lf(data), self._page_bytes_left)
        self._page_bytes_left = max(self._page_bytes_left - len(data), 0)
        if not charset and not data.isascii():
            charset = named_charset(data[:_CHARSET_WITHIN_BYTES])
        page = self._pages.read(self._decode(data, charset))
        self._add(page.visible)
        self._hidden.append(page.hidden)

    def _read_invitation(self, content: Content) -> None:
        data = to_lf(content.decoded(2 * self._plain_bytes_left))[: self._plain_bytes_left]
        self._plain_bytes_left -= len(data)
        text, page = calendar.read_invitation(
            self._decode(calendar.unfolded(data), _charset_of(content))
        )
        # Most invitations repeat their description in the letter.
        said = set("\n".join(self._texts)[: self._limit].split("\n"))
        self._add("\n".join(line for line in text.split("\n") if line.strip() not in said))
        if page:
            self._read_page(page.encode(), "utf-8")

    def _read_file(self, content: Content, format: Format) -> None:
        # The libraries are slow to import, so each is loaded when the first such file comes.
        read = import_module(f"nbmilter.mail.reading.formats.{format}").read
        self._confinement = self._confinement or Confinement()
        pieces, is_finished = self._confinement.run(
            lambda: read(content.decoded(None)), content.size, self._most_seconds_spent()
        )
        self._is_cut |= not is_finished
        for piece in pieces:
            name = piece.filename[-MAX_NAME_CHARS:]
            self._contents.add_filename(name)
            found = named_format(piece.content_type, name)
            self.read([Content(found, not name, piece.decoded, len(piece.content))])

    def _most_seconds_spent(self) -> float:
        """Go by sizes and not by the clock, which would count a library's loading too."""
        page_bytes = MAX_PAGE_BYTES - self._page_bytes_left
        return page_bytes * _SECONDS_A_PAGE_BYTE + self._contents.part_count * _SECONDS_A_PART

    def _add(self, text: str) -> None:
        self._links.add_from_text(text)
        if self.length > self._limit:
            return
        if self._keep_layout:
            text = _BLANK_LINES.sub("\n\n", "\n".join(map(str.rstrip, text.split("\n")))).strip(
                "\n"
            )
        else:
            if "-----BEGIN" in text:
                text = _SIGNATURE.sub("", text)
            opening = _squeezed(text[: 2 * self._limit])
            is_enough = len(opening) > self._limit or len(text) <= 2 * self._limit
            text = opening if is_enough else _squeezed(text)
        if text:
            self._texts.append(text)
            self.length += len(text)


def _squeezed(text: str) -> str:
    """Join the lines that have text, so that a template's indentation uses up none of the limit."""
    return "\n".join(filter(None, map(str.strip, text.split("\n"))))


def _charset_of(content: Content) -> str:
    return content.part.charset if content.part else ""
