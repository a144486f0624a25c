"""Turn text into the numbers of its words: stemmed, and without stop words, dates or blobs."""

import re
import sys
import threading
from collections.abc import Iterable, Sequence
from functools import cached_property
from zlib import crc32

import Stemmer

from nbmilter.bayes.memo import Memo
from nbmilter.bayes.spelling import (
    chunks,
    opens_unspaced,
    splits_by_character,
    unmasked,
    without_accents,
    words_of,
)
from nbmilter.bayes.unspaced import CharacterTable
from nbmilter.errors import SettingsError

MAX_WORD_CHARS = 30

# The library's English list has 1,300 entries, "free", "click" and "buy" among them.
_ENGLISH_STOP_WORDS = """
    a an and are as at be been being but by for from had has have if in into is it its of on or s
    such t than that the their them then there these they this those to was were which with
"""
# Archives hold old ham and new spam, so a date would be learned as a clue.
_DATE_WORDS = """
    mon tue wed thu fri sat sun monday tuesday wednesday thursday friday saturday sunday
    jan feb mar apr may jun jul aug sep sept oct nov dec
    january february march april june july august september october november december
"""
_DATE_NUMBER = r"(?:19|20)\d\d|\d\d?(?:st|nd|rd|th)?"
_BLOB = r"(?=.{12})\d*+(?:\D++\d++){2}.*"
_is_noise = re.compile(f"{_DATE_NUMBER}|{_BLOB}", re.ASCII).fullmatch


def number_of(name: str) -> bytes:
    """Return a token's 32-bit number, as bytes, so that a message's can be joined in one call."""
    return crc32(name.encode()).to_bytes(4, sys.byteorder)


class Vocabulary:
    """Stems and numbers the words of some languages. Safe to use from several threads."""

    def __init__(self, languages: Sequence[str]) -> None:
        self._languages = tuple(languages)
        self._stemmers = list(filter(None, map(_stemmer_for, languages)))
        self._stemming = threading.Lock()
        self._chunk_numbers = Memo(self._number_chunk, 80_000, MAX_WORD_CHARS).__getitem__
        # Chunks in an unspaced script seldom repeat, but their characters do.
        self._word_number = Memo(self._number_word, 20_000, MAX_WORD_CHARS).__getitem__

    def numbers(self, text: str, limit: int = -1) -> bytes:
        """Number the words of the first `limit` chunks."""
        found = chunks(text, limit)
        if opens_unspaced(text) and splits_by_character(joined := b" ".join(found).decode(), found):
            return self._characters.numbers(joined)
        return b"".join(map(self._chunk_numbers, found))

    def read(self, text: str, limit: int = -1) -> list[tuple[str, str]]:
        """Return the stem and the spelling of each word that `numbers` counts."""
        words = (word for chunk in chunks(text, limit) for word in words_of(chunk))
        return [(stem, word) for word in words if (stem := self._stem(word))]

    @cached_property
    def _characters(self) -> CharacterTable:
        return CharacterTable(self._chunk_numbers)

    @cached_property
    def _stop_words(self) -> set[str]:
        return set(_DATE_WORDS.split()).union(*map(_stop_words_of, self._languages))

    def _number_chunk(self, chunk: bytes) -> bytes:
        if chunk.isascii():
            return self._number_word(chunk.decode())
        return b"".join(map(self._word_number, words_of(chunk)))

    def _number_word(self, word: str) -> bytes:
        stem = self._stem(word)
        return number_of(stem) if stem else b""

    def _stem(self, word: str) -> str:
        if len(word) > MAX_WORD_CHARS:
            return ""
        word = word.lower() if word.isascii() else unmasked(word)
        if word in self._stop_words or (not word.isalpha() and _is_noise(word)):
            return ""
        stem = self._shortest_stem(word)
        if stem.isascii() or (plain := without_accents(stem)) == stem:
            return stem
        return self._shortest_stem(plain)

    def _shortest_stem(self, word: str) -> str:
        """Take the shortest stem: the stemmer of the word's own language usually cuts most."""
        shortest = word
        with self._stemming:
            for stemmer in self._stemmers:
                stem = stemmer.stemWord(word)
                if len(stem) <= len(shortest):
                    shortest = stem
        return shortest


def _stop_words_of(language: str) -> Iterable[str]:
    if language == "en":
        return _ENGLISH_STOP_WORDS.split()
    import stopwordsiso  # Takes longer to import than a hundred messages take to score.

    return stopwordsiso.stopwords(language)


def _stemmer_for(language: str) -> "Stemmer.Stemmer | None":
    if re.fullmatch("[a-z]{2}", language):
        try:
            return Stemmer.Stemmer(language, 0)
        except KeyError:
            if _stop_words_of(language):
                return None
    raise SettingsError(
        f"classifier.languages: no stemmer or stop words for {language!r}; "
        "expected an ISO 639-1 code such as en, de or zh"
    )
