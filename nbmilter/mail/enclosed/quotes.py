"""Telling whether one message quotes another, whatever the mail program and its language."""

import re

from nbmilter.mail.addresses import header_addresses
from nbmilter.mail.extract import Extract

# Quoting wraps lines anew, adds ">" and "*", and turns HTML into text. Letters and digits survive.
_NOT_A_WORD = re.compile(r"[\W_]+")
# An extract is cut short, and the forward has a note on top, so only the start is compared.
_COMPARED_WORDS = 200


class Quote:
    """The text of an inline forward, to compare with the messages that it may stand for."""

    def __init__(self, forward: Extract) -> None:
        self._text = _letters(forward.text)
        self._all = _letters(f"{forward.subject} {forward.sender}") + self._text

    def names(self, author: str, subject: str) -> bool:
        """Tell whether this From and this Subject are quoted. Outlook may show only the name."""
        spellings = map(_letters, (*header_addresses(author), author.rpartition("<")[0]))
        return _letters(subject) in self._all and any(it and it in self._all for it in spellings)

    def length_quoted_of(self, original: Extract) -> int:
        """Count the original's first words that are quoted. Return 0 unless most of them are."""
        words = _NOT_A_WORD.sub(" ", original.text.casefold()).split()[:_COMPARED_WORDS]
        # Single words would be found in any text of the same language.
        runs = ["".join(words[at : at + 3]) for at in range(max(len(words) - 2, 1))]
        quoted = sum(run in self._text for run in runs)
        return quoted if 2 * quoted > len(runs) else 0


def _letters(text: str) -> str:
    return _NOT_A_WORD.sub("", text.casefold())
