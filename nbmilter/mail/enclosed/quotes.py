"""Telling whether one message quotes another, whatever the mail program and its language."""

import re
from itertools import islice

from nbmilter.mail.addresses import header_addresses
from nbmilter.mail.extract import Extract

# Quoting wraps lines anew, adds ">" and "*", and turns HTML into text. Letters and digits survive.
_NOT_A_WORD = re.compile(r"[\W_]+")
# An extract is cut short, and the forward has a note on top, so only the start is compared.
_COMPARED_WORDS = 200
# Mail programs translate a quoted header's labels, and text from HTML has no line ends to go by.
_LABEL = re.compile(r"(?<![^\s>*])[^\W\d][\w-]{0,20}+ ?(?::[\s*]|\uff1a)")
_MOST_LABELS = 50
_LONGEST_VALUE = 300


class Quote:
    """The text of an inline forward, to compare with the messages that it may stand for."""

    def __init__(self, text: str, authors: list[str], subjects: list[str]) -> None:
        self._text = _letters(text)
        self._authors = _letters(" ".join(authors))
        self._subjects = tuple(map(_letters, subjects))

    def names(self, author: str, subject: str) -> bool:
        """Tell whether this From and this Subject are quoted. Outlook may show only the name."""
        spellings = map(_letters, (*header_addresses(author), author.rpartition("<")[0]))
        wanted = _letters(subject)
        has_subject = any(it.startswith(wanted) for it in self._subjects)
        return has_subject and any(it and it in self._authors for it in spellings)

    def length_quoted_of(self, original: Extract) -> int:
        """Count the original's first words that are quoted. Return 0 unless most of them are."""
        words = _NOT_A_WORD.sub(" ", original.text.casefold()).split()[:_COMPARED_WORDS]
        # Single words would be found in any text of the same language.
        runs = ["".join(words[at : at + 3]) for at in range(max(len(words) - 2, 1))]
        quoted = sum(run in self._text for run in runs)
        return quoted if 2 * quoted > len(runs) else 0


def quote_in(forward: Extract, forwarder: str) -> Quote:
    """Only the first quoted sender counts. Those below it wrote earlier mail in the thread."""
    text, authors = forward.text, []
    for value in _LABEL.split(text, _MOST_LABELS)[1:]:
        authors.append(value := value[:_LONGEST_VALUE])
        # The forwarder's own address may come first, in a signature.
        if set(header_addresses(value)) - {forwarder.lower()}:
            break
    starts = (label.end() for label in islice(_LABEL.finditer(text), _MOST_LABELS))
    subjects = [text[start : start + _LONGEST_VALUE] for start in starts]
    return Quote(text, authors, [*subjects, forward.subject.partition(":")[2]])


def _letters(text: str) -> str:
    return _NOT_A_WORD.sub("", text.casefold())
