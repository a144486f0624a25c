"""Tell what an attachment is. Its type is often generic, so its name and first bytes count too."""

import re
from collections.abc import Callable
from enum import StrEnum


class Format(StrEnum):
    """What can be read. The last three name the modules that read them."""

    TEXT = "text"
    HTML = "html"
    CALENDAR = "calendar"
    MESSAGE = "message"
    ADDRESSES = "addresses"
    PDF = "pdf"
    SMIME = "smime"
    TNEF = "tnef"


_BY_TYPE = {
    "application/ics": Format.CALENDAR,
    "application/ms-tnef": Format.TNEF,
    "application/pdf": Format.PDF,
    "application/pkcs7-mime": Format.SMIME,
    "application/vnd.ms-tnef": Format.TNEF,
    "application/x-pkcs7-mime": Format.SMIME,
    "application/xhtml+xml": Format.HTML,
    "image/svg+xml": Format.HTML,
    "message/rfc822": Format.MESSAGE,
    "text/calendar": Format.CALENDAR,
    "text/html": Format.HTML,
    "text/uri-list": Format.ADDRESSES,
    "text/x-vcalendar": Format.CALENDAR,
}
_BY_EXTENSION = {
    **dict.fromkeys(("htm", "html", "shtm", "shtml", "svg", "xht", "xhtml"), Format.HTML),
    **dict.fromkeys(("eml", "mht", "mhtml"), Format.MESSAGE),
    **dict.fromkeys(("ics", "vcs"), Format.CALENDAR),
    "p7m": Format.SMIME,
    "pdf": Format.PDF,
    "txt": Format.TEXT,
}
_OPENING_BYTES = 300
_BY_OPENING = re.compile(
    rb"""(?ix) (?P<tnef>\x78\x9f\x3e\x22) | (?:\xef\xbb\xbf)? \s*+ (?:
    (?P<pdf>%PDF-) | (?P<calendar>BEGIN:VCALENDAR)
    | (?P<html>(?><[?!][^>]*+>\s*+)*+<(?:html|head|body|svg|script|meta|div|p|a|table)[\s>])
    | (?P<message>(?:received|return-path|delivered-to|from|subject|mime-version|message-id):) )"""
)


def named_format(content_type: str, filename: str) -> Format | None:
    if known := _BY_TYPE.get(content_type):
        return known
    _, dot, extension = filename.lower().rpartition(".")
    if dot and extension in _BY_EXTENSION:
        return _BY_EXTENSION[extension]
    return Format.TEXT if is_text_type(content_type) else None


def format_by_opening(decoded: Callable[[int], bytes]) -> Format | None:
    found = _BY_OPENING.match(decoded(_OPENING_BYTES))
    return Format(found.lastgroup or "") if found else None


def is_text_type(content_type: str) -> bool:
    return content_type.startswith("text") or "/" not in content_type
