"""Small pieces of text for people."""

import re

_LONGEST_CAPTION = 200
# Arabic and Indic scripts and emoji need joiners. Next to ASCII they only disguise a word.
_JOINER = re.compile("(?<=[^\0-\x7f])([\u200c\u200d])(?=[^\0-\x7f])")
# Soft hyphens, zero-width characters, emoji tags and all direction marks except the right-to-left
# override, which only serves to mislead.
_UNSEEN = re.compile(
    "[\u00ad\u061c\u180e\u200b\u200e\u200f\u202a-\u202d\u2060-\u2069\ufeff\U000e0020-\U000e007f]"
    "|(?<![^\0-\x7f])[\u200c\u200d]++|[\u200c\u200d](?![^\0-\x7f])"
)


def printable(text: str) -> str:
    """Make text from mail safe for one line of a log, a terminal or a text column."""
    if text.isprintable():
        return text
    joiners = {found.start() for found in _JOINER.finditer(text)}
    return "".join(
        c if c.isprintable() or at in joiners else " " if c.isspace() else "\ufffd"
        for at, c in enumerate(text)
    )


def readable(text: str) -> str:
    """Like `printable`, for prose: characters that a mail reader does not draw are left out."""
    return text if text.isprintable() else printable(_UNSEEN.sub("", text))


def readable_lines(text: str) -> str:
    """Like `readable`, but keep line breaks and tabs."""
    lines = text.replace("\r\n", "\n").split("\n")
    return "\n".join("\t".join(map(readable, line.split("\t"))) for line in lines)


def caption(text: str) -> str:
    """Cut a subject or a sender down to what a list can show."""
    return readable(text if len(text) <= _LONGEST_CAPTION else f"{text[: _LONGEST_CAPTION - 1]}…")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
