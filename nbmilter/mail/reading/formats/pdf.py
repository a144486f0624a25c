"""The links and the opening text of a PDF file."""

import ctypes
from collections.abc import Iterator
from itertools import islice

import pypdfium2
from pypdfium2 import raw as pdfium

from nbmilter.mail.reading.formats.confinement import Piece

MAX_PAGES = 3
MAX_TEXT_CHARS = 3000
MAX_LINKS = 100
MAX_ADDRESS_BYTES = 2000


def read(data: bytes) -> Iterator[Piece]:
    document = pypdfium2.PdfDocument(data)
    room = MAX_TEXT_CHARS
    for page in islice(document, MAX_PAGES):
        yield Piece("text/uri-list", b"\n".join(islice(_addresses(document, page), MAX_LINKS)))
        text = page.get_textpage().get_text_bounded()[:room]
        yield Piece("text/plain", text.encode(errors="replace"))
        if not (room := room - len(text)):
            return


def _addresses(document: pypdfium2.PdfDocument, page: pypdfium2.PdfPage) -> Iterator[bytes]:
    position, link = ctypes.c_int(0), pdfium.FPDF_LINK()
    while pdfium.FPDFLink_Enumerate(page, position, link):
        address = ctypes.create_string_buffer(MAX_ADDRESS_BYTES)
        action = pdfium.FPDFLink_GetAction(link)
        if pdfium.FPDFAction_GetURIPath(document, action, address, len(address)):
            yield address.value
