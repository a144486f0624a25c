"""The parameters of Content-Type and Content-Disposition (RFC 2045, 5.1 and RFC 2231)."""

import re
from itertools import islice
from urllib.parse import unquote_to_bytes

MAX_PARAMETERS = 40

# Some senders part parameters with a space alone, and some leave spaces in an unquoted name.
_PARAMETER = re.compile(
    rb"""(?x) [;\s] ([\w.-]{1,40}+) (?:\*(\d{1,3}+))? (\*)? \s*+ = \s*+
    (?: " ((?>[^"\\]++|\\.)*+) "? | ((?>[^;\s]++|[ \t]++(?![\w.*-]{1,40}+=|\())*+) )"""
)
_FOLD = re.compile(rb"\r?\n")
# Only these, because Windows programs put unescaped paths in file names.
_ESCAPED = re.compile(rb'\\(["\\])')


def read_parameters(field: bytes) -> dict[str, tuple[bytes, str]]:
    """Return each parameter's bytes, and the charset that it names for them, if it does."""
    plain: dict[str, tuple[bytes, str]] = {}
    sections: dict[str, dict[int, tuple[bytes, bool]]] = {}
    for found in islice(_PARAMETER.finditer(field), MAX_PARAMETERS):
        name, number, star, quoted, bare = found.groups(b"")
        value = quoted or bare.rstrip()
        if b"\\" in value or b"\n" in value:
            value = _ESCAPED.sub(rb"\1", _FOLD.sub(b"", value))
        key = name.lower().decode()
        if number or star:
            sections.setdefault(key, {}).setdefault(int(number or 0), (value, bool(star)))
        else:
            plain.setdefault(key, (value, ""))
    for key, numbered in sections.items():
        plain[key] = _joined([section for _, section in sorted(numbered.items())])
    return plain


def _joined(sections: list[tuple[bytes, bool]]) -> tuple[bytes, str]:
    charset = b""
    first, is_encoded = sections[0]
    if is_encoded and first.count(b"'") >= 2:
        charset, _language, first = first.split(b"'", 2)
        sections[0] = first, True
    value = b"".join(unquote_to_bytes(text) if encoded else text for text, encoded in sections)
    return value, charset.lower().decode("latin-1")
