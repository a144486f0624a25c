"""Finding clues that tell the taught spam from the taught ham almost perfectly.

Real spam is too varied to have one. Such a clue comes from how the lessons were collected, as
another filter's report does, and the model leans on it although live mail lacks it.
"""

import numpy as np
from msgspec import Struct

from nbmilter.bayes.table import SLOT_BITS, Tokens
from nbmilter.bayes.tokens import Group, Tokenizer
from nbmilter.mail.extract import Extract, unpack
from nbmilter.records import Label
from nbmilter.store.ledger.state import Ledger
from nbmilter.text import printable

LEAST_SHARE_OF_OWN_CLASS = 0.9
# Only part of a Junk folder may be wrapped, so a passage counts from a lower share. Real spam can
# have a word pair or two that often, but a report has dozens.
LEAST_SHARE_FOR_PASSAGE = 0.5
FEWEST_PAIRS_IN_PASSAGE = 10
MOST_SHARE_OF_OTHER_CLASS = 0.02
FEWEST_LESSONS = 50
SAMPLED_LESSONS = 400
MOST_NAMED = 3
_READABLE_GROUPS = (Group.WORD, Group.PAIR, Group.HEADER)


class SeparatingClue(Struct, frozen=True):
    """A clue that nearly all lessons of one class have, and nearly none of the other."""

    text: str
    label: Label
    share: float
    other_share: float
    in_passage: bool
    """It is part of a text that recurs in the spam, as a filter's report does."""

    def __str__(self) -> str:
        other = Label.HAM if self.label is Label.SPAM else Label.SPAM
        shares = f"{self.share:.0%} of the {self.label} and {self.other_share:.0%} of the {other}"
        return f'"{self.text}" is in {shares}'


def separating_clues(ledger: Ledger, tokenizer: Tokenizer) -> list[SeparatingClue]:
    """Return the strongest few of each class, judged on an even sample of its lessons."""
    with ledger.snapshot():
        extracts = {label: _sample(ledger, label) for label in Label}
    if min(map(len, extracts.values())) < FEWEST_LESSONS:
        return []
    tokens = {label: [_readable(tokenizer.tokens(it)) for it in extracts[label]] for label in Label}
    pooled = {label: np.sort(np.concatenate(tokens[label])) for label in Label}

    def shares(some: Tokens, label: Label) -> list[float]:
        counts = pooled[label].searchsorted(some, "right") - pooled[label].searchsorted(some)
        return [count / len(tokens[label]) for count in counts.tolist()]

    clues = []
    for label, other in ((Label.SPAM, Label.HAM), (Label.HAM, Label.SPAM)):
        seen, counts = np.unique(pooled[label], return_counts=True)
        common = seen[counts >= LEAST_SHARE_FOR_PASSAGE * len(tokens[label])]
        one_sided = {
            token: (share, other_share)
            for token, share, other_share in zip(
                common.tolist(), shares(common, label), shares(common, other), strict=True
            )
            if other_share <= MOST_SHARE_OF_OTHER_CLASS
        }
        pairs = {token for token in one_sided if token >> SLOT_BITS == Group.PAIR}
        passage = pairs if label is Label.SPAM and len(pairs) >= FEWEST_PAIRS_IN_PASSAGE else set()
        separating = {
            token: both
            for token, both in one_sided.items()
            if token in passage or both[0] >= LEAST_SHARE_OF_OWN_CLASS
        }
        if separating:
            # A token is a hash, so its name comes from the lesson that has the most of them.
            held = [np.isin(it, list(separating)).sum() for it in tokens[label]]
            named = {
                SeparatingClue(printable(it.spelling), label, *separating[token], token in passage)
                for it in tokenizer.features(extracts[label][int(np.argmax(held))])
                for token in it.tokens.tolist()
                if token in separating
            }
            clues += sorted(named, key=_most_telling_first)[:MOST_NAMED]
    return clues


def _most_telling_first(clue: SeparatingClue) -> tuple[bool, float, int, str]:
    return not clue.in_passage, clue.other_share - clue.share, -len(clue.text), clue.text


def _sample(ledger: Ledger, label: Label) -> list[Extract]:
    ids = ledger.lesson_ids(label)
    size = min(len(ids), SAMPLED_LESSONS)
    chosen = [ids[n * len(ids) // size] for n in range(size)]
    return list(map(unpack, ledger.packed_extracts(chosen)))


def _readable(tokens: Tokens) -> Tokens:
    return tokens[np.isin(tokens >> SLOT_BITS, _READABLE_GROUPS)]
