"""The small values that every layer passes around."""

from enum import IntEnum, StrEnum
from typing import Literal

from msgspec import Struct, field


class Label(StrEnum):
    """What a person says a message is."""

    HAM = "ham"
    SPAM = "spam"


class Verdict(StrEnum):
    """What the filter says a message is."""

    HAM = "ham"
    UNSURE = "unsure"
    SPAM = "spam"
    UNTRAINED = "untrained"
    ERROR = "error"


class Action(StrEnum):
    """What is done with a message for a recipient."""

    FORWARD = "forward"
    QUARANTINE = "quarantine"
    REJECT = "reject"


class LessonCounts(Struct, frozen=True):
    """How many lessons a model rests on, now and at its last refit."""

    spam: int = 0
    ham: int = 0
    fitted_spam: int = 0
    fitted_ham: int = 0
    recent_ham_weight: int = 0  # The mean weight of the latest ham lessons.


class Assessment(Struct, frozen=True):
    """A model's opinion of one message, before any policy."""

    evidence: float
    score: float
    probability: float
    ready: bool


class Clue(Struct, frozen=True):
    """A readable token and the points that it adds to the score; ham clues are negative."""

    text: str
    group: str
    share: float


class VoteRank(IntEnum):
    """How much a vote counts against others on the same message."""

    AGREEMENT = 1  # Mail left where it was.
    CORRECTION = 2  # A user moved, marked or released it.
    OPERATOR = 3  # The postmaster said so.


class Vote(Struct, frozen=True):
    """One person's word on one message."""

    label: Label
    user: str
    source: str
    rank: VoteRank = field(name="standing")  # Its key in the export format.
    time: float
    capped: bool = False  # Counts against the user's daily allowance.
    undone: bool = False


class EnvelopePath(Struct, frozen=True):
    """A MAIL or RCPT argument: `wire` and `parameters` as they came, `address` for people."""

    address: str
    wire: bytes
    parameters: tuple[bytes, ...] = ()


class Envelope(Struct):
    """How a message arrived. What a door was not told is empty."""

    sender: EnvelopePath
    recipients: list[EnvelopePath] = []
    client: str = ""  # Its IP address.
    queue_id: str = ""
    helo: str = ""
    login: str = ""  # Only the milter is told of one: XFORWARD cannot carry it.
    lacks_received: bool = False  # Postfix hides its own Received line from a milter.


class SenderRule(Struct, frozen=True):
    """An allow or block entry. `scope` is a recipient, a domain, or "" for the site."""

    sender: str
    scope: str
    allow: bool
    unauthenticated: bool = False


class Finding(Struct, frozen=True):
    """One result of `doctor`."""

    level: Literal["ok", "warn", "fail"]
    topic: str
    text: str
    fix: str = ""
