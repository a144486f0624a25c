"""Turn bytes into text: by their label if it fits them, and else by chardet's guess.

Neither a false label nor a few stray bytes may make readable ASCII vanish.
"""

import codecs
import re
from functools import lru_cache
from itertools import islice

import webencodings

MAX_GUESSES = 8
SAMPLE_BYTES = 400

# Mail uses these labels, but the web's standard lacks them or Python's codec for it falls short.
_MAIL_CODECS = {
    "ascii": "utf-8",
    "cp850": "cp850",
    "cp932": "cp932",
    "cp936": "gb18030",
    "cp949": "cp949",
    "cp950": "cp950",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "hz-gb-2312": "hz",
    "iso-2022-jp": "iso2022_jp_ext",
    "iso-2022-jp-2": "iso2022_jp_2",
    "iso-2022-kr": "iso2022_kr",
    "latin-1": "cp1252",
    "shift_jis": "cp932",
    "unicode-1-1-utf-7": "utf-7",
    "us-ascii": "utf-8",
    "utf-7": "utf-7",
}
# Left to choose among all that it knows, chardet takes short texts for DOS or Macintosh ones.
# The first of a list is taken if none fits.
_EAST_ASIAN = ("cp932", "gb18030", "big5hkscs", "euc_jis_2004", "cp949")
_GUESSED = (
    *("cp1252", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "iso8859-2", "koi8-r"),
    *("cp874", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", *_EAST_ASIAN),
    *("iso2022_jp_2", "iso2022_jp_ext", "iso2022_kr"),
)
_LABEL = re.compile(rb"""[Cc](?i:harset)\s?=\s?["']?([\w.:-]{1,40})""")
_DOUBLE_BYTE = ("gb", "big5", "euc", "cp9")
# A few double-byte characters may happen to be valid UTF-8, but not this many bytes of them.
_SHORTEST_SURE_UTF8 = 12
# Western languages do not have four accented letters in a row; other alphabets read as these do.
_NOT_WESTERN = re.compile(
    rb"([\x80-\xff])(?=(?<=[\xb0-\xff])[\xb0-\xff]{3}|[^\0-\x7f\xa0]{4})(?!\1|.\1)", re.DOTALL
)
# Lone accents and signs, as in "£5", give chardet nothing to go on. They are read as Windows-1252.
_WORTH_A_GUESS = re.compile(rb"[\x80-\xff\0\x1b](?:.{0,3}[\x80-\xff]|.\0|(?<=\x1b)\$)", re.DOTALL)
# These spell other scripts in ASCII bytes, between a shift out and a shift back.
_SHIFTING = ("iso2022", "hz", "utf-7")
_SHIFT_BACK = re.compile(rb"\x1b\(|\x0f|~}")
_BYTE_ORDER_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_PRINTABLE_RUN = re.compile(rb"[ -~][ -~\t\r\n]{7,}+")
_THREE_WORDS = re.compile(rb"[A-Za-z]{2}\W? [A-Za-z]++\W?\s++[A-Za-z]{2}")
_SPACED_LETTERS = re.compile(rb"[A-Za-z]{3}\W?\s")
_UNBROKEN_RUN = re.compile(rb"[ -/1-~]{40}")  # Every kana has the byte of "0".
_MOST_PRINTABLE_RUNS = 2000
_BYTES_SEARCHED = 200_000
_MAX_VENDOR_CHARACTERS = 2000


class TextDecoder:
    """Decodes the texts of one message. A guess is slow, so it makes only a few."""

    def __init__(self, sample_bytes: int = SAMPLE_BYTES) -> None:
        self._guesses_left = MAX_GUESSES
        self._sample_bytes = sample_bytes

    def decode(self, data: bytes, charset: str) -> str:
        text = _if_it_fits(data, _codec_for(charset))
        if text is None:
            codec = self._guess(data, charset)
            text = _decode(data, codec)
            if codec.startswith(_SHIFTING) and not _is_sound(text, data, codec):
                text = _decode(data, "cp1252")
        return text.removeprefix("\ufeff")

    def _guess(self, data: bytes, charset: str) -> str:
        clue = _WORTH_A_GUESS.search(data, 0, _BYTES_SEARCHED)
        if not clue or not self._guesses_left:
            return "cp1252"
        self._guesses_left -= 1
        start = clue.start() and max(data.rfind(byte, 0, clue.start()) for byte in b" \n>") + 1
        sample = data[start : start + self._sample_bytes]
        if b"\0" in sample:
            sample = data[: self._sample_bytes]
        elif _NOT_WESTERN.search(sample):  # English and markup around it would only mislead.
            sample = b" ".join(word for word in sample.split() if not word.isascii())
        if not data.startswith(_BYTE_ORDER_MARKS):  # Further in, such a mark is two stray bytes.
            sample = sample.lstrip(b"\xfe\xff") if sample.startswith(_BYTE_ORDER_MARKS) else sample
        # Such a label is often written over another charset of the same language.
        is_east_asian = _codec_for(charset).startswith("iso2022") and _NOT_WESTERN.search(sample)
        return _detected(sample, _EAST_ASIAN if is_east_asian else _GUESSED)


@lru_cache(maxsize=256)
def _detected(sample: bytes, candidates: tuple[str, ...]) -> str:
    """Bulk mail and a part's two versions often start alike, so the answer is remembered."""
    import chardet  # Slow to load, and most mail is labelled rightly.

    guess = chardet.detect(
        sample, include_encodings=candidates, no_match_encoding=candidates[0], compat_names=False
    )
    return guess["encoding"] or "cp1252"


def named_charset(text: bytes) -> str:
    """Return the label in a Content-Type field, or in a page's <meta>."""
    found = _LABEL.search(text)
    return found[1].lower().decode() if found else ""


def decode_text(data: bytes, charset: str) -> str:
    return TextDecoder().decode(data, charset)


def _if_it_fits(data: bytes, codec: str) -> str | None:
    if codec.startswith("utf-16") and b"\0" in data:
        return _decode(data, codec) if not data.startswith(codecs.BOM_UTF16_BE) else None
    if data.startswith(_BYTE_ORDER_MARKS) or data[1:6:2] == b"\0\0\0":
        return None
    if data.isascii():
        if codec.startswith(_SHIFTING):
            text = _decode(data, codec)
            return text if _is_sound(text, data, codec) else data.decode()
        text = data.decode()
        return None if "\x1b" in text and "\x1b$" in text else text
    if len(data) >= _SHORTEST_SURE_UTF8 or not codec.startswith(_DOUBLE_BYTE):
        try:
            return codecs.utf_8_decode(data, "strict", len(data) < SAMPLE_BYTES)[0]
        except UnicodeDecodeError:
            pass
    if codec.startswith("utf-16") or (codec == "cp1252" and _NOT_WESTERN.search(data, 0, 5000)):
        return None
    text = _decode(data, codec)
    return text if _is_sound(text, data, codec) else None


def _is_sound(text: str, data: bytes, codec: str) -> bool:
    """A few damaged characters, or a list's footer in another charset, do not disprove a label."""
    if "\ufffd" not in text:
        return True
    if codec.startswith(_SHIFTING) and not _SHIFT_BACK.search(data):
        return False
    return 5 * text.count("\ufffd") <= len(text) - len(text.encode("ascii", "ignore"))


def _decode_utf16(data: bytes, codec: str) -> str:
    """Any two bytes are a character in UTF-16, so passages of ASCII are first taken out."""
    if data.startswith(codecs.BOM_UTF16_BE):
        codec = "utf-16-be"
    pieces, start = [], 0
    for run in islice(_PRINTABLE_RUN.finditer(data, 0, _BYTES_SEARCHED), _MOST_PRINTABLE_RUNS):
        if _is_passage(run[0], len(data)):
            pieces += [data[start : run.start()].decode(codec, "ignore"), run[0].decode()]
            start = run.end()
    if start == _BYTES_SEARCHED:
        return "".join([*pieces, data[start:].decode("cp1252", "replace")])
    return "".join([*pieces, data[start:].decode(codec, "ignore" if pieces else "replace")])


def _is_passage(run: bytes, text_bytes: int) -> bool:
    """Tell ASCII from Chinese or Japanese in UTF-16, whose bytes are often printable too."""
    if 2 * len(run) > text_bytes and _SPACED_LETTERS.search(run):
        return True
    return bool(_THREE_WORDS.search(run) or (_UNBROKEN_RUN.search(run) and len(set(run)) > 15))


def _decode(data: bytes, codec: str) -> str:
    if codec.startswith("utf-16"):
        return _decode_utf16(data, codec)
    text = data.decode(codec, "replace")
    is_jis = codec.startswith(("iso2022_jp", "euc_jp"))
    if is_jis and 0 < text.count("\ufffd") <= _MAX_VENDOR_CHARACTERS:
        return data.decode(codec, "windows-jis")
    # UTF-7 can spell half a surrogate pair, which nothing could store.
    return text.encode(errors="replace").decode() if codec == "utf-7" else text


def _windows_jis(error: UnicodeError) -> tuple[str, int]:
    """Read the rows that NEC and IBM added to JIS X 0208, which Python has only in cp932."""
    assert isinstance(error, UnicodeDecodeError)
    pair = error.object[error.start : error.start + 2]
    row, cell = ((byte & 0x7F) - 0x21 for byte in pair.ljust(2))
    if row not in (12, 88, 89, 90, 91) or not 0 <= cell < 94:
        return "\ufffd", error.end
    lead, trail = divmod(row * 94 + cell, 188)
    shifted = lead + (0x81 if lead < 0x1F else 0xC1), trail + (0x40 if trail < 0x3F else 0x41)
    return bytes(shifted).decode("cp932", "replace"), error.start + 2


codecs.register_error("windows-jis", _windows_jis)


@lru_cache(maxsize=256)
def _codec_for(charset: str) -> str:
    """Read labels as browsers do: iso-8859-1, for one, means Windows-1252."""
    if charset in _MAIL_CODECS:
        return _MAIL_CODECS[charset]
    encoding = webencodings.lookup(charset)
    if encoding is None or encoding.name in ("replacement", "x-user-defined"):
        return "utf-8"
    name: str = _MAIL_CODECS.get(encoding.name, encoding.codec_info.name)
    return name
