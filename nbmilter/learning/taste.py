"""One person's dislike of a newsletter must not make it spam for its other readers.

No earlier lesson need speak for such mail, so the guard's trial would find no harm. The person
loses nothing by the limit here, since their own choice flags the newsletter for them.
"""

import numpy as np

from nbmilter.bayes.calibration import POINTS_A_UNIT
from nbmilter.bayes.harm import HarmTrial
from nbmilter.bayes.model import UNSURE_AT
from nbmilter.bayes.table import Tokens
from nbmilter.bayes.tokens import runs_in_headers

# The guard has only tokens. These stand for List-Id, List-Unsubscribe and List-Post.
_BULK = runs_in_headers(b"t-Id", b"t-ID", b"t-Un")
_DISCUSSION = runs_in_headers(b"t-Po")
# Short of `unsure`, so that the next issue is still taken for a matter of taste.
_HIGHEST_SCORE = 0.0


def is_a_matter_of_taste(tokens: Tokens, score: float) -> bool:
    """Tell whether this is a newsletter that the model takes for good mail."""
    is_newsletter = np.isin(_BULK, tokens).any() and _DISCUSSION[0] not in tokens
    return bool(is_newsletter and score < UNSURE_AT)


def weight_that_keeps_it_ham(trial: HarmTrial, score: float, weight: int) -> int:
    def score_after(weight: int) -> float:
        return score + POINTS_A_UNIT * (trial.own_evidence(weight) - trial.own_evidence(0))

    while weight and score_after(weight) > _HIGHEST_SCORE:
        weight //= 2
    return weight
