"""Split text into words in any script, and undo the ways of disguising them."""

import re
import unicodedata
from typing import Literal

from nbmilter.bayes.memo import Memo

_ASCII_FOLD = bytes(
    byte if byte > 127 or byte in b"$%" else ord(chr(byte).lower() if chr(byte).isalnum() else " ")
    for byte in range(256)
)
# Thai, Lao, Burmese, Khmer, kana, Han and Hangul. Pairs of their characters stand in for words.
_UNSPACED = (
    (0x0E00, 0x0EFF),
    (0x1000, 0x109F),
    (0x1780, 0x17FF),
    (0x3040, 0x30FF),
    (0x3400, 0x9FFF),
    (0xAC00, 0xD7AF),
    (0x20000, 0x323AF),
)
# Blank, although Unicode calls them letters or marks.
_FILLERS = "\u034f\u115f\u1160\u17b4\u17b5\u2800"
# Normalising a run of combining marks takes the square of its length.
_LONGEST_CHUNK = 2000
_UNSPACED_RANGES = "".join(f"{chr(low)}-{chr(high)}" for low, high in _UNSPACED)
_UNSPACED_RUN = re.compile(f"[{_UNSPACED_RANGES}]{{4}}")
_OPENING_CHARS = 300
_PLAIN_LETTER = re.compile("LATIN (?:SMALL LETTER|CAPITAL LETTER|LETTER SMALL CAPITAL) ([A-Z])")
_ACCENTS = re.compile("(?<=[a-z])[\u0300-\u036f]+")


def chunks(text: str, limit: int = -1) -> list[bytes]:
    """Split at ASCII spaces and punctuation, which is quick and is all that most text needs."""
    found = text.encode().translate(_ASCII_FOLD).split(None, limit)
    if len(found) > limit >= 0:
        found.pop()
    return found


def words_of(chunk: bytes) -> list[str]:
    """Split a chunk at the spaces and punctuation outside ASCII, and normalise its letters."""
    text = chunk.decode()[:_LONGEST_CHUNK]
    if text.isascii():
        return [text]
    # NFKC is slow on a whole text, so it is done a character at a time, and remembered. That would
    # part half-width katakana from their voicing marks.
    form: Literal["NFC", "NFKC"] = "NFKC" if _has_voicing_marks(text) else "NFC"
    return unicodedata.normalize(form, text).translate(_SPACING).split()


def opens_unspaced(text: str) -> bool:
    return not text.isascii() and bool(_UNSPACED_RUN.search(text, 0, _OPENING_CHARS))


def splits_by_character(text: str, its_chunks: list[bytes]) -> bool:
    """Tell whether `words_of` would treat each character without regard to those around it."""
    return (
        max(map(len, its_chunks), default=0) <= _LONGEST_CHUNK
        and not _has_voicing_marks(text)
        and unicodedata.is_normalized("NFC", text)
    )


def stands_alone(code: int) -> bool:
    """Tell whether a character is a word or a gap by itself, whatever its neighbours are."""
    spacing = _SPACING[code]
    return spacing.startswith(" ") and spacing.endswith(" ") and len(spacing.split()) <= 1


def _has_voicing_marks(text: str) -> bool:
    return "ﾞ" in text or "ﾟ" in text


def unmasked(word: str) -> str:
    """Fold the case, and read a word in Latin letters if it mixes them with their look-alikes."""
    word = unicodedata.normalize("NFC", word)  # A full-width letter may have brought an accent.
    # A real Russian or Greek word may happen to consist of look-alikes, but has no Latin letter.
    if "L" in word.translate(_LATIN) and not without_accents(word.lower()).isascii():
        latin = word.translate(_LOOK_ALIKES).lower()
        if without_accents(latin).isascii():
            word = unicodedata.normalize("NFC", latin)
    return word.casefold()


def without_accents(word: str) -> str:
    if word.isascii():
        return word
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFD", word)))


def _spacing_of(code: int) -> str:
    return "".join(map(_spaced, unicodedata.normalize("NFKC", chr(code))))


def _spaced(character: str) -> str:
    code, category = ord(character), unicodedata.category(character)
    if category == "Cf" or character in _FILLERS or 0xFE00 <= code <= 0xFE0F:
        return ""
    if character in "$%":
        return character
    if category in ("Sc", "So") or any(low <= code <= high for low, high in _UNSPACED):
        return f" {character} "
    return character if category[0] in "LMN" else " "


def _latin_mark(code: int) -> str:
    return "L" if unicodedata.name(chr(code), "").startswith("LATIN") else ""


def _look_alike(code: int) -> str:
    """Return the ASCII letter that Unicode's confusables data (UTS 39) gives for a character."""
    from confusable_homoglyphs.confusables import confusables_data

    letter, *accents = list(unicodedata.normalize("NFD", chr(code)))
    if letter.isascii():
        return chr(code)
    # The data has no entry for some small letters that are drawn like their capitals.
    for form in letter, letter.upper():
        for twin in form, *(it["c"] for it in confusables_data.get(form, ())):
            name = unicodedata.name(twin, "") if len(twin) == 1 else ""
            if plain := _PLAIN_LETTER.fullmatch(name):
                # It also files all upright strokes under "l", though a capital stands for "I".
                return "".join(["i" if form.isupper() and twin == "l" else plain[1], *accents])
    return chr(code)


_LATIN = Memo(_latin_mark, entries=20_000)
_LOOK_ALIKES = Memo(_look_alike, entries=20_000)
_SPACING = Memo(_spacing_of, entries=20_000)
