"""Telling from a server's words that it is busy, and has nothing against the request."""

import re

_TEMPORARY = re.compile(
    # RFC 5530, 3. Gmail also sends THROTTLED, and OVERQUOTA for its limits on bandwidth.
    r"\[(?:UNAVAILABLE|INUSE|LIMIT|THROTTLED|OVERQUOTA)\]"
    # Exchange sends no code.
    r"|request is throttled|server unavailable|try again later",
    re.IGNORECASE,
)


def is_temporary(refusal: str) -> bool:
    return bool(_TEMPORARY.search(refusal))
