"""What an action has to say, carried in a signed cookie to the page that follows it."""

from typing import Literal, NamedTuple

from itsdangerous import BadData, URLSafeSerializer

# Together these keep the cookie within the 4 kB that browsers take.
MOST_NOTICES = 5
_LONGEST_NOTICE_BYTES = 450


class Notice(NamedTuple):
    """One line that reports an action's result."""

    kind: Literal["done", "warning", "problem"]
    text: str
    deletion: str = ""  # With this, the line offers to undo it.


def seal(key: bytes, notices: list[Notice]) -> str:
    short = [
        (kind, text.encode()[:_LONGEST_NOTICE_BYTES].decode(errors="ignore"), deletion)
        for kind, text, deletion in notices[:MOST_NOTICES]
    ]
    return URLSafeSerializer(key, "notice").dumps(short)


def unseal(key: bytes, cookie: str) -> list[Notice]:
    try:
        sealed = URLSafeSerializer(key, "notice").loads(cookie.encode(errors="replace"))
    except BadData:
        return []
    return [Notice(*it) for it in sealed]
