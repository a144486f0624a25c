"""What became of a message's copies, in words."""

from collections import Counter
from collections.abc import Sequence

from nbmilter.store.fates import Fate, RecipientFate

_WORDS = {
    Fate.DELIVERED: "passed on",
    Fate.WAITING: "in the outbox",
    Fate.REFUSED: "refused by the next hop",
}


def fate_in_words(fate: Fate) -> str:
    return _WORDS.get(fate, fate)


def outcome_in_words(fates: Sequence[RecipientFate]) -> str:
    """Say "Passed on" if that is true for everyone, and else such as "2 passed on, 1 deleted"."""
    counts = Counter(fate_in_words(it.fate) for it in fates)
    if len(counts) == 1:
        return next(iter(counts)).capitalize()
    return ", ".join(f"{number:,} {words}" for words, number in counts.most_common())
