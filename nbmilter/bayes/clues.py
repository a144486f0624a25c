"""Share a score out among the readable features of a message."""

from collections.abc import Iterable
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from nbmilter.bayes.table import Tokens
from nbmilter.bayes.tokens import Feature
from nbmilter.records import Clue


class ClueSource(StrEnum):
    """Where in a message a clue comes from, as people would say it."""

    WORDING = "wording"
    SUBJECT = "subject"
    SENDER = "sender"
    LINKS = "links"
    ATTACHMENTS = "attachments"
    ADDRESSING = "addressing"
    MAIL_PROGRAM = "mail program"


# By the start of a clue's name: a header field, or one of the facts in `fields`.
_NAMED_SOURCES = {
    ClueSource.WORDING: ("hidden:", "text:"),
    ClueSource.SUBJECT: ("subject:", "thread-topic:", "from, to and subject:"),
    ClueSource.SENDER: (
        *("from:", "sender:", "reply-to:", "return-path:", "organization:"),
        *("auth:", "dkim-signature:", "list-"),
    ),
    ClueSource.LINKS: ("link:", "link-text:"),
    ClueSource.ATTACHMENTS: ("attachment:",),
    ClueSource.ADDRESSING: ("to:", "cc:"),
}
_GROUP_SOURCES = {
    "word": ClueSource.WORDING,
    "pair": ClueSource.WORDING,
    "subject": ClueSource.SUBJECT,
    "sender": ClueSource.SENDER,
}


def source_of(clue: Clue) -> ClueSource:
    """The other headers, their order and the MIME structure are the mail program's habits."""
    name = clue.text.lower()
    named = (source for source, starts in _NAMED_SOURCES.items() if name.startswith(starts))
    return _GROUP_SOURCES.get(clue.group) or next(named, ClueSource.MAIL_PROGRAM)


def clues_from(
    features: Iterable[Feature], tokens: Tokens, points: NDArray[np.float64]
) -> list[Clue]:
    """Give each token's points to the first feature that has it, and put the strongest first."""
    unclaimed: dict[int, float] = {}
    for token, share in zip(tokens.tolist(), points.tolist(), strict=True):
        unclaimed[token] = unclaimed.get(token, 0.0) + share
    clues = [
        Clue(feature.spelling, feature.group, share)
        for feature in features
        if (share := sum(unclaimed.pop(token, 0.0) for token in feature.tokens.tolist()))
    ]
    return sorted(clues, key=lambda clue: -abs(clue.share))
