"""The id that a message's header, log line, history entry and held copy share.

It is the time in milliseconds and 36 random bits, so ids sort by arrival. It is not a secret.
"""

from random import getrandbits


def new_id(now: float) -> str:
    return f"{int(now * 1000):011x}{getrandbits(36):09x}"


def first_id_at(time: float) -> str:
    return f"{max(int(time * 1000), 0):011x}"
