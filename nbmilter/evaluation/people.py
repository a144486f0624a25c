"""The people of a simulated site: who gets each message, and what they do with it."""

import random
from enum import Enum, auto
from zlib import crc32

from msgspec import Struct

from nbmilter.mail.addresses import header_addresses
from nbmilter.mail.wire import raw_values
from nbmilter.records import Label


class Habits(Struct, frozen=True):
    """How many people there are, and the share of each kind of mail that they act on."""

    people: int = 20
    junk_missed_spam: float = 0.5
    read_missed_spam: float = 0.05  # Of that which they do not move.
    rescue_flagged_ham: float = 0.7
    read_passed_ham: float = 0.6


class Handling(Enum):
    """What a recipient does with a message on the day that it arrives."""

    IGNORE = auto()
    READ = auto()
    JUNK = auto()
    RESCUE = auto()


class People:
    """Makes one throw for each message, whatever its verdict, so all filters meet the same luck."""

    def __init__(self, habits: Habits, seed: int, domain: str) -> None:
        self._habits = habits
        self._chance = random.Random(seed)
        self._domain = domain

    def recipient_of(self, message: bytes) -> str:
        author = "".join(header_addresses(",".join(raw_values(message, "From")))[:1])
        return f"person{crc32(author.encode()) % self._habits.people}@{self._domain}"

    def handle(self, label: Label, *, flagged: bool) -> Handling:
        habits, throw = self._habits, self._chance.random()
        if label is Label.HAM and flagged:
            return Handling.RESCUE if throw < habits.rescue_flagged_ham else Handling.IGNORE
        if label is Label.HAM:
            return Handling.READ if throw < habits.read_passed_ham else Handling.IGNORE
        if flagged:
            return Handling.IGNORE
        if throw < habits.junk_missed_spam:
            return Handling.JUNK
        is_read = 1 - throw <= (1 - habits.junk_missed_spam) * habits.read_missed_spam
        return Handling.READ if is_read else Handling.IGNORE
