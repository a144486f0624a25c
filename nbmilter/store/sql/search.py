"""What a search compares: stored text and typed words, folded in the same way."""

import re
import unicodedata
from collections.abc import Iterable

from nbmilter.text import readable

_PUNYCODE = re.compile(r"(?<![a-z0-9-])xn--([a-z0-9-]{1,59})(?![a-z0-9-])")
_ACCENTS = re.compile("[\u0300-\u036f]")
# Unicode does not take these apart.
_PLAIN = str.maketrans("øłđ\u0131\u2018\u2019“”„\u2010\u2013\u2014", 'oldi\'\'"""---')
# What comes along when a header, a reply or a piece of Postfix's log is pasted.
_LABELS = re.compile(
    r"(?<!\S)(?:(?:x-spam-id|subject|from|to):|(?:from|to|orig_to)=(?=<)|mailto:"
    r"|(?:250 2\.0\.0 ok: )?(?:queued|accepted) as(?!\S))"
)
_WHOLE_ADDRESS = re.compile(r"[^\s@]+@[^\s@]+\.[^\s@.]{2,}")
_PUNCTUATION = "\"'«»<>()[],;:"


def search_form(text: str) -> str:
    """Fold case, accents and punycode. The result is stored, so a change needs a migration."""
    text = text.lower()
    if "xn--" in text:
        text = _PUNYCODE.sub(_decoded, text)
    if text.isascii():
        return text
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare).translate(_PLAIN)


def search_words(query: str) -> list[str]:
    """Return the words that a match must contain, without the quotes and labels around them."""
    folded = search_form(readable(query))
    words = [word.strip(_PUNCTUATION) for word in _LABELS.sub(" ", folded).split()]
    return list(filter(None, words)) or folded.split()


def has_words(text: str, words: Iterable[str]) -> bool:
    folded = search_form(text)
    return all(word in folded for word in words)


def names_with(typed: str, names: Iterable[str]) -> list[str]:
    """Pick the addresses or logins that contain what was typed.

    A whole address or a known name picks only itself: what is done to bob's mail must not reach
    jimbob's.
    """
    words = search_words(typed)
    found = [name for name in names if has_words(name, words)]
    spelt = [name for name in found if name.lower() == typed.lower()]
    same = spelt or [name for name in found if [search_form(name)] == words]
    return same if same or _WHOLE_ADDRESS.fullmatch(" ".join(words)) else found


def _decoded(label: re.Match[str]) -> str:
    try:
        return readable(label[1].encode().decode("punycode"))
    except UnicodeError:
        return label[0]
