"""What a signal is given, and what it may answer."""

from collections.abc import Callable
from enum import Enum, auto
from typing import Protocol

from msgspec import Struct

from nbmilter.mail.extract import Extract
from nbmilter.records import Envelope

ANYONE = ""
"""The recipient of a message that is checked without an envelope."""


class Inspection(Struct):
    """A message as it arrived, and as it was read. `raw` is empty if only the extract is left."""

    raw: bytes
    extract: Extract
    envelope: Envelope


class Effect(Enum):
    """What an adjustment does to the model's score."""

    PASS = auto()  # The message is ham, at this score.
    FLAG = auto()  # It is spam, at this score or at the line. The thresholds decide the action.


class Adjustment(Struct, frozen=True):
    """A signal's word for one recipient. The header, the log and the page all show `reason`."""

    reason: str
    effect: Effect
    points: float


AdjustmentFor = Callable[[str], Adjustment | None]
"""Takes a recipient's address."""


class Signal(Protocol):
    """Something besides the model that has a say in a message's score."""

    def examine(self, inspection: Inspection) -> AdjustmentFor | None:
        """Look at a message once. Return None if there is nothing to say to any recipient."""
