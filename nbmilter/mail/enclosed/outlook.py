"""Rebuilding a message from an Outlook .msg file ([MS-OXMSG]). Its attachments are left out."""

import base64
import io
import re
from email.utils import quote

import olefile

from nbmilter.mail.reading.encodings import decode_text
from nbmilter.mail.reading.parts import read_parts
from nbmilter.mail.wire import CRLF, to_crlf

# Property ids, from [MS-OXPROPS].
_TRANSPORT_HEADERS, _SUBJECT, _BODY, _HTML = "007D", "0037", "1000", "1013"
_SENDER_NAME, _SENDER_SMTP_ADDRESS, _SENDER_ADDRESS = "0C1A", "5D01", "0C1F"
_WANTED = (
    *(_TRANSPORT_HEADERS, _SUBJECT, _BODY, _HTML),
    *(_SENDER_NAME, _SENDER_SMTP_ADDRESS, _SENDER_ADDRESS),
)
_UNICODE, _EIGHT_BIT, _BINARY = "001F", "001E", "0102"
_EXCHANGE_BANNER = re.compile(r"\AMicrosoft Mail Internet Headers.*\n")


def message_in_outlook_file(data: bytes) -> bytes | None:
    """Return None if the file is damaged, or has neither a plain nor an HTML body."""
    try:
        with olefile.OleFileIO(io.BytesIO(data)) as file:
            found = {name: _property(file, name, len(data)) for name in _WANTED}
    except Exception:  # The library has no one error for a damaged file.
        return None
    if not (body := found[_HTML] or found[_BODY]):
        return None
    headers = _EXCHANGE_BANNER.sub("", found[_TRANSPORT_HEADERS]) or _made_up_headers(found)
    fields = [
        b"%b:%b\r\n" % (it.name, it.value)
        for it in read_parts(to_crlf(headers.encode())).fields()
        if not it.name.lower().startswith(b"content-")
    ]
    subtype = b"html" if found[_HTML] else b"plain"
    fields.append(b"Content-Type: text/%b; charset=utf-8\r\n" % subtype)
    fields.append(b"Content-Transfer-Encoding: base64\r\n")
    return b"".join(fields) + CRLF + to_crlf(base64.encodebytes(body.encode()))


def _property(file: olefile.OleFileIO, name: str, most_bytes: int) -> str:
    for kind in (_UNICODE, _EIGHT_BIT, _BINARY):
        stream = f"__substg1.0_{name}{kind}"
        if file.exists(stream) and file.get_size(stream) <= most_bytes:
            value = file.openstream(stream).read()
            text = value.decode("utf-16-le", "replace") if kind == _UNICODE else None
            return (text or decode_text(value, "")).rstrip("\0")
    return ""


def _made_up_headers(found: dict[str, str]) -> str:
    """Mail that never left Exchange has no Internet headers."""
    address = found[_SENDER_SMTP_ADDRESS] or found[_SENDER_ADDRESS]
    lines = f'From: "{quote(found[_SENDER_NAME])}" <{address}>', f"Subject: {found[_SUBJECT]}"
    return "".join(" ".join(line.split()) + "\r\n" for line in lines)
