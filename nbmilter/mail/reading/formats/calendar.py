"""What a calendar invitation says (RFC 5545).

The icalendar library builds every date, rule and time zone, and refuses a faulty file. Only a few
text properties are wanted here, from any file that a calendar program would show.
"""

import re
from itertools import islice

MAX_PROPERTIES = 100

_FOLD = re.compile(rb"\n[ \t]")
_ALARM_OR_PROPERTY = re.compile(
    r"""\n(?i:BEGIN:(VALARM)|END:VALARM|(SUMMARY|DESCRIPTION|LOCATION|COMMENT|URL|ATTACH|X-ALT-DESC)
    ((?>;(?>[^:"\n]++|"[^"\n]*+")*+)?):(.*+))""",
    re.VERBOSE,
)


def unfolded(data: bytes) -> bytes:
    """This comes before decoding, because a fold may split a character."""
    return _FOLD.sub(b"", data)


def read_invitation(calendar: str) -> tuple[str, str]:
    """Return the text of an unfolded calendar, and the HTML that it offers for its description."""
    texts: list[str] = []
    pages: list[str] = []
    is_in_alarm = False
    for found in islice(_ALARM_OR_PROPERTY.finditer(calendar), MAX_PROPERTIES):
        alarm, name, parameters, value = found.groups()
        if not name:
            is_in_alarm = bool(alarm)
        elif not is_in_alarm and "BASE64" not in parameters.upper():
            (pages if name.upper() == "X-ALT-DESC" else texts).append(_unescaped(value))
    return "\n".join(dict.fromkeys(texts)), "".join(pages[:1])


def _unescaped(value: str) -> str:
    value = value.replace("\\\\", "\0").replace("\\n", "\n").replace("\\N", "\n")
    return value.replace("\\,", ",").replace("\\;", ";").replace("\0", "\\")
