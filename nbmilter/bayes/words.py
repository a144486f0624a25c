"""Turn text into the numbers of its words: folded, stemmed and without stop words."""

import re
import threading
import unicodedata
from collections.abc import Callable, Sequence
from functools import cached_property
from zlib import crc32

import Stemmer

from nbmilter.errors import SettingsError

MAX_WORD_CHARS = 24
MEMO_ENTRIES = 60_000
MAX_MEMO_KEY_BYTES = 48

_ASCII_FOLD = bytes(
    byte
    if byte > 127 or chr(byte) in "$%"
    else ord(chr(byte).lower() if chr(byte).isalnum() else " ")
    for byte in range(256)
)
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(f"[{_UNSPACED}]|[^\\W{_UNSPACED}]+")


class Memo(dict[bytes, bytes]):
    """A function's results, at the speed of a dict lookup and in bounded memory."""

    def __init__(self, function: Callable[[bytes], bytes]) -> None:
        self._function = function

    def __missing__(self, key: bytes) -> bytes:
        value = self._function(key)
        if len(key) <= MAX_MEMO_KEY_BYTES:
            if len(self) >= MEMO_ENTRIES:
                self.clear()
            self[key] = value
        return value


def split(text: str) -> list[bytes]:
    return text.encode().translate(_ASCII_FOLD).split()


class Vocabulary:
    def __init__(self, languages: Sequence[str]) -> None:
        self._languages = tuple(languages)
        try:
            self._stemmers = [Stemmer.Stemmer(code, 0) for code in languages]
        except KeyError as error:
            raise SettingsError(f"classifier.languages: {error.args[0]}") from None
        self._stemming = threading.Lock()
        self._numbers = Memo(self._number_chunk).__getitem__

    def numbers(self, text: str) -> bytes:
        return b"".join(map(self._numbers, split(text)))

    def words(self, text: str) -> list[str]:
        return [word for chunk in split(text) for word in self._read(chunk)]

    @cached_property
    def _stop_words(self) -> set[str]:
        import stopwordsiso

        return stopwordsiso.stopwords(self._languages)

    def _number_chunk(self, chunk: bytes) -> bytes:
        return b"".join([crc32(word.encode()).to_bytes(4, "little") for word in self._read(chunk)])

    def _read(self, chunk: bytes) -> list[str]:
        text = chunk.decode()
        words = (
            [text]
            if text.isascii()
            else _WORD.findall(unicodedata.normalize("NFKC", text).casefold())
        )
        words = [word[:MAX_WORD_CHARS] for word in words if word not in self._stop_words]
        with self._stemming:
            for stemmer in self._stemmers:
                words = stemmer.stemWords(words)
        return words
