"""The small values that every layer passes around."""

from enum import StrEnum

from msgspec import Struct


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
    FORWARD = "forward"
    QUARANTINE = "quarantine"
    REJECT = "reject"


class Census(Struct, frozen=True):
    """How many lessons a model rests on, now and at its last refit."""

    spam: int = 0
    ham: int = 0
    fitted_spam: int = 0
    fitted_ham: int = 0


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
