"""Share a score out among the readable features of a message."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from nbmilter.bayes.table import Tokens
from nbmilter.bayes.tokens import Feature
from nbmilter.records import Clue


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
